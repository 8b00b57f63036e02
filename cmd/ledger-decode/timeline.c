/*
 * --timeline: notes who proposed and voted in each view of the last few heights, and draws each
 * height as a table once newer ones have pushed it out.
 */
#include "chain/chain.h"
#include "cli/lateness.h"
#include "decode.h"
#include "wire/signing.h"

#define TIMELINE_VIEWS 12
#define TIMELINE_ROWS (2 * LG_MAX_VALIDATORS)

enum step { PREVOTED = LG_PREVOTE, PRECOMMITTED = LG_PRECOMMIT, PROPOSED, STEPS };

static const enum step shown_order[STEPS] = { PROPOSED, PREVOTED, PRECOMMITTED };

struct act {
	bool happened, is_late, is_doubled;
	uint64_t block;	 /* the start of its hash; 0 is nil */
	int64_t time_us; /* 0 without a mark */
};

struct row {
	struct lg_key validator;
	bool has_come, was_late, has_doubled; /* in any act */
	struct act acts[TIMELINE_VIEWS][STEPS];
};

struct height {
	int64_t number;
	int64_t began_us;
	int64_t last_us; /* of the last message up to its decision */
	struct cli_lateness lateness;
	int32_t views[TIMELINE_VIEWS];	/* the first that were seen, in that order */
	size_t columns[TIMELINE_VIEWS]; /* their indices, from the lowest view on */
	size_t view_count;
	int32_t last_view;	    /* the highest that was seen */
	int32_t last_proposed_view; /* or -1 */
	struct row *rows;
	size_t row_count, row_capacity;

	bool is_decided;
	int32_t decided_view;
	uint64_t decided_block;
	size_t quorum; /* 0 unless the rows began as the chain's own list */
};

/* Drawing a height, as a table or as JSON */

#define CELL_WIDTH 18

static void pad_from(struct lg_buf *out, size_t start)
{
	do
		lg_put_u8(out, ' ');
	while (out->len - start < CELL_WIDTH);
}

static void end_line(struct lg_buf *out)
{
	while (out->p[out->len - 1] == ' ')
		out->len--;
	lg_put_u8(out, '\n');
}

static void put_cell(struct lg_buf *out, const struct act acts[STEPS], int64_t began_us)
{
	size_t start = out->len;
	int64_t last_us = 0;

	for (size_t i = 0; i < STEPS; i++) {
		const struct act *act = &acts[shown_order[i]];

		lg_put(out, !act->happened ? "." : act->block == 0 ? "n" : &"PVC"[i], 1);
		lg_put(out, act->is_doubled ? "!" : act->is_late ? "*" : " ", 1);
		last_us = LG_MAX(last_us, act->time_us);
	}
	if (last_us > 0 && began_us > 0)
		lg_put_format(out, " %+" PRId64 " ms", (last_us - began_us) / 1000);
	pad_from(out, start);
}

static int64_t millis_between(int64_t first_us, int64_t last_us)
{
	return first_us > 0 && last_us > first_us ? (last_us - first_us) / 1000 : 0;
}

static void put_remarks(struct lg_buf *out, struct height *height)
{
	int64_t ms = millis_between(height->began_us, height->last_us);

	if (ms >= CLI_LATE_MS)
		lg_put_format(out, "  %s %" PRId64 " ms\n",
			      height->is_decided ? "took" : "open for", ms);
	cli_put_lateness(out, &height->lateness);
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++) {
		const char *remark = row->has_doubled ? "signed two"
				     : row->was_late  ? "came late"
				     : !row->has_come ? "never came"
						      : NULL;

		if (remark != NULL)
			lg_put_format(out, "  %s: %s\n", remark, LG_HEX(row->validator));
	}
}

static void put_heading(struct lg_buf *out, const struct height *height)
{
	lg_put_format(out, "height %" PRId64 ": ", height->number);
	if (height->is_decided)
		lg_put_format(out, "block %08" PRIx64 " decided in view %" PRId32,
			      height->decided_block >> 32, height->decided_view);
	else
		lg_put_format(out, "no decision seen, up to view %" PRId32, height->last_view);
	if (height->quorum > 0)
		lg_put_format(out, "; the quorum is %zu\n", height->quorum);
	else
		lg_put_text(out, "; validators as far as the input shows\n");
}

