/*
 * The options that choose frames, blocks and transactions. Each function named by_ gives the set of
 * criteria that a value meets, and a thing matches if its values meet all that were asked for. The
 * functions named filter_ add --invert, --unique and --count.
 */
#include <ctype.h>
#include <strings.h>

#include "decode.h"

/* Fewer digits than this would match by chance, so they stand only for a request id or token. */
#define MIN_DIGITS 6

enum criterion {
	TYPE = 1 << 0,
	HEIGHT = 1 << 1,
	VIEW = 1 << 2,
	PEER = 1 << 3,
	DIRECTION = 1 << 4,
	TIME = 1 << 5,
	ACCOUNT = 1 << 6,
	SIGNER = 1 << 7,
	ID = 1 << 8,
};

static unsigned asked; /* a set of criteria */
static struct cli_words types, peers, signers, ids;
static const char *account_text;
static struct lg_address account; /* if it was given in full */
static struct lg_heights views;
static int direction = -1;
static int64_t since_ms = INT64_MIN, until_ms = INT64_MAX;
static bool invert, unique;
static uint64_t max_count = UINT64_MAX, counted;
static bool has_seen_frame, has_seen_mark;

/* Reading the options */

static bool is_type_name(const char *name)
{
	uint16_t type;

	for (enum lg_tx_kind kind = LG_TX_MINT; kind <= LG_TX_TRANSFER; kind++)
		if (strcmp(name, lg_tx_kind_name(kind)) == 0)
			return true;
	return strcmp(name, "unknown") == 0 || lg_frame_type_of_name(name, &type);
}

static bool parse_types(const struct cli_option *option, const char *text, struct lg_error *error)
{
	for (size_t at = 0; at <= strlen(text); at += strcspn(text + at, ",") + 1) {
		struct lg_span word = lg_trim(
			(struct lg_span){ (const uint8_t *)text + at, strcspn(text + at, ",") });
		char *name = lg_alloc(word.len + 1, 1);

		for (size_t i = 0; i < word.len; i++)
			name[i] = (char)(word.p[i] == '_' ? '-' : tolower(word.p[i]));
		cli_words_add(option->value, name);
		if (!is_type_name(name))
			return lg_fail(
				error, LG_EINVALID,
				"no frame is called \"%s\"; ledger-decode --stats names those "
				"of a file",
				name);
	}
	return true;
}

/* A line of a capture says "from" and "to", so those are taken too. */
static bool parse_direction(const struct cli_option *option, const char *text,
			    struct lg_error *error)
{
	static const char *const names[] = { "received", "sent", "from", "to", "in", "out" };

	for (size_t i = 0; i < LG_COUNT(names); i++)
		if (strcasecmp(text, names[i]) == 0)
			*(int *)option->value = i % 2 == 0 ? LG_RECEIVED : LG_SENT;
	return *(int *)option->value >= 0 ||
	       lg_fail(error, LG_EINVALID, "must be received or sent");
}

static const struct cli_type type_list = { "TYPE,...", parse_types, .repeats = true };
static const struct cli_type direction_type = { "received|sent", .parse = parse_direction };

const struct cli_option filter_options[] = {
	{ "type", &type_list, &types, .help = "only these, such as status, prevote or transfer" },
	CLI_HEIGHTS_OPTION("only what concerns these heights", 0),
	{ "view", &cli_heights, &views,
	  .help = "only consensus messages and blocks of these views" },
	{ "peer", &cli_texts, &peers, .placeholder = "HOST[:PORT]",
	  .help = "only what a capture marks with this peer" },
	{ "direction", &direction_type, &direction, .help = "only what a capture marks so" },
	{ "account", &cli_text, &account_text, .placeholder = "ADDRESS",
	  .help = "only what this account signed or is named in" },
	{ "signer", &cli_texts, &signers, .placeholder = "KEY",
	  .help = "only what this key signed" },
	{ "id", &cli_texts, &ids, .placeholder = "HEX",
	  .help = "only what has this id, hash or key, in full or as short as it was printed" },
	{ "since", &cli_time, &since_ms, .help = "only from this time on" },
	{ "until", &cli_time, &until_ms, .help = "only up to this time" },
	{ "invert", &cli_flag, &invert, .help = "take what the filters would leave out" },
	{ "unique", &cli_flag, &unique, .help = "leave out later copies of a relayed message" },
	{ "count", &cli_u64, &max_count, .letter = 'c', .min = 1, .help = "stop after so many" },
	{ 0 },
};

