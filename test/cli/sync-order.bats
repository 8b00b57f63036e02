#!/usr/bin/env bats
# The order of writes, syncs, renames and sends in real processes, which the simulator cannot see.
# support/preload/disk_calls.c lists their calls in the file "calls", and can hold a sync back.

load ../support/helpers
load ../support/vectors

setup() {
	common_setup
	watch_disk_calls
}

# The calls on files that must survive a power cut, by their last names, with repeats folded.
steps() {
	awk '$3 !~ /index\.db|blocks\.offsets/ {
		sub(/.*\//, "", $3)
		print $2, length($3) == 16 && $3 ~ /^[0-9a-f]+$/ ? "ID" : $3
	}' calls | uniq | paste -sd, | tee /dev/stderr
}

# Two validators at height 1, of which node 1 is watched. What it sends goes to the file "sent".
start_watched_network() {
	make_network 2
	spawn node1 "${WATCHED[@]}" ledger-node --config "$(node_config 1)"
	start_node 2
	wait_until_ready node1
	wait_for_height 1 1
	spawn listener ledger-fetch --traffic --output sent "$(node_address 1)"
	wait_until has_sent '.type == "status" and .height == 1'
}

# has_sent FILTER: whether node 1 has sent such a frame.
has_sent() {
	ledger-decode --json sent | jq -es "any(.[]; $1)" >/dev/null
}

# holds_back PATH-END FILTER: such a frame leaves after that sync, and not before.
holds_back() {
	printf %s "$1" >calls.hold
	transfers 0 1 | ctl 2 submit
	wait_until grep -q ' held ' calls
	# Once a new connection has been answered, the network thread has sent all that it was given.
	run ledger-probe --timeout-millis 1000 "$(node_address 1)"
	((status <= 1))
	run ! has_sent "$2"
	api 1 /health >health
	rm calls.hold
	wait_until has_sent "$2"
	wait_for_height 1 2
}

signed_by_node_1() {
	echo "(.validator // .sender) == \"$(ledger-keygen --show "$NET/node1/validator.key")\" and
		.height == 2 and .type != \"heartbeat\""
}

@test "no signature leaves before the sign state is synced" {
	start_watched_network
	holds_back sign.state.tmp "$(signed_by_node_1)"
}

@test "no signature leaves before the sign state's new name is synced" {
	start_watched_network
	holds_back "$(basename "$(ledger_file 1 '')")" "$(signed_by_node_1)"
}

@test "no height is announced or reported before its block is synced" {
	start_watched_network
	holds_back blocks.log '.height >= 2 and (.type == "decision" or .type == "status")'
	holds '.height == 1' cat health
}

@test "a validator's thread does nothing else until what it has written is durable" {
	start_watched_network
	for _ in 1 2 3; do pay 1; done
	stop node1
	# Each change names the one call that must follow it on its thread.
	awk '
	function expect(call, path) { wanted[$1] = call " " path; seen[$2 " " name]++ }
	{ name = parent = $3; sub(/.*\//, "", name); sub(/\/[^\/]*$/, "", parent) }
	wanted[$1] != "" && wanted[$1] != $2 " " $3 { print "wanted", wanted[$1], "before", $0; bad = 1 }
	{ wanted[$1] = "" }
	$2 == "write" && name ~ /^(blocks\.log|.*\.tmp)$/ { expect("sync", $3) }
	$2 == "rename" && parent ~ /ledger\/[0-9a-f]+$/ { expect("sync", parent) }
	$2 == "remove" && name == "open.group" || $2 == "mkdir" { expect("sync", parent) }
	END { exit bad || seen["write blocks.log"] < 4 || seen["rename sign.state"] < 4 }' calls
}

@test "an import saves its directory, then its group's bounds, then its blocks, and then speaks" {
	use_chain chain-basic
	"${WATCHED[@]}" ledger-replay "${RULES[@]}" --into "$PWD/data" "$CHAIN/blocks.frames"
	made="mkdir data,sync ${PWD##*/},mkdir ledger,sync data,mkdir ID,sync ledger"
	opened="sync blocks.log,remove open.group,sync ID"
	group="write open.group.tmp,sync open.group.tmp,rename open.group,sync ID"
	blocks="write blocks.log,sync blocks.log,remove open.group,sync ID"
	[[ $(steps) == "$made,$opened,$group,$blocks,"*"tell -" ]]
}

@test "a start syncs the cut of a torn tail, and a repair saves the original before it cuts" {
	use_chain chain-basic
	ledger-replay "${RULES[@]}" --into data "$CHAIN/blocks.frames"
	log=$(echo data/ledger/*/blocks.log)
	truncate -s -1 "$log"
	"${WATCHED[@]}" ledger-replay "${RULES[@]}" --into data /dev/null
	[[ $(steps) == "cut blocks.log,"*"sync blocks.log,remove open.group,sync ID"* ]]

	rm calls
	printf XXXX | dd of="$log" bs=1 seek=5000 conv=notrunc
	"${WATCHED[@]}" ledger-node "${RULES[@]}" --data data --repair
	copy=blocks.log.damaged-1
	[[ $(steps) == "write $copy,sync $copy,sync ID,cut blocks.log,sync blocks.log,"* ]]
}

@test "a feed's entry is synced before its id is printed" {
	ledger-keygen key
	append=(ledger-feed append --cap "$(printf %064d 1)" --key key --feed feed)
	"${append[@]}" <<<'{"type": "note"}'
	"${WATCHED[@]}" "${append[@]}" <<<'{"type": "note"}'
	[[ $(steps) == *"write feed.log,sync feed.log,"*"tell -" ]]
}

@test "what a failed write has left is cut off, and the cut is synced" {
	use_chain chain-basic
	run -1 prlimit --fsize=50000 "${WATCHED[@]}" ledger-replay "${RULES[@]}" --into data \
		"$CHAIN/blocks.frames"
	[[ $(steps) == *"write blocks.log,cut blocks.log,sync blocks.log"* ]]
}

@test "a feed's old index is gone for good before its new log takes the name" {
	ledger-keygen key
	feed=(--cap "$(printf %064d 1)" --feed feed)
	ledger-feed append "${feed[@]}" --key key <<<'{"type": "a"} {"type": "b"}'
	"${WATCHED[@]}" ledger-feed prune "${feed[@]}" --content --seqnos 1:1
	[[ $(steps) == *"sync feed.log.new,"*"remove feed.index,sync feed,rename feed.log,sync feed"* ]]

	rm calls
	touch linked
	ln -sf ../linked feed/feed.index
	"${WATCHED[@]}" ledger-feed prune "${feed[@]}" --content --seqnos 2:2
	[[ $(steps) == *"sync linked,rename feed.log,sync feed"* && -L feed/feed.index ]]
}
