/*
 * ledger-spork: the board's tool. It contacts nobody. Each command starts from the sporks that are
 * stored, and passes what it signs through a node's own rules before it writes the frame.
 */
#include "base/memory.h"
#include "cli/brakes.h"
#include "ledger-spork/spork.h"
#include "os/clock.h"
#include "spork/policy.h"

static bool as_json;

static void print_line(const char *line)
{
	cli_print("%s\n", line);
}

static void describe(const struct lg_spork *spork, void (*say)(const char *line))
{
	char *line = lg_format("%s version %zu of %s, digest %s", lg_spork_specs[spork->type].name,
			       spork->log_count + 1, lg_spork_time(spork->time).text,
			       LG_HEX(spork->digest));

	say(line);
	free(line);
	describe_difference(spork->type, spork->data, say);
}

/* Takes a spork that was just signed, or NULL, and writes it if a node would keep it. */
static bool emit(struct lg_spork *spork, struct lg_error *error)
{
	if (spork == NULL)
		return false;
	describe(spork, say_line);

	bool passes = cli_pass_doubts("the spork was not written", error);
	bool is_kept =
		passes && lg_sporks_receive(sporks, spork, clock_ms, error) != LG_SPORK_DROPPED;

	if (is_kept) {
		lg_put_span(&cli_stdout_for_frames()->buffer, lg_blob_span(spork->frame));
		cli_commit();
	}
	lg_spork_release(spork);
	return is_kept || (passes && lg_fail_in(error, "not written, as a node would drop it"));
}

/* Proposing */

/* With NULL for `data` it renews. A refusal ends the program. */
static void propose_version(enum lg_spork_type type, const struct lg_buf *data)
{
	struct lg_spork_plan plan = { type, lg_sporks_stored(sporks, type), data, clock_ms };
	struct lg_error error;

	if ((data != NULL && !lg_sporks_check_content(sporks, type, lg_buf_span(data), &error)) ||
	    !emit(lg_spork_propose(&plan, &signer, &error), &error))
		cli_exit(&error);
}

static enum lg_spork_type type_operand(const char *text)
{
	enum lg_spork_type type = lg_spork_type_named(text);
	struct lg_buf names = { 0 };

	if (type < LG_SPORK_TYPES)
		return type;
	for (type = 0; type < LG_SPORK_TYPES; type++)
		lg_put_format(&names, " %s", lg_spork_specs[type].name);
	lg_put_u8(&names, 0);
	cli_usage_error("%s is no type of spork; they are%s", text, cli_keep((char *)names.p));
}

static void propose_policy(const struct lg_policy *policy)
{
	static struct lg_buf data[LG_POLICY_SPORKS];
	bool is_same = true;
	struct lg_error error;

	for (size_t i = 0; i < LG_POLICY_SPORKS; i++)
		if (!lg_put_policy_data(&data[i], lg_policy_sporks[i], policy, &error) ||
		    !lg_sporks_check_content(sporks, lg_policy_sporks[i], lg_buf_span(&data[i]),
					     &error))
			cli_exit(&error);
	for (size_t i = 0; i < LG_POLICY_SPORKS; i++) {
		enum lg_spork_type type = lg_policy_sporks[i];

		if (!lg_sporks_counts(sporks, type) ||
		    !lg_span_equal(lg_buf_span(&data[i]), present_data(type))) {
			propose_version(type, &data[i]);
			is_same = false;
		}
	}
	if (is_same)
		cli_say("the stored sporks say the same already");
}

static int propose(struct cli_words operands)
{
	const char *path = operands.count > 1 ? operands.items[1] : "-";

	if ((cli_shared.policy != NULL) == (operands.count > 0))
		cli_usage_error("give either a TYPE or --policy");
	cli_refuse_secret_input(cli_shared.policy != NULL ? cli_shared.policy : path);
	cli_stdout_for_frames();
	begin();
	if (cli_shared.policy != NULL) {
		propose_policy(cli_policy());
	} else {
		enum lg_spork_type type = type_operand(operands.items[0]);

		propose_version(type, read_data(type, path));
	}
	return CLI_DONE;
}

static const struct cli_option policy_options[] = {
	CLI_SHARED_OPTION(policy, cli_file, NULL,
			  "propose each spork that differs from this policy", 0),
	{ 0 },
};