/*
 * The digits of a key or id, in lower case, without the prefix or dots that a tool may print around
 * them. NULL if there are not from `min` to `max` hex digits.
 */
static const char *digits_of(const char *typed, size_t min, size_t max)
{
	const char *colon = strrchr(typed, ':');
	const char *start = colon != NULL ? colon + 1 : typed;
	size_t len = strspn(start, "0123456789abcdefABCDEF");

	if (len < min || len > max || start[len + strspn(start + len, ".")] != '\0')
		return NULL;
	char *digits = lg_alloc(len + 1, 1);

	for (size_t i = 0; i < len; i++)
		digits[i] = (char)tolower((uint8_t)start[i]);
	return cli_keep(digits);
}

static void tidy_digits(const char *option, struct cli_words *words, size_t min, size_t max)
{
	for (size_t i = 0; i < words->count; i++) {
		const char *typed = words->items[i];

		words->items[i] = digits_of(names_resolve(typed), min, max);
		if (words->items[i] == NULL)
			cli_usage_error(
				"--%s: \"%.140s\": must be %zu to %zu hex digits, or a name "
				"from --names",
				option, typed, min, max);
	}
}

static void tidy_account(void)
{
	const char *typed = names_resolve(account_text);
	struct lg_error error;

	if (lg_typed_address(typed, &account, &error))
		return;
	account.type = 0;
	account_text = digits_of(typed, MIN_DIGITS, 2 * sizeof(struct lg_key));
	if (account_text == NULL)
		cli_usage_error("--account: \"%.140s\": %s", typed, error.text);
}

static void tidy_peers(void)
{
	for (size_t i = 0; i < peers.count; i++) {
		const char *peer = peers.items[i] = names_resolve(peers.items[i]);
		const char *port = peer + (peer[0] == ':');

		if (port[strspn(port, "0123456789")] == '\0')
			cli_warn("--peer %s names no host; write HOST:PORT, such as 127.0.0.1:%s",
				 peer, port);
	}
}

static unsigned when(bool holds, enum criterion criterion)
{
	return holds ? criterion : 0;
}

void filter_start(bool applies_heights)
{
	asked = when(types.count > 0, TYPE) |
		when(applies_heights && cli_given("heights"), HEIGHT) |
		when(cli_given("view"), VIEW) | when(peers.count > 0, PEER) |
		when(direction >= 0, DIRECTION) |
		when(since_ms > INT64_MIN || until_ms < INT64_MAX, TIME) |
		when(account_text != NULL, ACCOUNT) | when(signers.count > 0, SIGNER) |
		when(ids.count > 0, ID);
	if (invert && asked == 0)
		cli_usage_error("--invert needs a filter to invert, such as --type");
	if (since_ms > until_ms)
		cli_warn("--since is later than --until, so no time lies between them");
	tidy_digits("signer", &signers, MIN_DIGITS, 2 * sizeof(struct lg_key));
	tidy_digits("id", &ids, 1, 2 * sizeof(struct lg_hash));
	tidy_peers();
	if (account_text != NULL)
		tidy_account();
}

void filter_finish(void)
{
	if (has_seen_frame && !has_seen_mark && asked & (PEER | DIRECTION))
		cli_warn("--peer and --direction go by marks, and the input has none; "
			 "ledger-fetch --traffic records them");
}

bool filter_is_set(void)
{
	return asked != 0 || unique;
}

/* Single values */

static unsigned by_type(const char *name)
{
	for (size_t i = 0; i < types.count; i++)
		if (strcmp(types.items[i], name) == 0)
			return TYPE;
	return 0;
}

static unsigned by_heights(int64_t first, int64_t last)
{
	return when(last >= cli_shared.heights.first && first <= cli_shared.heights.last, HEIGHT);
}

static unsigned by_height(int64_t height)
{
	return by_heights(height, height);
}

