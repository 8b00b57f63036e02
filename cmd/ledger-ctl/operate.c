/* The commands for an operator: how the node is doing, its peers, and stopping it. */
#include "base/memory.h"
#include "base/text.h"
#include "ledger-ctl/commands.h"
#include "ledger-ctl/print.h"
#include "quic/host.h"

#define MAX_NAMED 10

static json_t *get_health(void)
{
	return call("GET", "/health", NULL, HTTP_UNAVAILABLE).json;
}

static void print_advice(const json_t *health, const char *member, const char *opening)
{
	if (!has_text(health, member, ""))
		print_line("%s%s", opening, text_of(health, member));
}

static void print_state(const json_t *health)
{
	print_line("%s: %s", text_of(health, "status"), text_of(health, "reason"));
	print_advice(health, "roleReason", "this node: ");
}

static void print_remedies(const json_t *health)
{
	print_advice(health, "roleRemedy", "to try: ");
	print_advice(health, "remedy", "to try: ");
}

static int show_health(struct cli_words operands)
{
	const json_t *health = get_health();

	(void)operands;
	if (as_json) {
		print_json(health);
	} else {
		print_state(health);
		print_remedies(health);
	}
	return has_text(health, "status", "current") ? CLI_DONE : CLI_REFUSED;
}

const struct cli_command ctl_health = {
	.name = "health",
	.summary = "Says whether the node is current, and exits 0 only if it is.",
	.example = "ledger-ctl health",
	.run = show_health,
};

static void print_height(const json_t *round)
{
	if (bool_of(round, "running"))
		print_line("height %" PRId64 " has been open for %" PRId64
			   " s, and is at the %s step of view %" PRId64,
			   number_of(round, "height"), number_of(round, "ageMillis") / 1000,
			   text_of(round, "step"), number_of(round, "view"));
	else if (number_of(round, "view") > 0)
		print_line("height %" PRId64 " rests in view %" PRId64
			   ", as this node has nothing that it would propose",
			   number_of(round, "height"), number_of(round, "view"));
	else
		print_line("height %" PRId64 " has not begun, as nothing waits for a block",
			   number_of(round, "height"));
}

static void print_missing(const json_t *round)
{
	const json_t *validators = json_object_get(round, "validators");
	size_t missing = 0, awaited = 0;

	for (size_t i = 0; i < json_array_size(validators); i++) {
		const json_t *validator = json_array_get(validators, i);
		bool was_heard = json_object_get(validator, "silentMillis") != NULL;
		int64_t silent_ms = was_heard ? number_of(validator, "silentMillis")
					      : number_of(round, "uptimeMillis");

		if (has_text(validator, "absence", "awaited"))
			awaited++;
		else if (!bool_of(validator, "present") && !has_text(validator, "absence", "own") &&
			 missing++ < MAX_NAMED)
			print_line("missing: validator %s, %s %" PRId64 " s ago",
				   text_of(validator, "key"),
				   was_heard ? "last heard" : "not heard since this node started",
				   silent_ms / 1000);
	}
	if (missing > MAX_NAMED)
		print_line("missing: %zu more; see ledger-ctl round", missing - MAX_NAMED);
	if (awaited > 0)
		print_line("not heard yet: %zu of the validators, which may well be running",
			   awaited);
}

/* Why the node has no link to a peer that its operator named, or NULL for any other peer. */
static const char *why_unlinked(const json_t *peer)
{
	if (!bool_of(peer, "configured") || bool_of(peer, "connected"))
		return NULL;
	return has_text(peer, "lastFailure", "") ? "dialling" : text_of(peer, "lastFailure");
}

static void print_unreached(const json_t *known)
{
	for (size_t i = 0, named = 0; i < json_array_size(known); i++) {
		const json_t *peer = json_array_get(known, i);

		if (why_unlinked(peer) != NULL && named++ < MAX_NAMED)
			print_line("no link to %s: %s", text_of(peer, "name"), why_unlinked(peer));
	}
}

/* The waiting transfers that need more than a block, from the pool's first page. NULL if none. */
static json_t *get_held_up(const json_t *health)
{
	struct answer pool;
	struct lg_error ignored;
	json_t *held_up = NULL, *tx;
	size_t i;

	if (number_of(health, "waiting") == 0 || has_text(health, "status", "halted") ||
	    !try_call("GET", "/ledger/pool?limit=1000", NULL, 0, &pool, &ignored))
		return NULL;
	json_array_foreach (json_object_get(pool.json, "transactions"), i, tx) {
		if (has_text(tx, "cause", "block") || json_array_size(held_up) == MAX_NAMED)
			continue;
		held_up = held_up != NULL ? held_up : json_array();
		json_array_append(held_up, tx);
	}
	json_decref(pool.json);
	return held_up;
}

