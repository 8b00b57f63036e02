/*
 * Explains a capture. Its messages drive an observer's replica, on a clock that follows its marks,
 * and each height that is decided and each view that fails is reported.
 */
#include <sqlite3.h>

#include "cli/lateness.h"
#include "consensus/replica.h"
#include "mempool/pool.h"
#include "replay.h"
#include "store/ledger.h"
#include "wire/packet.h"

#define TICK_MS 1000
/* Longer than any timeout, so a longer pause would change nothing. */
#define MAX_PAUSE_MS 120000
/* Of messages that wait for the next height to begin. */
#define MAX_EARLY_BYTES (16 * LG_MIB)

static bool chosen;

const struct cli_option replay_consensus_options[] = {
	{ "consensus", &cli_flag, &chosen,
	  .help = "say why each height of a capture was or was not decided" },
	{ 0 },
};

/* It lasts until the program ends. */
static struct {
	struct lg_ledger *ledger;
	struct lg_pool *pool;
	struct lg_replica *replica;
	struct lg_now now;
	uint64_t tick_ms;
	bool has_marks;

	sqlite3 *scratch;
	struct lg_buf early; /* frames, all of early_height */
	int64_t early_height;

	/* How the frame in hand would decide a height: "precommits", "decision" or "batch". */
	const char *how;
	bool is_following, has_reported;
	int64_t highest_seen;
	struct lg_position position; /* as it was last reported on */
	uint64_t height_began_ms;
	struct cli_lateness lateness; /* at the height in progress */
} replay;

static struct lg_chain *chain(void)
{
	return lg_ledger_chain(replay.ledger);
}

static int64_t tip_height(void)
{
	return lg_chain_tip(chain())->height;
}

/*
 * What grows with the chain lies in a temporary database, which has no name and so leaves nothing
 * behind: the blocks that the capture has not needed yet, and the hashes of those committed.
 */

#define SCRATCH_TABLES                                                                             \
	"PRAGMA journal_mode = OFF;"                                                               \
	"CREATE TABLE decisions (height INTEGER PRIMARY KEY, frame BLOB);"                         \
	"CREATE TABLE hashes (height INTEGER PRIMARY KEY, hash BLOB)"

static void check_scratch(bool has_worked)
{
	if (!has_worked)
		cli_die(LG_EIO, "temporary file: %s; set TMPDIR to another place",
			sqlite3_errmsg(replay.scratch));
}

/* Runs a statement with a height and perhaps bytes. Appends what it selects to `out`, if any. */
static bool query(const char *sql, int64_t height, struct lg_span bytes, struct lg_buf *out)
{
	sqlite3_stmt *statement;

	check_scratch(sqlite3_prepare_v2(replay.scratch, sql, -1, &statement, NULL) == SQLITE_OK);
	sqlite3_bind_int64(statement, 1, height);
	if (bytes.len > 0)
		sqlite3_bind_blob64(statement, 2, bytes.p, bytes.len, SQLITE_STATIC);

	bool has_row = sqlite3_step(statement) == SQLITE_ROW;

	if (has_row) {
		const uint8_t *selected = sqlite3_column_blob(statement, 0);

		lg_put_span(out, (struct lg_span){ selected,
						   (size_t)sqlite3_column_bytes(statement, 0) });
	}
	check_scratch(sqlite3_finalize(statement) == SQLITE_OK);
	return has_row;
}

/* Saying why a height was decided, or why a view did not decide it */

static bool has_messages(void)
{
	return replay.position.kept_ballots + replay.position.kept_proposals > 0;
}

static uint64_t elapsed_ms(int64_t height)
{
	return height == replay.position.height && has_messages()
		       ? replay.now.ms - replay.height_began_ms
		       : 0;
}

static struct lg_json begin_object(int64_t height, int32_t view, bool decided)
{
	struct lg_json json = cli_json_begin();

	lg_json_int(&json, "height", height);
	lg_json_int(&json, "view", view);
	lg_json_bool(&json, "decided", decided);
	lg_json_uint(&json, "millis", elapsed_ms(height));
	return json;
}