static void draw_height(struct lg_buf *out, struct height *height)
{
	int width = (int)strlen("validator");

	for (size_t i = 0; i < height->row_count; i++)
		width = LG_MAX(width, (int)strlen(label_of(&height->rows[i].validator)));
	put_heading(out, height);
	lg_put_format(out, "  %-*s  ", width, "validator");
	for (size_t i = 0; i < height->view_count; i++) {
		size_t start = out->len;

		lg_put_format(out, "view %" PRId32, height->views[height->columns[i]]);
		pad_from(out, start);
	}
	end_line(out);
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++) {
		lg_put_format(out, "  %-*s  ", width, label_of(&row->validator));
		for (size_t i = 0; i < height->view_count; i++)
			put_cell(out, row->acts[height->columns[i]], height->began_us);
		end_line(out);
	}
	put_remarks(out, height);
}

static void put_short_hash(struct lg_json *json, const char *name, uint64_t start)
{
	uint8_t bytes[sizeof start];

	lg_store_be(bytes, sizeof bytes, start);
	if (start != 0)
		lg_json_hex(json, name, LG_SPAN_OF(bytes));
	else
		lg_json_raw(json, name, "null");
}

static void put_json_acts(struct lg_json *json, const struct height *height, const struct row *row,
			  size_t column)
{
	static const char *const names[] = { "prevote", "precommit", "proposal" };

	for (size_t i = 0; i < STEPS; i++) {
		const struct act *act = &row->acts[column][shown_order[i]];

		if (!act->happened)
			continue;
		lg_json_object(json, NULL);
		lg_json_string(json, "step", names[shown_order[i]]);
		lg_json_int(json, "view", height->views[column]);
		put_short_hash(json, "block", act->block);
		if (act->time_us > 0)
			lg_json_int(json, "millis", millis_between(height->began_us, act->time_us));
		lg_json_bool(json, "cameLate", act->is_late);
		lg_json_bool(json, "signedTwo", act->is_doubled);
		lg_json_object_end(json);
	}
}

static void put_json_height(struct lg_json *json, struct height *height)
{
	lg_json_object(json, NULL);
	lg_json_int(json, "height", height->number);
	lg_json_bool(json, "decided", height->is_decided);
	lg_json_int(json, "view", height->is_decided ? height->decided_view : height->last_view);
	put_short_hash(json, "block", height->decided_block);
	lg_json_int(json, "millis", millis_between(height->began_us, height->last_us));
	if (height->quorum > 0)
		lg_json_uint(json, "quorum", height->quorum);
	cli_json_lateness(json, &height->lateness);
	lg_json_array(json, "missing");
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++)
		if (!row->has_come)
			lg_json_hex(json, NULL, LG_SPAN_OF(row->validator));
	lg_json_array_end(json);
	lg_json_array(json, "validators");
	for (const struct row *row = height->rows; row < height->rows + height->row_count; row++) {
		lg_json_object(json, NULL);
		lg_json_hex(json, "validator", LG_SPAN_OF(row->validator));
		lg_json_array(json, "messages");
		for (size_t i = 0; i < height->view_count; i++)
			put_json_acts(json, height, row, height->columns[i]);
		lg_json_array_end(json);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	lg_json_object_end(json);
	lg_json_newline(json);
}

/* Noting what the frames show */

/* A height is drawn once this many newer ones have begun, which leaves time for stragglers. */
#define OPEN_HEIGHTS 4

static struct height open_heights[OPEN_HEIGHTS];
static size_t open_count;
static int64_t last_drawn;

/* Follows elections, if there is a genesis and the capture has every block. */
static struct lg_chain *chain;
/* Otherwise a height starts with those who were heard from, or are in the genesis. */
static struct lg_key known[LG_MAX_VALIDATORS];
static size_t known_count;

static void remember_validator(const struct lg_key *key)
{
	for (size_t i = 0; i < known_count; i++)
		if (lg_key_equal(&known[i], key))
			return;
	if (known_count < LG_COUNT(known))
		known[known_count++] = *key;
}