static void print_other_policies(const json_t *policy)
{
	const json_t *peers = json_object_get(policy, "peers");
	const json_t *sporks = json_object_get(policy, "unusableSporks");

	for (size_t i = 0; i < json_array_size(sporks); i++)
		if (json_is_string(json_array_get(sporks, i)))
			print_line(
				"spork %s is unset, lags or does not count, so all that needs it is "
				"refused; see ledger-ctl sporks",
				json_string_value(json_array_get(sporks, i)));
	for (size_t i = 0, named = 0; i < json_array_size(peers); i++) {
		const json_t *peer = json_array_get(peers, i);

		if (!bool_of(peer, "differs") || named++ >= MAX_NAMED)
			continue;
		print_line(
			"policy differs: %s has %.8s with a minimum fee of %s, and this node %.8s with %s",
			text_of(peer, "address"), text_of(peer, "digest"),
			text_of(peer, "minimumFee"), text_of(policy, "digest"),
			text_of(policy, "minimumFee"));
	}
}

/* Except for the pool, it uses only routes that answer even while the ledger thread is stuck. */
static int explain(struct cli_words operands)
{
	json_t *health = get_health(), *known = NULL, *policy = NULL;
	json_t *held_up = get_held_up(health);
	struct answer round = { 0 };

	(void)operands;
	/* A node that is starting answers nothing else. */
	if (!has_text(health, "status", "starting")) {
		round = call("GET", "/ledger/round", NULL, HTTP_UNAVAILABLE);
		known = call("GET", "/node", NULL, 0).json;
		policy = call("GET", "/ledger/policy", NULL, HTTP_NOT_FOUND).json;
	}
	if (round.status == HTTP_UNAVAILABLE)
		round.json = NULL;
	if (as_json) {
		json_t *all = json_pack("{sO sO* sO* so*}", "health", health, "round", round.json,
					"known", known, "heldUp", held_up);

		if (json_object_get(policy, "digest") != NULL)
			json_object_set(all, "policy", policy);
		print_json(all);
		json_decref(all);
		return CLI_DONE;
	}
	print_state(health);
	/* The height of a node that is behind or stuck says nothing about the network. */
	if (round.json != NULL && !has_text(health, "status", "behind") &&
	    !has_text(health, "status", "halted")) {
		print_height(round.json);
		print_missing(round.json);
	}
	print_unreached(known);
	for (size_t i = 0; i < json_array_size(held_up); i++)
		print_transaction(json_array_get(held_up, i));
	json_decref(held_up);
	print_other_policies(policy);
	print_remedies(health);
	return CLI_DONE;
}

const struct cli_command ctl_why = {
	.name = "why",
	.summary = "Explains a stall: who is missing, since when, and what to try.",
	.example = "ledger-ctl why",
	.run = explain,
};

static int show_round(struct cli_words operands)
{
	const json_t *round = get("/ledger/round");
	const json_t *validators = json_object_get(round, "validators");

	(void)operands;
	if (as_json) {
		print_json(round);
		return CLI_DONE;
	}
	print_height(round);
	print_line("%-64s %-7s %-9s %s", "VALIDATOR", "PREVOTE", "PRECOMMIT", "HEARD");
	for (size_t i = 0; i < json_array_size(validators); i++) {
		const json_t *validator = json_array_get(validators, i);

		print_line("%-64s %-7s %-9s %s%s", text_of(validator, "key"),
			   text_of(validator, "prevote"), text_of(validator, "precommit"),
			   bool_of(validator, "present") ? "yes" : "no",
			   has_text(round, "proposer", text_of(validator, "key")) ? " (proposer)"
										  : "");
	}
	return CLI_DONE;
}

const struct cli_command ctl_round = {
	.name = "round",
	.summary = "Shows the height in progress, and who has voted in its view.",
	.example = "ledger-ctl round",
	.run = show_round,
};

static bool until_voting;
static int64_t until_height;

static const struct cli_option wait_options[] = {
	{ "voting", &cli_flag, &until_voting, .help = "until the node votes" },
	{ "height", &cli_i64, &until_height, .placeholder = "H",
	  .help = "until it has this height" },
	{ "timeout", &cli_u64, &timeout_seconds, .placeholder = "SECONDS", .max = UINT32_MAX,
	  .help = "give up after this long (default: never)" },
	{ 0 },
};

/* LG_EUNREACHABLE stands for "not yet". */
static bool has_arrived(struct lg_error *error)
{
	struct answer answer;

	if (!try_call("GET", "/health", NULL, HTTP_UNAVAILABLE, &answer, error))
		return false;

	const json_t *health = answer.json;
	bool lacks_key = until_voting && has_text(health, "role", "observer");
	bool arrived = json_object_get(health, "height") != NULL &&
		       number_of(health, "height") >= until_height &&
		       (!until_voting || has_text(health, "role", "voting"));

	lg_error_set(error,
		     lacks_key || has_text(health, "status", "halted") ? LG_EINVALID
								       : LG_EUNREACHABLE,
		     "the node's state is %s: %s%s%s", text_of(health, "status"),
		     text_of(health, "reason"),
		     lacks_key || !has_text(health, "roleReason", "") ? "; " : "",
		     lacks_key ? "it has no key" : text_of(health, "roleReason"));
	json_decref(answer.json);
	return arrived;
}