/* `json` is NULL for text. */
static void end_report(struct lg_json *json)
{
	replay.has_reported = true;
	if (json != NULL) {
		cli_json_lateness(json, &replay.lateness);
		cli_json_end(json);
	} else {
		cli_put_lateness(&cli_stdout()->buffer, &replay.lateness);
		cli_commit();
	}
}

static void report_decision(const struct lg_block *block)
{
	const struct lg_certificate *certificate = &block->certificate;
	int64_t height = block->header.height;

	if (!as_json) {
		cli_print("height %" PRId64 ": decided in view %" PRId32 " after %" PRIu64
			  " ms, by %u of %zu validators; seen as %s%s\n",
			  height, certificate->view, elapsed_ms(height), certificate->count,
			  lg_chain_validators_at(chain(), height)->count,
			  strcmp(replay.how, "precommits") == 0 ? "" : "a ", replay.how);
		end_report(NULL);
		return;
	}

	struct lg_json json = begin_object(height, certificate->view, true);

	lg_json_hex(&json, "hash", LG_SPAN_OF(block->hash));
	lg_json_int(&json, "endorsements", certificate->count);
	lg_json_string(&json, "seenAs", replay.how);
	end_report(&json);
}

struct count {
	size_t cast, for_block;
};

static struct count count_of(const uint8_t *ballots, size_t validators)
{
	struct count count = { 0 };

	for (size_t i = 0; i < validators; i++) {
		count.cast += ballots[i] != LG_CAST_NONE;
		count.for_block += ballots[i] == LG_CAST_BLOCK;
	}
	return count;
}

/* Names the earliest step of the view that fell short. */
static const char *reason_for(const struct lg_position *position, size_t quorum)
{
	static struct lg_buf reason;
	struct count prevotes = count_of(position->prevotes, position->validator_count);
	struct count precommits = count_of(position->precommits, position->validator_count);

	reason.len = 0;
	if (prevotes.cast < quorum && precommits.cast < quorum)
		lg_put_format(&reason, "only %zu prevotes came, and %zu are needed", prevotes.cast,
			      quorum);
	else if (!position->has_proposal)
		lg_put_text(&reason, "no proposal came");
	else if (prevotes.for_block < quorum && precommits.for_block < quorum)
		lg_put_format(&reason, "only %zu prevoted for the block, and %zu are needed",
			      prevotes.for_block, quorum);
	else
		lg_put_format(&reason, "only %zu precommitted the block, and %zu are needed",
			      precommits.for_block, quorum);

	/* Without the nodes' policy we cannot tell what theirs made of it. */
	bool is_policy = position->refusal >= LG_RULE_POLICY_MINT;

	if (position->refusal != LG_VALID && (!is_policy || cli_policy() != NULL))
		lg_put_format(&reason, "; the block breaks %s", lg_rule_name(position->refusal));
	return lg_buf_text(&reason);
}

static bool is_missing(const struct lg_position *position, size_t validator)
{
	return position->prevotes[validator] == LG_CAST_NONE &&
	       position->precommits[validator] == LG_CAST_NONE;
}

/* `is_last` if the capture ends in this view. */
static void report_view(bool is_last)
{
	const struct lg_position *position = &replay.position;
	const struct lg_validators *validators = lg_chain_validators_at(chain(), position->height);
	const char *reason = reason_for(position, lg_validators_quorum(validators));

	if (!as_json) {
		cli_print("height %" PRId64 ": %s in view %" PRId32 " after %" PRIu64 " ms: %s\n",
			  position->height, is_last ? "still undecided" : "not decided",
			  position->view, elapsed_ms(position->height), reason);
		if (!position->has_proposal)
			cli_print("  did not propose: %s\n", LG_HEX(position->proposer));
		for (size_t i = 0; i < validators->count; i++)
			if (is_missing(position, i))
				cli_print("  did not vote: %s\n", LG_HEX(validators->keys[i]));
		end_report(NULL);
		return;
	}

	struct lg_json json = begin_object(position->height, position->view, false);

	lg_json_string(&json, "reason", reason);
	lg_json_hex(&json, "proposer", LG_SPAN_OF(position->proposer));
	lg_json_bool(&json, "proposed", position->has_proposal);
	lg_json_array(&json, "missing");
	for (size_t i = 0; i < validators->count; i++)
		if (is_missing(position, i))
			lg_json_hex(&json, NULL, LG_SPAN_OF(validators->keys[i]));
	lg_json_array_end(&json);
	end_report(&json);
}

