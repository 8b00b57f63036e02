/* The command that shows what each validator has done lately, and the election. */
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"

static const char *heard(const json_t *validator)
{
	if (bool_of(validator, "present"))
		return "yes";
	return has_text(validator, "absence", "awaited") ? "not yet" : "no";
}

static void print_election(const json_t *answer)
{
	const json_t *motions = json_object_get(answer, "motions");
	int64_t left = (number_of(answer, "roundLeftMillis") + 999) / 1000;
	int64_t quorum = number_of(answer, "quorum");

	if (left > 0)
		print_line("round %" PRId64 " ends in %" PRId64 ":%02" PRId64 ":%02" PRId64 "%s",
			   number_of(answer, "round"), left / 3600, left / 60 % 60, left % 60,
			   json_array_size(motions) == 0 ? ", and has no votes" : "");
	else
		print_line("round %" PRId64 " is over, and the next block closes it",
			   number_of(answer, "round"));
	for (size_t i = 0; i < json_array_size(motions); i++) {
		const json_t *motion = json_array_get(motions, i);

		print_line("%s %s: %" PRId64 " of the %" PRId64 " votes that it needs%s",
			   text_of(motion, "action"), text_of(motion, "candidate"),
			   number_of(motion, "votes"), quorum,
			   number_of(motion, "votes") >= quorum ? ", so it passes" : "");
	}
}

static int show_validators(struct cli_words operands)
{
	const json_t *answer = get("/ledger/validators");
	const json_t *validators = json_object_get(answer, "validators");
	int64_t height = number_of(answer, "height"), recent = number_of(answer, "recentHeights");

	(void)operands;
	if (as_json) {
		print_json(answer);
		return CLI_DONE;
	}
	if (recent > 0)
		print_line("heights %" PRId64 " to %" PRId64, height - recent + 1, height);
	else
		print_line("no height has been decided since the node started");
	print_line("%-64s %8s %6s %6s %6s %8s %s", "VALIDATOR", "PROPOSED", "MISSED", "VOTED",
		   "MISSED", "LEFT OUT", "HEARD");
	for (size_t i = 0; i < json_array_size(validators); i++) {
		const json_t *validator = json_array_get(validators, i);

		print_line("%-64s %8" PRId64 " %6" PRId64 " %6" PRId64 " %6" PRId64 " %8" PRId64
			   " %s",
			   text_of(validator, "key"), number_of(validator, "proposalsMade"),
			   number_of(validator, "proposalsMissed"),
			   number_of(validator, "votesMade"), number_of(validator, "votesMissed"),
			   number_of(validator, "votesLeftOut"), heard(validator));
	}
	print_election(answer);
	return CLI_DONE;
}

const struct cli_command ctl_validators = {
	.name = "validators",
	.summary = "Shows who has proposed and voted lately, and how the election stands.",
	.example = "ledger-ctl validators",
	.run = show_validators,
};