static unsigned by_view(int32_t view)
{
	return when(view >= views.first && view <= views.last, VIEW);
}

static unsigned by_time(int64_t ms)
{
	return when(ms >= since_ms && ms <= until_ms, TIME);
}

/* A host alone stands for any of its ports. */
static bool is_peer(struct lg_span peer, const char *typed)
{
	const uint8_t *colon = memrchr(peer.p, ':', peer.len);
	struct lg_span host = { peer.p, colon != NULL ? (size_t)(colon - peer.p) : peer.len };
	struct lg_span bare = host.len > 2 && host.p[0] == '['
				      ? (struct lg_span){ host.p + 1, host.len - 2 }
				      : host;

	return lg_span_equal(peer, lg_span_text(typed)) ||
	       lg_span_equal(host, lg_span_text(typed)) || lg_span_equal(bare, lg_span_text(typed));
}

static unsigned by_mark(const struct lg_mark *mark)
{
	unsigned met =
		by_time(mark->time_us / 1000) | when(mark->direction == direction, DIRECTION);

	for (size_t i = 0; i < peers.count; i++)
		met |= when(is_peer(mark->peer, peers.items[i]), PEER);
	return met;
}

static bool begins_with(struct lg_span bytes, const char *digits)
{
	size_t len = strlen(digits);

	return len >= MIN_DIGITS && strncmp(lg_hex(bytes).text, digits, len) == 0;
}

static bool is_among(const struct cli_words *typed, struct lg_span bytes)
{
	for (size_t i = 0; i < typed->count; i++)
		if (begins_with(bytes, typed->items[i]))
			return true;
	return false;
}

static unsigned by_hash(struct lg_hash hash)
{
	return when(is_among(&ids, LG_SPAN_OF(hash)), ID);
}

static unsigned by_request_id(uint64_t id)
{
	for (size_t i = 0; i < ids.count; i++)
		if (strlen(ids.items[i]) <= 2 * sizeof id && strtoull(ids.items[i], NULL, 16) == id)
			return ID;
	return 0;
}

static unsigned by_signer(const struct lg_key *key)
{
	return when(is_among(&signers, LG_SPAN_OF(*key)), SIGNER);
}

static bool is_account(const struct lg_address *address)
{
	if (account.type != 0)
		return lg_address_compare(address, &account) == 0;
	return account_text != NULL && address->type == LG_ADDRESS_ACCOUNT &&
	       begins_with(LG_SPAN_OF(address->body), account_text);
}

static unsigned by_party(struct lg_address address)
{
	return when(is_account(&address), ACCOUNT) |
	       when(is_among(&ids, LG_SPAN_OF(address.body)), ID);
}

/* For the key that made and signed a thing. */
static unsigned by_author(const struct lg_key *key)
{
	return by_party(lg_account_address(key)) | by_signer(key);
}

/* Transactions, blocks and frames */

static bool is_match(unsigned met)
{
	return (asked & ~met) == 0;
}

/* Whether a match now depends on `criteria` alone, so that costly work on them is worth doing. */
static bool depends_on(unsigned met, unsigned criteria)
{
	return !is_match(met) && is_match(met | criteria);
}

/* NULL unless the frame is one. */
static const struct lg_proposal *proposal_in(const struct decoded *seen)
{
	const struct lg_message *message = &seen->packet.message;

	return seen->packet.type == LG_FRAME_CONSENSUS && message->kind == LG_PROPOSAL
		       ? &message->proposal
		       : NULL;
}

size_t blocks_in(const struct decoded *seen, const struct lg_block **blocks)
{
	if (proposal_in(seen) == NULL)
		return lg_packet_blocks(&seen->packet, blocks);
	*blocks = &proposal_in(seen)->block;
	return 1;
}

static unsigned by_frame(const struct decoded *seen)
{
	return by_type(seen->name) | by_type(lg_frame_spec(seen->item.frame.type).name) |
	       (seen->mark != NULL ? by_mark(seen->mark) : 0);
}

/* Without a mark, what has a time of its own is judged by that. */
static unsigned by_own_time(const struct decoded *seen, int64_t ms)
{
	return seen->mark == NULL ? by_time(ms) : 0;
}