static void committed(const struct lg_block *block)
{
	int64_t height = block->header.height;

	query("INSERT INTO hashes VALUES (?, ?)", height, LG_SPAN_OF(block->hash), NULL);
	if (!replay.is_following || lg_contradicts(&cli_shared.trusted, height, &block->hash))
		return;
	if (height == replay.position.height && block->certificate.view > replay.position.view &&
	    has_messages())
		report_view(false);
	report_decision(block);
}

static void report_progress(void)
{
	struct lg_position position;

	lg_engine_position(lg_replica_engine(replay.replica), &position);
	if (position.height == replay.position.height && position.view != replay.position.view)
		report_view(false);
	if (position.height != replay.position.height || !has_messages())
		replay.height_began_ms = replay.now.ms;
	replay.position = position;
}

/* What would halt a node */

static bool is_another_committed(const struct lg_block *block)
{
	struct lg_buf hash = { 0 };
	bool differs = query("SELECT hash FROM hashes WHERE height = ?", block->header.height,
			     (struct lg_span){ 0 }, &hash) &&
		       !lg_span_equal(lg_buf_span(&hash), LG_SPAN_OF(block->hash));

	lg_buf_free(&hash);
	return differs;
}

static bool check_for_fork(const struct lg_block *block, struct lg_error *error)
{
	const struct lg_tip *tip = lg_chain_tip(chain());
	int64_t height = block->header.height;

	if (height <= tip->height && is_another_committed(block) &&
	    lg_chain_shows_fork(chain(), block))
		return lg_fail(
			error, LG_EINVALID,
			"a node would halt here: fork: two certified blocks at height %" PRId64
			", ours and %s",
			height, LG_HEX(block->hash));
	if (height == tip->height + 1 && !lg_hash_equal(&block->header.parent, &tip->hash) &&
	    lg_chain_shows_fork(chain(), block))
		return lg_fail(
			error, LG_EINVALID,
			"a node would halt here: fork: the chain has diverged; the certified "
			"block %s of height %" PRId64 " does not follow our tip",
			LG_HEX(block->hash), height);
	return true;
}

static bool check_trusted(struct lg_error *error)
{
	const struct lg_tip *tip = lg_chain_tip(chain());

	return tip->height == 0 || !lg_contradicts(&cli_shared.trusted, tip->height, &tip->hash) ||
	       lg_fail(error, LG_EINVALID,
		       "a node would halt here: the chain's block of height %" PRId64
		       " differs from the trusted block %s",
		       tip->height, LG_HEX(cli_shared.trusted.hash));
}

/* Driving the replica */

/* Follows each event. What an observer would pass on has nowhere to go. */
static bool end_event(const struct lg_effects *effects, struct lg_error *error)
{
	if (effects->committed != NULL) {
		committed(effects->committed);
		cli_lateness_free(&replay.lateness);
	}
	return check_trusted(error);
}

static bool run_event(lg_replica_event *event, struct lg_error *error)
{
	struct lg_effects effects;

	return event(replay.replica, replay.now, &effects, error) && end_event(&effects, error);
}

static void hold_early(const struct lg_message *message, struct lg_span frame)
{
	if (replay.early_height != lg_message_height(message))
		replay.early.len = 0;
	replay.early_height = lg_message_height(message);
	if (replay.early.len + frame.len <= MAX_EARLY_BYTES)
		lg_put_span(&replay.early, frame);
}

static bool end_message(const struct lg_message *message, const struct lg_effects *effects,
			struct lg_error *error)
{
	bool was_new =
		effects->verdict == LG_VERDICT_KEPT || effects->verdict == LG_VERDICT_DECIDED;
	int64_t in_progress = tip_height() + (effects->committed == NULL);

	if (was_new && message->kind != LG_DECISION && lg_message_height(message) == in_progress)
		cli_lateness_note(&replay.lateness, message, (int64_t)replay.now.ms);
	return end_event(effects, error);
}