static int wait_for_node(struct cli_words operands)
{
	struct lg_error error;

	(void)operands;
	if (!until_voting && !cli_given("height"))
		cli_usage_error("--voting or --height is needed");
	if (cli_given("timeout"))
		restart_timeout();
	while (!has_arrived(&error)) {
		if (error.code != LG_EUNREACHABLE)
			return cli_fail(&error);
		if (has_timed_out())
			refuse("gave up after %" PRIu64 " s: %s", timeout_seconds, error.text);
		pause_briefly();
	}
	return CLI_DONE;
}

const struct cli_command ctl_wait = {
	.name = "wait",
	.summary = "Waits until the node votes, or has a height. It need not be running yet.",
	.example = "ledger-ctl wait --voting --timeout 120",
	.groups = CLI_GROUPS(wait_options),
	.run = wait_for_node,
};

static int stop_node(struct cli_words operands)
{
	(void)operands;
	call("POST", "/stop", "", 0);
	cli_say("the node is stopping");
	return CLI_DONE;
}

const struct cli_command ctl_stop = {
	.name = "stop",
	.summary = "Has the node stop, as SIGTERM does.",
	.example = "ledger-ctl stop",
	.run = stop_node,
};

#define ROW "%-24s %-3s %-21s %9s %6s %5s %8s %7s %s"

static struct cli_phrase cell_of(const json_t *link, const char *name, const char *unit)
{
	if (json_object_get(link, name) == NULL)
		return cli_phrase("-");
	return cli_phrase("%" PRId64 "%s", number_of(link, name), unit);
}

static void print_link(const json_t *link)
{
	uint64_t dropped = (uint64_t)number_of(link, "droppedInbound") +
			   (uint64_t)number_of(link, "refusedInbound") +
			   (uint64_t)number_of(link, "droppedOutbound");

	print_line(ROW, text_of(link, "address"), text_of(link, "direction"),
		   text_of(link, "protocol"), cell_of(link, "height", "").text,
		   cell_of(link, "rttMillis", " ms").text, cell_of(link, "score", "").text,
		   cell_of(link, "doubtedMillis", " ms").text, cli_phrase("%" PRIu64, dropped).text,
		   json_object_get(link, "nodeKey") != NULL ? text_of(link, "nodeKey") : "-");
}

static int show_peers(struct cli_words operands)
{
	const json_t *peers = get("/ledger/peers");
	const json_t *links = json_object_get(peers, "links"),
		     *known = json_object_get(peers, "known");

	(void)operands;
	if (as_json) {
		print_json(peers);
		return CLI_DONE;
	}
	print_line(ROW, "PEER", "DIR", "PROTOCOL", "HEIGHT", "RTT", "SCORE", "DOUBTED", "DROPPED",
		   "KEY");
	for (size_t i = 0; i < json_array_size(links); i++)
		print_link(json_array_get(links, i));
	for (size_t i = 0; i < json_array_size(known); i++) {
		const json_t *peer = json_array_get(known, i);

		if (why_unlinked(peer) != NULL)
			print_line("%-24s not linked: %s", text_of(peer, "name"),
				   why_unlinked(peer));
	}
	return CLI_DONE;
}

const struct cli_command ctl_peers = {
	.name = "peers",
	.summary = "Shows the node's links, and the named peers that it cannot reach.",
	.example = "ledger-ctl peers",
	.run = show_peers,
};

static struct lg_pinned_host peer_operand(const char *text)
{
	struct lg_error error;
	struct lg_pinned_host peer;

	if (!lg_pinned_host_parse(cli_keep(lg_trimmed(text)), &peer, &error))
		cli_usage_error("peer %s: %s", text, error.text);
	return peer;
}

static int add_peer(struct cli_words operands)
{
	struct lg_pinned_host typed = peer_operand(operands.items[0]);
	struct lg_host_text peer = lg_host_text(&typed.host);
	const char *body = peer.text;

	if (lg_is_node_key(&typed.pin))
		body = cli_keep(lg_format("%s@%s", LG_HEX(typed.pin), peer.text));
	if (call("POST", "/node", body, HTTP_NOT_MODIFIED).status == HTTP_NOT_MODIFIED)
		refuse("%s is the node itself", peer.text);
	cli_say("added %s until the node stops; to keep it, name it in the config", peer.text);
	return CLI_DONE;
}

const struct cli_command ctl_peer_add = {
	.name = "peer-add",
	.summary = "Has the node keep a link to a peer.",
	.example = "ledger-ctl peer-add node5.example:52883",
	ONE_OPERAND("[KEY@]HOST:PORT"),
	.run = add_peer,
};

static int remove_peer(struct cli_words operands)
{
	struct lg_pinned_host typed = peer_operand(operands.items[0]);
	struct lg_host_text peer = lg_host_text(&typed.host);

	call("DELETE", cli_keep(lg_format("/node/%s", peer.text)), NULL, 0);
	cli_say("removed %s", peer.text);
	return CLI_DONE;
}

const struct cli_command ctl_peer_remove = {
	.name = "peer-remove",
	.summary = "Has the node forget a peer, and hang up on it.",
	.example = "ledger-ctl peer-remove node5.example:52883",
	ONE_OPERAND("HOST:PORT"),
	.run = remove_peer,
};