/* What a block shares with its transactions. */
static unsigned by_place(const struct decoded *seen, const struct lg_block *block)
{
	const struct lg_proposal *proposal = proposal_in(seen);
	unsigned met = by_frame(seen) | by_height(block->header.height) | by_hash(block->hash) |
		       by_view(proposal != NULL ? proposal->view : block->certificate.view) |
		       by_own_time(seen, block->header.time);

	if (seen->packet.type == LG_FRAME_BLOCK_BATCH)
		met |= by_request_id(seen->packet.request_id);
	return met;
}

static unsigned by_parties(const struct lg_tx *tx)
{
	switch (tx->kind) {
	case LG_TX_MINT:
		return by_party(tx->mint.recipient);
	case LG_TX_VOTE:
		return by_author(&tx->vote.voter) |
		       by_party(lg_account_address(&tx->vote.candidate));
	case LG_TX_CLAIM:
		return by_party(lg_claim_address(&tx->claim)) |
		       by_party(lg_account_address(&tx->claim.recipient));
	default:
		return by_author(&tx->transfer.sender) | by_party(tx->transfer.recipient);
	}
}

/* `met` is what the frame or block around it meets. */
static bool matches_tx(unsigned met, const struct lg_tx *tx)
{
	met |= by_type(lg_tx_kind_name(tx->kind));
	if (depends_on(met, ACCOUNT | SIGNER | ID))
		met |= by_parties(tx);
	if (depends_on(met, ID))
		met |= by_hash(lg_tx_id(tx));
	return is_match(met);
}

/* A proposal is signed by its sender, and any other block by those in its certificate. */
static unsigned by_makers(const struct decoded *seen, const struct lg_block *block)
{
	if (proposal_in(seen) != NULL)
		return by_author(&proposal_in(seen)->sender);
	unsigned met = by_party(lg_account_address(&block->header.proposer));

	for (size_t i = 0; i < block->certificate.count; i++)
		met |= by_signer(&block->certificate.entries[i].signer);
	return met;
}

static bool matches_block(const struct decoded *seen, const struct lg_block *block)
{
	unsigned met = by_place(seen, block);
	bool matches = is_match(met | by_makers(seen, block));
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	while (!matches && lg_tx_next(&txs, &tx).len > 0)
		matches = matches_tx(met, &tx);
	return matches;
}

/* The ids of a frame outside the ledger's six are the values that its JSON shows. */
static unsigned by_shown_ids(const struct decoded *seen)
{
	struct lg_buf text = { 0 };
	unsigned met = 0;

	lg_frame_show(&(struct lg_display){ LG_DISPLAY_JSON, .json.out = &text }, &seen->item.frame,
		      &seen->packet);
	const char *json = lg_buf_text(&text);

	for (size_t i = 0; i < ids.count; i++) {
		const char *id = ids.items[i];

		for (const char *at = json; strlen(id) >= MIN_DIGITS && (at = strstr(at, id)); at++)
			met |= when(at > json && (at[-1] == '"' || at[-1] == ':'), ID);
	}
	lg_buf_free(&text);
	return met;
}

/* For a frame that holds neither a block nor a transaction. */
static unsigned by_content(const struct decoded *seen)
{
	const struct lg_packet *packet = &seen->packet;
	const struct lg_ballot *ballot = &packet->message.ballot;
	const struct lg_heartbeat *heartbeat = &packet->heartbeat;
	const struct lg_block_request *request = &packet->request;

	switch (packet->type) {
	case LG_FRAME_CONSENSUS:
		return by_height(ballot->height) | by_view(ballot->view) |
		       by_author(&ballot->validator) | by_hash(ballot->block_hash);
	case LG_FRAME_HEARTBEAT:
		return by_height(heartbeat->height) | by_own_time(seen, heartbeat->time) |
		       by_author(&heartbeat->validator) | by_hash(heartbeat->tip_hash);
	case LG_FRAME_STATUS:
		return by_height(packet->status.height) | by_hash(packet->status.tip_hash) |
		       by_hash(packet->status.chain_id);
	case LG_FRAME_BLOCK_REQUEST:
		return by_request_id(packet->request_id) |
		       by_heights(request->from, request->from + LG_MIN(request->max - 1,
									INT64_MAX - request->from));
	case LG_FRAME_BLOCK_BATCH:
		return by_request_id(packet->request_id);
	default:
		return seen->item.last && depends_on(by_frame(seen), ID) ? by_shown_ids(seen) : 0;
	}
}