/* `frame` is a consensus frame that is known to be well formed. */
static bool run_message(struct lg_span frame, struct lg_error *error)
{
	struct lg_blob *blob = lg_blob_new(frame);
	struct lg_frame own = lg_frame_of(lg_blob_span(blob));
	struct lg_packet packet;
	const struct lg_message *message = &packet.message;
	struct lg_effects effects;
	bool goes_on = lg_rule_holds(lg_packet_decode(&own, &packet), error);

	if (goes_on && lg_message_height(message) == tip_height() + 2)
		hold_early(message, frame);
	else if (goes_on)
		goes_on = (message->kind != LG_DECISION ||
			   check_for_fork(&message->decision, error)) &&
			  lg_replica_message(replay.replica, message, blob, replay.now, &effects,
					     error) &&
			  end_message(message, &effects, error);
	lg_blob_release(blob);
	return goes_on;
}

static bool run_early_messages(struct lg_error *error)
{
	if (replay.early_height != tip_height() + 1)
		return true;
	for (struct lg_span rest = lg_buf_span(&replay.early); rest.len > 0;) {
		size_t size = LG_FRAME_HEADER_SIZE + lg_load_be(rest.p + 4, 4);

		if (!run_message((struct lg_span){ rest.p, size }, error))
			return false;
		rest = lg_span_after(rest, size);
	}
	replay.early.len = 0;
	return true;
}

/* Does all that is due, and then moves the clock from one timer or tick to the next. */
static bool pass_time(uint64_t ms, struct lg_error *error)
{
	for (uint64_t until_ms = replay.now.ms + ms, next_ms = replay.now.ms;;) {
		replay.now.wall_ms += (int64_t)(next_ms - replay.now.ms);
		replay.now.ms = next_ms;
		if (!run_early_messages(error))
			return false;
		if (lg_replica_deadline(replay.replica) <= next_ms &&
		    !run_event(lg_replica_timers, error))
			return false;
		if (replay.tick_ms <= next_ms) {
			replay.tick_ms += TICK_MS;
			if (!run_event(lg_replica_tick, error))
				return false;
		}
		report_progress();
		next_ms = LG_MIN(lg_replica_deadline(replay.replica), replay.tick_ms);
		if (replay.now.ms == until_ms && next_ms > until_ms)
			return true;
		next_ms = LG_MIN(LG_MAX(next_ms, replay.now.ms), until_ms);
	}
}

static bool deliver(struct lg_span frame, const char *how, struct lg_error *error)
{
	replay.how = how;
	return run_message(frame, error) && pass_time(0, error);
}

/* Reading the capture */

/* The time is the capture's word, so it is kept to where sums with it cannot overflow. */
static void set_clock(int64_t wall_ms)
{
	replay.now.wall_ms = LG_MIN(LG_MAX(wall_ms, 0), INT64_MAX / 2);
}

static bool follow_mark(const struct lg_frame *frame, struct lg_error *error)
{
	int64_t wall_ms = LG_MAX(lg_mark_decode(frame->body).time_us, 0) / 1000;
	int64_t pause_ms = wall_ms - replay.now.wall_ms;

	if (replay.has_marks && pause_ms > 0 &&
	    !pass_time((uint64_t)LG_MIN(pause_ms, MAX_PAUSE_MS), error))
		return false;
	if (!replay.has_marks || pause_ms > 0)
		set_clock(wall_ms);
	replay.has_marks = true;
	return true;
}

/* A block from a batch is used only once the capture shows that its height is over. */
static void set_aside(const struct lg_batch *batch)
{
	for (const struct lg_block *block = batch->blocks; block < batch->blocks + batch->count;
	     block++) {
		struct lg_buf frame = { 0 };

		if (block->header.height <= tip_height())
			continue;
		lg_put_message_frame(&frame,
				     &(struct lg_message){ LG_DECISION, .decision = *block });
		query("INSERT OR IGNORE INTO decisions VALUES (?, ?)", block->header.height,
		      lg_buf_span(&frame), NULL);
		lg_buf_free(&frame);
	}
}