static void start(void)
{
	static bool has_started;
	struct lg_chain_options options = { .genesis = cli_genesis() };
	struct lg_error error;

	if (has_started || options.genesis == NULL)
		return;
	has_started = true;
	for (size_t i = 0; i < options.genesis->validator_count; i++)
		remember_validator(&options.genesis->validators[i]);
	if (cli_shared.snapshot != NULL)
		options.snapshot = cli_snapshot();
	chain = lg_chain_new(&options, &error);
}

static struct row *row_of(struct height *height, const struct lg_key *key)
{
	for (size_t i = 0; i < height->row_count; i++)
		if (lg_key_equal(&height->rows[i].validator, key))
			return &height->rows[i];
	if (height->row_count == TIMELINE_ROWS)
		return NULL;
	LG_GROW(height->rows, height->row_capacity, height->row_count + 1);
	height->rows[height->row_count] = (struct row){ .validator = *key };
	return &height->rows[height->row_count++];
}

static void add_validators(struct height *height)
{
	const struct lg_validators *list =
		chain != NULL ? lg_chain_validators_at(chain, height->number) : NULL;

	height->quorum = list != NULL ? lg_validators_quorum(list) : 0;
	for (size_t i = 0; i < (list != NULL ? list->count : known_count); i++)
		row_of(height, list != NULL ? &list->keys[i] : &known[i]);
}

static int by_key(const void *a, const void *b)
{
	return lg_key_compare(a, b);
}

static void draw_oldest(void)
{
	struct height *oldest = &open_heights[0];

	add_validators(oldest);
	if (oldest->quorum == 0 && oldest->row_count > 0)
		qsort(oldest->rows, oldest->row_count, sizeof *oldest->rows, by_key);
	if (oldest->number >= cli_shared.heights.first &&
	    oldest->number <= cli_shared.heights.last) {
		struct lg_buf *out = &cli_stdout()->buffer;
		size_t start = out->len;

		if (print_form == LG_DISPLAY_JSON) {
			put_json_height(&(struct lg_json){ .out = out }, oldest);
		} else {
			lg_put_text(out, last_drawn != 0 ? "\n" : "");
			draw_height(out, oldest);
		}
		commit_with_names(start);
		last_drawn = oldest->number;
	}
	free(oldest->rows);
	cli_lateness_free(&oldest->lateness);
	memmove(oldest, oldest + 1, --open_count * sizeof *oldest);
}

static struct height *find_height(int64_t number)
{
	for (size_t i = 0; i < open_count; i++)
		if (open_heights[i].number == number)
			return &open_heights[i];
	return NULL;
}

static struct height *open_height(int64_t number, int64_t time_us)
{
	struct height *height = find_height(number);

	if (height != NULL)
		return height;
	if (open_count == OPEN_HEIGHTS)
		draw_oldest();
	height = &open_heights[open_count++];
	*height = (struct height){ number, time_us, .last_proposed_view = -1 };
	add_validators(height);
	return height;
}

/* The view's column, or -1 if there is no room for it. */
static int column_of(struct height *height, int32_t view)
{
	height->last_view = LG_MAX(height->last_view, view);
	for (size_t i = 0; i < height->view_count; i++)
		if (height->views[i] == view)
			return (int)i;
	if (height->view_count == TIMELINE_VIEWS)
		return -1;
	size_t place = height->view_count;

	for (; place > 0 && height->views[height->columns[place - 1]] > view; place--)
		height->columns[place] = height->columns[place - 1];
	height->columns[place] = height->view_count;
	height->views[height->view_count] = view;
	return (int)height->view_count++;
}

static void decide(struct height *height, int32_t view, uint64_t block)
{
	if (height->is_decided)
		return;
	height->is_decided = true;
	height->decided_view = view;
	height->decided_block = block;
}

static void count_precommits(struct height *height, int column, uint64_t block)
{
	size_t votes = 0;

	for (size_t i = 0; i < height->row_count; i++)
		votes += height->rows[i].acts[column][PRECOMMITTED].block == block;
	if (block != 0 && height->quorum > 0 && votes >= height->quorum)
		decide(height, height->views[column], block);
}

static uint64_t start_of(const struct lg_hash *hash)
{
	return lg_load_be(hash->bytes, sizeof(uint64_t));
}

static void note(struct height *height, const struct lg_key *validator, int32_t view,
		 enum step step, struct act act)
{
	struct row *row = row_of(height, validator);
	int column = column_of(height, view);

