/* The command that shows or exports a node's sporks, and the posting of sporks for submit. */
#include "base/text.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"
#include "spork/spork.h"
#include "wire/frame.h"

enum { HTTP_OK = 200, HTTP_ACCEPTED = 202 };

static bool as_frames, only_pending;

static void write_frames(const json_t *versions)
{
	struct lg_http_answer answer = { 0 };
	struct lg_error error;

	for (size_t i = 0; i < json_array_size(versions); i++) {
		struct cli_phrase path = cli_phrase(
			"/gridspork/%s/%s", only_pending ? "pending" : "wire",
			text_of(json_array_get(versions, i), only_pending ? "digest" : "type"));

		if (!lg_http_call(node_http(),
				  &(struct lg_http_request){ "GET", .path = path.text }, &answer,
				  &error) ||
		    !lg_http_succeeded(node_http(), &answer, &error))
			cli_exit(&error);
		lg_put_frame(
			&cli_stdout_for_frames()->buffer,
			&(struct lg_frame){ LG_FRAME_PUBLISH_SPORK, lg_buf_span(&answer.body) });
		cli_commit();
	}
	lg_buf_free(&answer.body);
}

static const char *state_of(const json_t *version)
{
	if (has_text(version, "cosigner", ""))
		return "pending";
	if (!bool_of(version, "counting"))
		return "not counting";
	return bool_of(version, "lagging") ? "lagging" : "counts";
}

static void print_versions(const json_t *versions)
{
	for (size_t i = 0; i < json_array_size(versions); i++) {
		const json_t *version = json_array_get(versions, i);

		print_line("%-17s %7" PRId64 " %-24s %-8.8s %-8.8s %-8.8s %s",
			   text_of(version, "type"), number_of(version, "version"),
			   text_of(version, "timeStamp"), text_of(version, "digest"),
			   text_of(version, "signer"), text_of(version, "cosigner"),
			   state_of(version));
	}
}

static int show_sporks(struct cli_words operands)
{
	(void)operands;
	cli_refuse_together("frames", "json");

	const json_t *all = get("/gridspork");
	const json_t *stored = json_object_get(all, "stored"),
		     *pending = json_object_get(all, "pending");

	if (as_frames) {
		write_frames(only_pending ? pending : stored);
	} else if (as_json) {
		print_json(only_pending ? pending : all);
	} else {
		print_line("%-17s %7s %-24s %-8s %-8s %-8s %s", "SPORK", "VERSION", "TIME",
			   "DIGEST", "SIGNER", "COSIGNER", "STATE");
		print_versions(only_pending ? NULL : stored);
		print_versions(pending);
	}
	return CLI_DONE;
}

static const struct cli_option options[] = {
	{ "pending", &cli_flag, &only_pending, .help = "only the proposals" },
	{ "frames", &cli_flag, &as_frames, .help = "write them as frames, for ledger-spork" },
	{ 0 },
};

const struct cli_command ctl_sporks = {
	.name = "sporks",
	.summary = "Shows the stored sporks, who signed them, and the proposals.",
	.example = "ledger-ctl sporks\n"
		   "ledger-ctl sporks --pending --frames >proposals.frames",
	.groups = CLI_GROUPS(options),
	.run = show_sporks,
};

static bool lists(const json_t *all, const char *member, const char *digest)
{
	const json_t *versions = json_object_get(all, member);

	for (size_t i = 0; i < json_array_size(versions); i++)
		if (has_text(json_array_get(versions, i), "digest", digest) &&
		    strcmp(state_of(json_array_get(versions, i)), "not counting") != 0)
			return true;
	return false;
}

static void print_outcome(const struct lg_spork *spork, const char *status, const char *reason)
{
	if (!as_json) {
		print_line("%s %s %s%s%s", LG_HEX(spork->digest), lg_spork_specs[spork->type].name,
			   status, *reason != '\0' ? ": " : "", reason);
		return;
	}
	struct lg_json json = cli_json_begin();

	lg_json_string(&json, "spork", lg_spork_specs[spork->type].name);
	lg_json_hex(&json, "digest", LG_SPAN_OF(spork->digest));
	lg_json_string(&json, "status", status);
	if (*reason != '\0')
		lg_json_string(&json, "reason", reason);
	cli_json_end(&json);
}

bool post_spork(struct lg_span body, bool dry_run, bool *is_refused, struct lg_error *error)
{
	/* This call also tries the token, so a 401 to the next one is about the spork. */
	const json_t *all = get("/gridspork");
	struct lg_http_request request = { "POST", "/gridspork/wire", LG_REST_FRAMES_TYPE,
					   body,   .takes_401 = true, .limit_ms = call_limit_ms() };
	struct lg_http_answer answer = { 0 };
	struct lg_spork *spork = lg_spork_parse(body, error);

	if (spork == NULL)
		return false;

	/* One that the node has is sent all the same, since it may not have been saved. */
	bool answered = dry_run || lg_http_call(node_http(), &request, &answer, error);
	bool may_be_copy = dry_run || answer.status == HTTP_CONFLICT;

	if (may_be_copy && lists(all, "stored", LG_HEX(spork->digest)))
		answer.status = HTTP_OK;
	else if (may_be_copy && spork->cosignature.len == 0 &&
		 lists(all, "pending", LG_HEX(spork->digest)))
		answer.status = HTTP_ACCEPTED;
	*is_refused = answer.status != HTTP_OK && answer.status != HTTP_ACCEPTED;
	if (answered && *is_refused)
		print_outcome(spork, dry_run ? "to-send" : "refused", lg_buf_text(&answer.body));
	else if (answered)
		print_outcome(spork, answer.status == HTTP_OK ? "stored" : "held", "");
	lg_buf_free(&answer.body);
	lg_spork_release(spork);
	return answered;
}