static bool catch_up_to(int64_t height, struct lg_error *error)
{
	const struct lg_span none = { 0 };
	struct lg_buf frame = { 0 };
	bool goes_on = true;

	for (int64_t next = tip_height() + 1;
	     goes_on && next <= height &&
	     query("SELECT frame FROM decisions WHERE height = ?", next, none, &frame);
	     next++) {
		query("DELETE FROM decisions WHERE height = ?", next, none, NULL);
		goes_on = deliver(lg_buf_span(&frame), "batch", error);
		frame.len = 0;
	}
	lg_buf_free(&frame);
	return goes_on;
}

static bool take_transaction(const struct lg_tx *tx, struct lg_error *error)
{
	replay.how = "precommits";
	return lg_pool_submit(replay.pool, tx, 0, replay.now.wall_ms).rule != LG_VALID ||
	       (run_event(lg_replica_work, error) && pass_time(0, error));
}

static bool take_message(const struct lg_message *message, struct lg_span frame,
			 struct lg_error *error)
{
	int64_t height = lg_message_height(message);

	/* A message just one height ahead may only have overtaken the end of this one. */
	if (height > 0 && (height > tip_height() + 2 || !has_messages()) &&
	    !catch_up_to(height - 1, error))
		return false;
	replay.is_following = true;
	replay.highest_seen = LG_MAX(replay.highest_seen, height);
	if (!replay.has_marks && message->kind == LG_PROPOSAL)
		set_clock(message->proposal.block.header.time);
	return deliver(frame, message->kind == LG_DECISION ? "decision" : "precommits", error);
}

static bool take_frame(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct lg_packet packet;

	(void)context;
	if (item->frame.type == LG_FRAME_MARK)
		return follow_mark(&item->frame, error);
	if (lg_frame_spec(item->frame.type).family != LG_FAMILY_LEDGER)
		return true;
	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	if (packet.type == LG_FRAME_CONSENSUS)
		return take_message(&packet.message, item->bytes, error);
	if (packet.type == LG_FRAME_BLOCK_BATCH)
		set_aside(&packet.batch);
	return packet.type != LG_FRAME_TRANSACTION || take_transaction(&packet.tx, error);
}

static bool conclude(struct lg_error *error)
{
	if (has_messages())
		report_view(true);
	if (!replay.is_following)
		return lg_fail(error, LG_EINVALID,
			       "the input holds no ballot, proposal or decision");
	if (replay.highest_seen > tip_height() + 1 && !has_messages())
		return lg_fail(
			error, LG_EINVALID,
			"the capture goes on to height %" PRId64 ", but block %" PRId64
			" is missing or invalid; name a file with the chain's blocks before it",
			replay.highest_seen, tip_height() + 1);
	if (!replay.has_reported)
		cli_warn("no message in the input is valid at height %" PRId64
			 "; is the genesis that of this chain?",
			 tip_height() + 1);
	return true;
}

static void start(void)
{
	struct lg_chain_options options = { cli_genesis(), cli_policy(), cli_snapshot(),
					    .cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES) };
	struct lg_error error;

	check_scratch(sqlite3_open("", &replay.scratch) == SQLITE_OK &&
		      sqlite3_exec(replay.scratch, SCRATCH_TABLES, NULL, NULL, NULL) == SQLITE_OK);
	replay.now.wall_ms = cli_genesis()->time;
	replay.tick_ms = TICK_MS;
	replay.position.height = 1;
	replay.ledger = lg_ledger_new_unlogged(&options, &error);
	if (replay.ledger == NULL)
		cli_exit(&error);
	replay.pool = lg_pool_new(chain(), LG_POOL_DEFAULTS);
	replay.replica =
		lg_replica_new(&(struct lg_replica_setup){ replay.ledger, replay.pool, NULL });
	if (!run_event(lg_replica_start, &error))
		cli_exit(&error);
}

int replay_consensus(struct cli_words paths)
{
	struct lg_error error, ignored;

	if (cli_genesis() == NULL)
		cli_usage_error("--consensus needs --genesis");
	start();

	bool was_read = cli_read_frames(paths, take_frame, NULL, &error);
	bool is_whole = (was_read || error.code == LG_ECUT) &&
			conclude(was_read ? &error : &ignored) && was_read;

	cli_flush();
	return is_whole ? CLI_DONE : cli_fail(&error);
}