static const struct cli_command propose_command = {
	.name = "propose",
	.summary = "Signs the next version of a type, from JSON of what changes, or of a policy.",
	.example =
		"echo '{\"minimumTransferFee\": \"0.01\"}' |\n"
		"    ledger-spork propose --config node.json --key board1.key ledger-fee >fee.frames",
	.operands = "[TYPE [FILE]]",
	.max_operands = 2,
	.groups = CLI_GROUPS(key_options, policy_options, cli_brake_options, state_options,
			     data_options),
	.run = propose,
};

static int renew(struct cli_words operands)
{
	unsigned chosen = 0;

	cli_stdout_for_frames();
	begin();
	for (size_t i = 0; i < operands.count; i++) {
		if (lg_sporks_stored(sporks, type_operand(operands.items[i])) == NULL)
			cli_usage_error("no %s is stored", operands.items[i]);
		chosen |= 1u << type_operand(operands.items[i]);
	}
	for (enum lg_spork_type type = 0; operands.count == 0 && type < LG_SPORK_TYPES; type++)
		if (lg_sporks_stored(sporks, type) != NULL && !lg_sporks_counts(sporks, type))
			chosen |= 1u << type;
	if (chosen == 0)
		cli_say("every stored spork counts; name a TYPE to renew it all the same");
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if (chosen >> type & 1)
			propose_version(type, NULL);
	return CLI_DONE;
}

static const struct cli_command renew_command = {
	.name = "renew",
	.summary = "Proposes stored data anew: of the types named, or of all that no longer count.",
	.example = "ledger-spork renew --config node.json --key board1.key >renewal.frames",
	.operands = "[TYPE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(key_options, state_options, data_options),
	.run = renew,
};

/* The commands that read sporks */

struct reading {
	/* `spork` is NULL if `body` does not parse, and the error then says why. */
	bool (*handle)(struct lg_spork *spork, struct lg_span body, struct lg_error *error);
	bool follows_marks;
	size_t count;
};

static bool take_frame(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct reading *reading = context;

	if (item->frame.type == LG_FRAME_MARK && reading->follows_marks)
		clock_ms = lg_mark_decode(item->frame.body).time_us / 1000;
	if (item->frame.type != LG_FRAME_PUBLISH_SPORK)
		return true;
	/* In a pipeline the spork may have been signed after this program began. */
	if (!reading->follows_marks && !cli_given("time"))
		clock_ms = lg_clock_now().wall_ms;

	struct lg_spork *spork = lg_spork_parse(item->frame.body, error);
	bool handled = reading->handle(spork, item->frame.body, error);

	reading->count++;
	lg_spork_release(spork);
	return handled;
}

static int read_sporks(struct cli_words operands, struct reading reading)
{
	struct cli_words paths = cli_input_paths(operands);
	struct lg_error error;

	for (size_t i = 0; i < paths.count; i++)
		cli_refuse_secret_input(paths.items[i]);
	begin();

	bool done = cli_read_frames(paths, take_frame, &reading, &error);

	if (done && reading.count == 0)
		cli_say("the input holds no spork");
	return done ? CLI_DONE : cli_fail(&error);
}

static bool show_one(struct lg_spork *spork, struct lg_span body, struct lg_error *error)
{
	(void)body;
	if (spork == NULL)
		return false;

	struct lg_signed_spork version = lg_sporks_signers(sporks, spork);

	describe(spork, print_line);
	cli_print("  signed by %s\n", lg_has_signer(&version) ? version.signer.text : "no member");
	if (lg_has_cosigner(&version))
		cli_print("  co-signed by %s\n", version.cosigner.text);
	if (lg_sporks_receive(sporks, spork, clock_ms, error) == LG_SPORK_DROPPED)
		cli_print("  a node would drop it: %s\n", error->text);
	return true;
}

static int show(struct cli_words operands)
{
	return read_sporks(operands, (struct reading){ .handle = show_one });
}

static const struct cli_command show_command = {
	.name = "show",
	.summary = "Shows who signed each spork, and what it would change.",
	.example = "ledger-spork show --config node.json fee.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(state_options, data_options),
	.run = show,
};

