#include "verdicts.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"
#include "offline.h"

static struct lg_json begin_object(int64_t height, int32_t view, bool decided, uint64_t ms)
{
	struct lg_json json = { .out = &cli_stdout()->buffer };

	lg_json_object(&json, NULL);
	lg_json_int(&json, "height", height);
	lg_json_int(&json, "view", view);
	lg_json_bool(&json, "decided", decided);
	lg_json_uint(&json, "millis", ms);
	return json;
}

static void end_object(struct lg_json *json)
{
	lg_json_object_end(json);
	lg_json_newline(json);
	cli_commit();
}

void say_decided(const struct lg_block *block, size_t validators, const char *how, uint64_t ms)
{
	const struct lg_certificate *certificate = &block->certificate;

	if (!replay_json) {
		cli_print("height %" PRId64 ": decided in view %" PRId32 " after %" PRIu64
			  " ms, by %u of %zu validators; seen as %s%s\n",
			  block->header.height, certificate->view, ms, certificate->count,
			  validators, strcmp(how, "precommits") == 0 ? "" : "a ", how);
		return;
	}

	struct lg_json json = begin_object(block->header.height, certificate->view, true, ms);

	lg_json_hex(&json, "hash", LG_SPAN_OF(block->hash));
	lg_json_int(&json, "endorsements", certificate->count);
	lg_json_string(&json, "seenAs", how);
	end_object(&json);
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

/* The earliest step that fell short. */
static void put_reason(struct lg_buf *text, const struct lg_round *round, size_t quorum)
{
	struct count prevotes = count_of(round->prevotes, round->validator_count);
	struct count precommits = count_of(round->precommits, round->validator_count);

	if (prevotes.cast < quorum && precommits.cast < quorum)
		lg_put_format(text, "only %zu prevotes came, and %zu are needed", prevotes.cast,
			      quorum);
	else if (!round->has_proposal)
		lg_put_text(text, "no proposal came");
	else if (prevotes.for_block < quorum && precommits.for_block < quorum)
		lg_put_format(text, "only %zu prevoted for the block, and %zu are needed",
			      prevotes.for_block, quorum);
	else
		lg_put_format(text, "only %zu precommitted the block, and %zu are needed",
			      precommits.for_block, quorum);

	/* Without the nodes' policy we cannot tell what theirs made of it. */
	bool is_policy = round->refusal >= LG_RULE_POLICY_MINT;

	if (round->refusal != LG_VALID && (!is_policy || cli_policy() != NULL))
		lg_put_format(text, "; the block breaks %s", lg_rule_name(round->refusal));
}

static bool is_missing(const struct lg_round *round, size_t validator)
{
	return round->prevotes[validator] == LG_CAST_NONE &&
	       round->precommits[validator] == LG_CAST_NONE;
}

static void print_text(const struct lg_round *round, const struct lg_validators *validators,
		       bool is_last, uint64_t ms, const char *reason)
{
	cli_print("height %" PRId64 ": %s in view %" PRId32 " after %" PRIu64 " ms: %s\n",
		  round->height, is_last ? "still undecided" : "not decided", round->view, ms,
		  reason);
	if (!round->has_proposal)
		cli_print("  did not propose: %s\n", LG_HEX(round->proposer));
	for (size_t i = 0; i < validators->count; i++)
		if (is_missing(round, i))
			cli_print("  did not vote: %s\n", LG_HEX(validators->keys[i]));
}

static void print_json(const struct lg_round *round, const struct lg_validators *validators,
		       uint64_t ms, const char *reason)
{
	struct lg_json json = begin_object(round->height, round->view, false, ms);

	lg_json_string(&json, "reason", reason);
	lg_json_hex(&json, "proposer", LG_SPAN_OF(round->proposer));
	lg_json_bool(&json, "proposed", round->has_proposal);
	lg_json_array(&json, "missing");
	for (size_t i = 0; i < validators->count; i++)
		if (is_missing(round, i))
			lg_json_hex(&json, NULL, LG_SPAN_OF(validators->keys[i]));
	lg_json_array_end(&json);
	end_object(&json);
}

void say_undecided(const struct lg_round *round, const struct lg_validators *validators,
		   bool is_last, uint64_t ms)
{
	struct lg_buf reason = { 0 };

	put_reason(&reason, round, lg_validators_quorum(validators));
	if (replay_json)
		print_json(round, validators, ms, lg_buf_text(&reason));
	else
		print_text(round, validators, is_last, ms, lg_buf_text(&reason));
	lg_buf_free(&reason);
}