static bool matches_frame(const struct decoded *seen)
{
	const struct lg_block *block;

	if (blocks_in(seen, &block) > 0)
		return matches_block(seen, block);
	if (seen->packet.type == LG_FRAME_TRANSACTION)
		return matches_tx(by_frame(seen), &seen->packet.tx);
	return is_match(by_frame(seen) | by_content(seen));
}

/* What is taken */

bool filter_takes_marks(void)
{
	return types.count == 0 || (by_type("mark") != 0) != invert;
}

bool filter_strips_marks(void)
{
	return invert && !filter_takes_marks();
}

bool filter_takes_tx(const struct decoded *seen, const struct lg_block *block,
		     const struct lg_tx *tx)
{
	return asked == 0 ||
	       matches_tx(block != NULL ? by_place(seen, block) : by_frame(seen), tx) != invert;
}

bool filter_takes_block(const struct decoded *seen, const struct lg_block *block)
{
	return asked == 0 || matches_block(seen, block) != invert;
}

static void take_run(const struct decoded *seen, size_t first, size_t end,
		     void (*take)(const struct decoded *seen))
{
	static struct lg_buf frame;
	static struct decoded run;
	struct lg_batch *batch = &run.packet.batch;

	if (end - first == seen->packet.batch.count) {
		take(seen);
		return;
	}
	run = *seen;
	frame.len = 0;
	size_t begun = lg_batch_frame_begin(&frame, seen->packet.request_id);

	batch->count = (uint16_t)(end - first);
	memmove(batch->blocks, batch->blocks + first, batch->count * sizeof *batch->blocks);
	for (size_t i = 0; i < batch->count; i++)
		lg_batch_frame_add(&frame, begun, batch->blocks[i].bytes);
	run.item.bytes = lg_buf_span(&frame);
	run.item.frame = lg_frame_of(run.item.bytes);
	run.item.size = (uint32_t)run.item.frame.body.len;
	take(&run);
}

/*
 * A batch may have no gap. So it keeps all from the first block that matches to the last, while
 * --invert, which must leave out every match, cuts it into several.
 */
static void filter_batch(const struct decoded *seen, void (*take)(const struct decoded *seen))
{
	const struct lg_batch *batch = &seen->packet.batch;
	size_t first = 0, end = 0;

	for (size_t i = 0; i < batch->count; i++) {
		if (filter_takes_block(seen, &batch->blocks[i])) {
			first = first == end ? i : first;
			end = i + 1;
		} else if (invert && first < end) {
			take_run(seen, first, end, take);
			first = end;
		}
	}
	if (first < end)
		take_run(seen, first, end, take);
}

void filter_frame(const struct decoded *seen, void (*take)(const struct decoded *seen))
{
	bool is_mark = seen->item.frame.type == LG_FRAME_MARK;
	/* A block that matches may still hold transactions that do not. */
	bool is_judged_later = invert && cli_given("transactions");

	has_seen_frame = true;
	has_seen_mark |= is_mark;
	if (!filter_is_set()) {
		take(seen);
		return;
	}
	if (is_mark) {
		/* A mark goes with its frame, unless marks are all that is asked for. */
		if (types.count == 1 && !invert && matches_frame(seen))
			take(seen);
	} else if (seen->packet.type == LG_FRAME_BLOCK_BATCH && seen->packet.batch.count > 0 &&
		   !is_judged_later) {
		filter_batch(seen, take);
	} else if ((is_judged_later || matches_frame(seen) != invert) &&
		   !(unique && is_relayed(seen) && note_sighting(FOR_FILTER, seen).is_copy)) {
		take(seen);
	}
}

bool filter_has_enough(void)
{
	return counted == max_count;
}

bool filter_count(void)
{
	if (filter_has_enough())
		return false;
	counted++;
	return true;
}
