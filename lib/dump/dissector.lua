-- Reads frames by the tables that stand before this code: types, layouts, protocol_names and
-- tcp_port. A body is first read into a list of nodes, so that a layout which does not fit leaves
-- nothing in the tree.

local MAGIC, HEADER_SIZE, MAX_UNKNOWN_SIZE = 0xbabe, 8, 65536

local ledger = Proto("ledger", "Hedgehog ledger")

local type_names = {}
for number, spec in pairs(types) do
  type_names[number] = spec.name
end

local fields = {
  frame = ProtoField.bytes("ledger.frame", "frame"),
  type = ProtoField.uint16("ledger.type", "type", base.DEC, type_names),
  name = ProtoField.string("ledger.name", "name"),
  length = ProtoField.uint32("ledger.length", "length"),
  body = ProtoField.bytes("ledger.body", "body"),
}
local class_of_field = { frame = "bytes", type = "own", name = "own", length = "own", body = "bytes" }

local malformed = ProtoExpert.new("ledger.malformed", "These bytes are no good frame",
  expert.group.MALFORMED, expert.severity.ERROR)

-- A field has one type, so a name that another layout uses for another type gets a suffix.
local function declare(name, class)
  local makers = { number = ProtoField.int64, unsigned = ProtoField.uint64,
    bytes = ProtoField.bytes, text = ProtoField.string, flag = ProtoField.bool }

  if class_of_field[name] and class_of_field[name] ~= class then
    name = name .. "_" .. class
  end
  if not fields[name] then
    fields[name], class_of_field[name] = makers[class]("ledger." .. name, name), class
  end
  return fields[name]
end

-- Reading. A walk has the frame's bytes, a position, and the count of the list that comes next.