static bool cosign_one(struct lg_spork *spork, struct lg_span body, struct lg_error *error)
{
	(void)body;
	if (spork == NULL)
		return false;
	if (spork->cosignature.len > 0)
		return lg_fail(error, LG_EINVALID, "the spork is co-signed already");
	if (!lg_sporks_check_content(sporks, spork->type, spork->data, error) ||
	    lg_sporks_receive(sporks, spork, clock_ms, error) != LG_SPORK_HELD)
		return lg_fail_in(error, "%s is not co-signed", lg_spork_specs[spork->type].name);
	if (strcmp(lg_sporks_proposal(sporks, spork->type)->signer.text, signer.key.text) == 0)
		return lg_fail(error, LG_EINVALID, "%s proposed it, so another member must co-sign",
			       cli_shared.key);
	return emit(lg_spork_cosign(spork, &signer, error), error);
}

static int cosign(struct cli_words operands)
{
	cli_stdout_for_frames();
	return read_sporks(operands, (struct reading){ .handle = cosign_one });
}

static const struct cli_command cosign_command = {
	.name = "cosign",
	.summary = "Adds the second signature to each proposal, and says what it changes.",
	.example = "ledger-spork cosign --config node.json --key board2.key fee.frames |\n"
		   "    ledger-ctl --config node.json submit",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(key_options, cli_brake_options, state_options, data_options),
	.run = cosign,
};

static bool judge_one(struct lg_spork *spork, struct lg_span body, struct lg_error *error)
{
	enum lg_spork_type type = lg_spork_type_of(body);
	const char *outcome = type == LG_SPORK_TYPES ? "unknown-type" : "malformed";
	struct lg_display display = { as_json ? LG_DISPLAY_JSON : LG_DISPLAY_LINE,
				      .json.out = &cli_stdout()->buffer, .depth = 1 };

	if (spork != NULL) {
		lg_error_set(error, LG_OK, "%s",
			     spork->cosignature.len > 0 ? "it counts, and follows what was stored"
							: "it awaits a co-signature");
		outcome = lg_spork_outcome_name(lg_sporks_receive(sporks, spork, clock_ms, error));
	}
	if (as_json) {
		lg_json_object(&display.json, NULL);
		lg_json_string(&display.json, "outcome", outcome);
	} else {
		lg_put_text(display.json.out, outcome);
	}
	if (spork != NULL && spork->flags & LG_SPORK_SIGNS_BYTES)
		lg_display_hex(&display, "digest", LG_SPAN_OF(spork->digest), LG_DERIVED);
	else if (as_json)
		lg_json_raw(&display.json, "digest", "null");
	lg_display_number(&display, "sporkType", (int64_t)lg_load_be(body.p, 2), LG_DERIVED);
	if (type < LG_SPORK_TYPES)
		lg_display_literal(&display, "lagging",
				   lg_sporks_lags(sporks, type) ? "true" : "false", LG_DERIVED);
	lg_display_text(&display, "reason", lg_span_text(error->text), LG_DERIVED);
	lg_display_end(&display);
	cli_commit();
	return true;
}

static int judge(struct cli_words operands)
{
	return read_sporks(operands, (struct reading){ judge_one, .follows_marks = true });
}

static const struct cli_option json_options[] = {
	{ "json", &cli_flag, &as_json, .help = "print JSON Lines" },
	{ 0 },
};

static const struct cli_command judge_command = {
	.name = "judge",
	.summary = "Says what a node would do with each spork of a stream. Marks set the clock.",
	.example = "ledger-spork judge --network-keys $KEYS --json traffic.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(json_options, state_options),
	.run = judge,
};

static const struct cli_command program = {
	.name = "ledger-spork",
	.summary = "Proposes, co-signs and judges sporks, offline, as frames.",
	.example =
		"ledger-spork propose --config node.json --key board1.key --policy policy.json |\n"
		"    ledger-spork cosign --config node.json --key board2.key |\n"
		"    ledger-ctl --config node.json submit",
	.groups = CLI_GROUPS(NULL),
	.commands =
		CLI_COMMANDS(&keygen_command, &propose_command, &renew_command, &show_command,
			     &cosign_command, &change_command, &approve_command, &judge_command),
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