	remember_validator(validator);
	if (row == NULL || column < 0)
		return;
	struct act *noted = &row->acts[column][step];

	if (noted->happened)
		noted->is_doubled |= noted->block != act.block;
	else
		*noted = act;
	noted->happened = row->has_come = true;
	row->was_late |= noted->is_late;
	row->has_doubled |= noted->is_doubled;
	if (step == PRECOMMITTED)
		count_precommits(height, column, act.block);
}

/* A ballot in a certificate or proof was counted, so it is never marked as late. */
static void note_enclosed(struct height *height, struct lg_ballot ballot)
{
	note(height, &ballot.validator, ballot.view, (enum step)ballot.type,
	     (struct act){ .block = start_of(&ballot.block_hash) });
}

static void note_certificate(struct height *height, const struct lg_certificate *certificate,
			     const struct lg_hash *hash)
{
	for (size_t i = 0; i < certificate->count; i++)
		remember_validator(&certificate->entries[i].signer);
	if (height == NULL || certificate->count == 0)
		return;
	decide(height, certificate->view, start_of(hash));
	for (size_t i = 0; i < certificate->count; i++)
		note_enclosed(height, lg_certificate_ballot(certificate, i, height->number, hash));
}

static void note_block(const struct lg_block *block)
{
	int64_t number = block->header.height;

	if (number < 1)
		return;
	note_certificate(find_height(number - 1), &block->last_commit, &block->header.parent);
	note_certificate(find_height(number), &block->certificate, &block->hash);
	if (chain != NULL && block->certificate.count > 0 &&
	    lg_chain_commit(chain, block) == LG_VALID)
		for (size_t i = 0; i < lg_chain_tip(chain)->validators->count; i++)
			remember_validator(&lg_chain_tip(chain)->validators->keys[i]);
}

static void note_message(const struct lg_message *message, int64_t time_us)
{
	const struct lg_ballot *ballot = &message->ballot;
	const struct lg_proposal *proposal = &message->proposal;
	int64_t number = lg_message_height(message);

	if (number < 1 || (number <= last_drawn && last_drawn - number < OPEN_HEIGHTS &&
			   find_height(number) == NULL))
		return;
	struct height *height = open_height(number, time_us);

	if (!height->is_decided)
		height->last_us = LG_MAX(height->last_us, time_us);
	if (message->kind == LG_DECISION)
		return;
	bool is_proposal = message->kind == LG_PROPOSAL;
	int32_t view = lg_message_view(message);
	struct act act = {
		.is_late = height->is_decided || view < height->last_proposed_view,
		.block = start_of(is_proposal ? &proposal->block.hash : &ballot->block_hash),
		.time_us = time_us,
	};

	if (time_us > 0)
		cli_lateness_note(&height->lateness, message, time_us / 1000);
	note(height, lg_message_signer(message), view,
	     is_proposal ? PROPOSED : (enum step)ballot->type, act);
	if (is_proposal) {
		height->last_proposed_view = LG_MAX(height->last_proposed_view, view);
		for (size_t i = 0; i < proposal->proof_count; i++)
			note_enclosed(height, lg_proof_ballot(proposal, i));
	}
}

static void note_frame(const struct decoded *seen)
{
	const struct lg_block *blocks;
	size_t count = blocks_in(seen, &blocks);

	start();
	if (audit_frame(seen) & BAD_SIGNATURE)
		return;
	if (seen->packet.type == LG_FRAME_HEARTBEAT)
		remember_validator(&seen->packet.heartbeat.validator);
	if (seen->packet.type == LG_FRAME_CONSENSUS)
		note_message(&seen->packet.message, seen->mark != NULL ? seen->mark->time_us : 0);
	for (size_t i = 0; i < count; i++)
		note_block(&blocks[i]);
}

static void draw_the_rest(void)
{
	while (open_count > 0)
		draw_oldest();
	if (last_drawn == 0)
		cli_say("the input has no proposal, ballot or decision to draw");
	else if (print_form != LG_DISPLAY_JSON)
		cli_print("\nP proposed, V prevoted, C precommitted; n for nil, . not seen\n"
			  "* came late, ! signed two; times are those of the last in each view\n");
}

const struct printer draw_timeline = { note_frame, .finish = draw_the_rest,
				       .reads_all_heights = true };