local function take(walk, len)
  local at = walk.at

  assert(at + len <= #walk.bytes, "the body is too short")
  walk.at = at + len
  return at, len
end

local function peek(walk)
  return assert(walk.bytes:byte(walk.at + 1), "the body is too short")
end

local function take_number(walk, len)
  local at, value = take(walk, len), 0

  for i = 1, len do
    value = value * 256 + walk.bytes:byte(at + i)
  end
  return value
end

local function add(nodes, field, at, len, value)
  nodes[#nodes + 1] = { field = field.proto_field, at = at, len = len, value = value }
  return nodes[#nodes]
end

local readers = {}

local function read_fields(walk, layout, nodes)
  for _, field in ipairs(layout) do
    readers[field[1]].read(walk, field, nodes)
  end
end

-- `class` is the type of the field in Wireshark, and nil for structure.
local function reader(name, class, read)
  readers[name] = { class = class, read = read }
end

-- For a field whose bytes are its value, once `length_of` has found them.
local function plain(name, class, length_of)
  reader(name, class, function(walk, field, nodes)
    add(nodes, field, take(walk, length_of(walk, field)))
  end)
end

local function rest(walk)
  return #walk.bytes - walk.at
end

local function number_at(walk, at, len, is_signed)
  local range = walk.tvb(at, len)

  return (is_signed or len == 8) and range:int64() or Int64(range:uint())
end

reader("number", "number", function(walk, field, nodes)
  local at, len = take(walk, field.size)

  add(nodes, field, at, len, number_at(walk, at, len, (field.min or 0) < 0))
end)

reader("coins", "number", function(walk, field, nodes)
  local at, len = take(walk, 8)
  local units = number_at(walk, at, len)
  local digits = ("0"):rep(9 - #tostring(units)) .. tostring(units)

  add(nodes, field, at, len, units).note = " (" .. digits:sub(1, -9) .. "." .. digits:sub(-8) .. ")"
end)

local function read_named(walk, field, nodes)
  local value = take_number(walk, 1)
  local index = value - (field.min or 0) + 1

  add(nodes, field, walk.at - 1, 1, field.names[index] or tostring(value))
  return index
end

reader("named", "text", read_named)
plain("hex", "bytes", function(_, field) return field.size end)
plain("rest", "bytes", rest)
plain("counted", "bytes", function(walk) return take_number(walk, 2) end)
plain("address", "bytes", function(walk) return take_number(walk, 1) == 2 and 20 or 32 end)
plain("sec1_key", "bytes", function(walk) return peek(walk) == 4 and 65 or 33 end)
plain("text", "text", function(walk, field)
  return field.size and take_number(walk, field.size) or rest(walk)
end)
plain("terminated_text", "text", function(walk)
  return assert(walk.bytes:find("\0", walk.at + 1, true), "a text has no end") - walk.at
end)
plain("reserved", "bytes", function(_, field) return field.size end)

reader("flag", "flag", function(walk, field, nodes)
  add(nodes, field, walk.at, 1, math.floor(peek(walk) / field.mask) % 2 == 1)
end)

reader("tag", nil, function(walk, field)
  assert(take_number(walk, 1) == (field.min or 0), "it is of another kind")
end)

reader("group", nil, function(walk, field, nodes)
  read_fields(walk, field.fields, nodes)
end)

reader("sized", nil, function(walk, field, nodes)
  local stop = take_number(walk, 4) + walk.at

  read_fields(walk, field.fields, nodes)
  assert(walk.at == stop, "a length is wrong")
end)

local function read_nested(walk, label, nodes, layout, count)
  local node = { label = label, at = walk.at, children = {} }

  nodes[#nodes + 1] = node
  for _ = 1, count do
    read_fields(walk, layout, node.children)
  end
  node.len = walk.at - node.at
end

reader("object", nil, function(walk, field, nodes)
  read_nested(walk, field.name or "[" .. #nodes .. "]", nodes, field.fields, 1)
end)

reader("choice", "text", function(walk, field, nodes)
  local chosen = assert(field.fields[read_named(walk, field, nodes)], "there is no such kind")

  read_fields(walk, chosen.fields, nodes)
end)

reader("count", nil, function(walk, field)
  walk.count = take_number(walk, field.size or 2)
end)

reader("list", nil, function(walk, field, nodes)
  assert(walk.count <= rest(walk), "a count is too large")
  read_nested(walk, field.name .. ": " .. walk.count, nodes, field.fields, walk.count)
end)

-- Feeds are CBOR.

local CBOR_NULL = 0xf6

-- The number in the head of the next item, and the same exactly.
local function take_head(walk)
  local short = take_number(walk, 1) % 32

  if short < 24 then
    return short, UInt64(short)
  end
  local len = assert(({ 1, 2, 4, 8 })[short - 23], "an item has no length")

  return take_number(walk, len), walk.tvb(walk.at - len, len):uint64()
end

local function read_prefixed(prefixes)
  return function(walk, field, nodes)
    local start = walk.at
    local prefix = assert(prefixes[take_head(walk)], "there is no such algorithm")
    local at, len = take(walk, (take_head(walk)))

    add(nodes, field, start, walk.at - start, prefix .. walk.tvb(at, len):bytes():tohex(true))
  end
end

reader("cbor_array", nil, function(walk)
  walk.count = take_head(walk)
end)

reader("cbor_number", "unsigned", function(walk, field, nodes)
  local at = walk.at
  local _, exact = take_head(walk)

  add(nodes, field, at, walk.at - at, exact)
end)

reader("cbor_request", "bytes", function(walk, field, nodes)
  local at = walk.at
  local _, exact = take_head(walk)

  add(nodes, field, at, walk.at - at).widened = ByteArray.new(exact:tohex())
end)

plain("cbor_bytes", "bytes", function(walk) return (take_head(walk)) end)
reader("cbor_digest", "text", read_prefixed({ "blake2b:", "sha256:" }))

reader("cbor_key", "text", function(walk, field, nodes)
  take_head(walk)
  read_prefixed({ "ed25519:", "ed448:" })(walk, field, nodes)
end)

reader("cbor_optional", nil, function(walk, field, nodes)
  if peek(walk) == CBOR_NULL then
    take(walk, 1)
  else
    read_fields(walk, field.fields, nodes)
  end
end)

-- Fields must be known before any packet. An item of a list has the list's name.

local function declare_all(layout, outer_name)
  for _, field in ipairs(layout) do
    local class = assert(readers[field[1]], "no reader is called " .. field[1]).class

    if class then
      field.proto_field = declare(field.name or outer_name, class)
    end
    declare_all(field.fields or {}, field.name or outer_name)
  end
end

local layouts_of = {}
for _, layout in ipairs(layouts) do
  layouts_of[layout.type] = layouts_of[layout.type] or {}
  if layout.fields then
    table.insert(layouts_of[layout.type], layout)
    declare_all(layout.fields)
  end
end
ledger.fields = fields
ledger.experts = { malformed }

-- Dissecting

local function add_nodes(tree, tvb, nodes)
  for _, node in ipairs(nodes) do
    local range = node.len > 0 and tvb(node.at, node.len) or tvb(0, 0)

    if node.children then
      add_nodes(tree:add(range, node.label), tvb, node.children)
    elseif node.widened then
      tree:add(node.field, node.widened:tvb("request id")())
    elseif node.value == nil then
      tree:add(node.field, range)
    else
      tree:add(node.field, range, node.value):append_text(node.note or "")
    end
  end
end

-- The name and nodes of the first layout that uses up the body, or nothing.
local function read_body(tvb, number)
  local bytes = tvb:raw()

  for _, layout in ipairs(layouts_of[number] or {}) do
    local walk, nodes = { tvb = tvb, bytes = bytes, at = HEADER_SIZE }, {}

    if pcall(read_fields, walk, layout.fields, nodes) and rest(walk) == 0 then
      return layout.name, nodes
    end
  end
end

local function height_in(nodes)
  for _, node in ipairs(nodes) do
    local height = node.field == fields.height and node.value or height_in(node.children or {})

    if height then
      return height
    end
  end
end

local function dissect_frame(tvb, pinfo, root)
  local number = tvb(2, 2):uint()
  local name, nodes = read_body(tvb, number)
  local height = height_in(nodes or {})

  name = name or type_names[number] or "unknown"
  local summary = name .. (height and " " .. tostring(height) or "")
  local tree = root:add(ledger, tvb()):append_text(", " .. summary)

  tree:add(fields.frame, tvb()):set_hidden()
  tree:add(fields.type, tvb(2, 2))
  tree:add(fields.name, tvb(2, 2), name):set_generated()
  tree:add(fields.length, tvb(4, 4))
  if nodes then
    add_nodes(tree, tvb, nodes)
  elseif tvb:len() > HEADER_SIZE then
    tree:add(fields.body, tvb(HEADER_SIZE))
  end
  if not nodes and types[number] and types[number].is_strict then
    tree:add_proto_expert_info(malformed)
  end
  pinfo.cols.protocol = "LEDGER"
  pinfo.cols.info = summary .. "; "
  pinfo.cols.info:fence()
end

local function is_header(tvb, at)
  local spec = types[tvb(at + 2, 2):uint()]

  return tvb(at, 2):uint() == MAGIC and
    tvb(at + 4, 4):uint() <= (spec and spec.max_size or MAX_UNKNOWN_SIZE)
end

-- Asks TCP for the rest of a frame that goes on in a later packet.
local function dissect_frames(tvb, pinfo, root)
  local at = 0

  while at < tvb:len() do
    local left = tvb:len() - at

    if left >= HEADER_SIZE and not is_header(tvb, at) then
      root:add(ledger, tvb(at)):add_proto_expert_info(malformed)
      break
    end
    local len = left >= HEADER_SIZE and HEADER_SIZE + tvb(at + 4, 4):uint()

    if not len or len > left then
      pinfo.desegment_offset = at
      pinfo.desegment_len = len and len - left or DESEGMENT_ONE_MORE_SEGMENT
      break
    end
    dissect_frame(tvb(at, len):tvb(), pinfo, root)
    at = at + len
  end
end

-- Wireshark 4.0 never hands back a frame that spans QUIC packets, so we join those streams here.

local UDP_PORT_TYPE = 3
local connection_field, stream_field = Field.new("quic.connection.number"), Field.new("quic.stream.stream_id")
local has_offset_field, offset_field = Field.new("quic.stream.off"), Field.new("quic.stream.offset")
local streams, completed = {}, {}

function ledger.init()
  streams, completed = {}, {}
end

-- A packet may hold several parts of streams, and the one in hand is the last so far.
local function latest(field)
  local all = { field() }

  return all[#all] and all[#all].value
end

-- Parts may come twice, overlap, or come early.
local function add_part(stream, offset, bytes)
  stream.early[offset] = #bytes > #(stream.early[offset] or "") and bytes or stream.early[offset]
  repeat
    local before = stream.offset

    for at, part in pairs(stream.early) do
      if at <= stream.offset then
        table.insert(stream.parts, part:sub(stream.offset - at + 1))
        stream.offset, stream.early[at] = math.max(stream.offset, at + #part), nil
      end
    end
  until stream.offset == before
end

-- Takes the whole frames off the front, or everything after a bad header.
local function take_whole(stream)
  if stream.offset < stream.needed then
    return ""
  end
  local bytes, at, len = table.concat(stream.parts), 0, HEADER_SIZE

  while at + HEADER_SIZE <= #bytes do
    local header = { bytes = bytes, at = at }
    local is_frame = take_number(header, 2) == MAGIC

    take(header, 2)
    len = is_frame and HEADER_SIZE + take_number(header, 4) or #bytes - at
    if at + len > #bytes then
      break
    end
    at, len = at + len, HEADER_SIZE
  end
  stream.parts, stream.needed = { bytes:sub(at + 1) }, stream.offset - (#bytes - at) + len
  return bytes:sub(1, at)
end

-- Wireshark visits a packet many times, so the frames that it completed are kept.
local function completed_by(tvb, pinfo)
  local offset = latest(has_offset_field) and latest(offset_field):tonumber() or 0
  local name = table.concat({ tostring(latest(connection_field)), tostring(pinfo.src),
    pinfo.src_port, tostring(latest(stream_field)) }, " ")
  local part = name .. " " .. pinfo.number .. " " .. offset

  if not completed[part] then
    streams[name] = streams[name] or { offset = 0, needed = HEADER_SIZE, parts = {}, early = {} }
    add_part(streams[name], offset, tvb:raw())
    completed[part] = take_whole(streams[name])
  end
  return completed[part]
end

function ledger.dissector(tvb, pinfo, root)
  if pinfo.port_type ~= UDP_PORT_TYPE then
    dissect_frames(tvb, pinfo, root)
  elseif completed_by(tvb, pinfo) ~= "" then
    dissect_frames(ByteArray.new(completed_by(tvb, pinfo), true):tvb("frames"), pinfo, root)
  end
  return tvb:len()
end

for _, name in ipairs(protocol_names) do
  DissectorTable.get("quic.proto"):add(name, ledger)
end
DissectorTable.get("tcp.port"):add(tcp_port, ledger)
ledger:register_heuristic("tcp", function(tvb, pinfo, root)
  if tvb:len() < HEADER_SIZE or not is_header(tvb, 0) then
    return false
  end
  pinfo.conversation = ledger
  ledger.dissector:call(tvb, pinfo, root)
  return true
end)
