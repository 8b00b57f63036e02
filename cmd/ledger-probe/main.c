/* ledger-probe: probes peers, once or repeatedly, and prints facts, a table, a graph or JSON. */
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/peer.h"
#include "client/probe.h"
#include "os/clock.h"
#include "os/date.h"
#include "wire/address.h"

/* Each takes two sockets, of the 1024 descriptors that a process usually has. */
#define MAX_PEERS 256
/* A node charges for more than one new stream a second. */
#define MIN_INTERVAL_MS 1000
#define MAX_INTERVAL_MS 86400000
#define CLEAR_SCREEN "\033[H\033[J"

static bool as_json, watch, crawls, as_dot;
static uint64_t interval_ms = 2000, rounds, max_nodes = MAX_PEERS, max_hops = 8;
static int64_t round_began_us;

static const struct cli_option options[] = {
	{ "json", &cli_flag, &as_json, .help = "print an object for each peer" },
	{ "watch", &cli_flag, &watch, .help = "repeat until a signal" },
	{ "interval-millis", &cli_u64, &interval_ms, .min = MIN_INTERVAL_MS, .max = MAX_INTERVAL_MS,
	  .help = "from one round of --watch to the next" },
	{ "count", &cli_u64, &rounds, .min = 1, .help = "end --watch after so many rounds" },
	{ "crawl", &cli_flag, &crawls,
	  .help = "also probe the peers that they publish, and list links" },
	{ "dot", &cli_flag, &as_dot, .help = "crawl, and print a graph for Graphviz" },
	{ "max-nodes", &cli_u64, &max_nodes, .min = 1, .max = MAX_PEERS,
	  .help = "crawl no more nodes than this (256)" },
	{ "max-hops", &cli_u64, &max_hops, .max = MAX_PEERS,
	  .help = "crawl no further from the named peers (8)" },
	CLI_GENESIS_OPTION("expect this chain, and not that of most peers", 0),
	{ 0 },
};

static const struct {
	const char *name;
	enum cli_style style;
	const char *colour; /* in a graph */
} standings[] = {
	[LG_STANDING_UNREACHABLE] = { "unreachable", CLI_RED, "gray" },
	[LG_STANDING_NO_STATUS] = { "no-status", CLI_YELLOW, "gray" },
	[LG_STANDING_OTHER_CHAIN] = { "other-chain", CLI_RED, "tomato" },
	[LG_STANDING_FORK] = { "fork", CLI_RED, "tomato" },
	[LG_STANDING_BEHIND] = { "behind", CLI_YELLOW, "gold" },
	[LG_STANDING_AT_TIP] = { "ok", CLI_GREEN, "white" },
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define FOR_EACH_LINK(link, probe)                                                                 \
	for (const struct lg_listed_link *link = (probe)->details.links;                           \
	     link < (probe)->details.links + (probe)->details.link_count; link++)
/* NOLINTEND(bugprone-macro-parentheses) */

static struct cli_phrase rtt_millis(const struct lg_probe *probe, int decimals)
{
	if (probe->survey.count == 0)
		return cli_phrase("-");
	return cli_phrase("%.*f", decimals, (double)probe->survey.rtt_us / 1000);
}

/* JSON */

static void put_node_key(struct lg_json *json, const struct lg_key *key)
{
	if (lg_is_node_key(key))
		lg_json_hex(json, "nodeKey", LG_SPAN_OF(*key));
	else
		lg_json_raw(json, "nodeKey", "null");
}

static void put_status(struct lg_json *json, const struct lg_probe *probe)
{
	if (probe->has_status) {
		lg_json_hex(json, "chainId", LG_SPAN_OF(probe->status.chain_id));
		lg_json_int(json, "height", probe->status.height);
		lg_json_hex(json, "tipHash", LG_SPAN_OF(probe->status.tip_hash));
	} else {
		lg_json_raw(json, "chainId", "null");
		lg_json_raw(json, "height", "null");
		lg_json_raw(json, "tipHash", "null");
	}
}

static void put_links(struct lg_json *json, const struct lg_probe *probe)
{
	lg_json_array(json, "links");
	FOR_EACH_LINK (link, probe) {
		lg_json_object(json, NULL);
		put_node_key(json, &link->node_key);
		if (link->address.port != 0)
			lg_json_string(json, "peer", lg_endpoint_text(&link->address).text);
		else
			lg_json_raw(json, "peer", "null");
		lg_json_string(json, "direction", link->dialled ? "out" : "in");
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void print_json(const struct lg_probe *probe)
{
	struct lg_json json = cli_json_begin();

	lg_json_string(&json, "peer", lg_host_text(&probe->host).text);
	lg_json_array(&json, "protocols");
	for (size_t i = 0; i < probe->survey.count; i++)
		lg_json_string(&json, NULL, probe->survey.protocols[i]);
	lg_json_array_end(&json);
	lg_json_raw(&json, "rttMillis",
		    probe->survey.count > 0 ? rtt_millis(probe, 3).text : "null");
	put_status(&json, probe);
	put_node_key(&json, &probe->node_key);
	if (!lg_hash_is_zero(&probe->policy.digest)) {
		lg_json_hex(&json, "policyDigest", LG_SPAN_OF(probe->policy.digest));
		lg_json_string(&json, "minimumFee", lg_amount_text(probe->policy.minimum_fee).text);
		lg_json_bool(&json, "policyDiffers", probe->has_other_policy);
	}
	lg_json_string(&json, "state", standings[probe->standing].name);
	if (probe->standing == LG_STANDING_BEHIND)
		lg_json_int(&json, "behind", probe->behind);
	if (probe->standing == LG_STANDING_FORK)
		lg_json_int(&json, "forkHeight", probe->fork_height);
	if (probe->standing == LG_STANDING_UNREACHABLE)
		lg_json_string(&json, "error", probe->survey.error.text);
	if (probe->details.release[0] != '\0')
		lg_json_string(&json, "release", probe->details.release);
	else
		lg_json_raw(&json, "release", "null");
	if (probe->details.stuck_ms > 0)
		lg_json_int(&json, "stuckMillis", probe->details.stuck_ms);
	if (crawls)
		put_links(&json, probe);
	if (watch)
		lg_json_int(&json, "time", round_began_us / 1000);
	cli_json_end(&json);
}

/* Text */

/* Everything about one peer that answered, a line for each fact. */
static void print_facts(const struct lg_probe *probe)
{
	if (probe->survey.count == 0)
		return;
	cli_print("peer        %s\nprotocols  ", lg_host_text(&probe->host).text);
	for (size_t i = 0; i < probe->survey.count; i++)
		cli_print(" %s", probe->survey.protocols[i]);
	cli_print("\nround trip  %s ms\n", rtt_millis(probe, 2).text);
	if (lg_is_node_key(&probe->node_key))
		cli_print("node key    %s\n", LG_HEX(probe->node_key));
	if (probe->details.release[0] != '\0')
		cli_print("release     %s\n", probe->details.release);
	if (!probe->has_status) {
		cli_print("ledger      it sent no status\n");
		return;
	}
	cli_print("chain       %s%s\n", LG_HEX(probe->status.chain_id),
		  probe->standing == LG_STANDING_OTHER_CHAIN ? " (not that of the genesis)" : "");
	cli_print("height      %" PRId64 "\ntip         %s\n", probe->status.height,
		  LG_HEX(probe->status.tip_hash));
	if (!lg_hash_is_zero(&probe->policy.digest))
		cli_print("policy      %s, minimum fee %s\n", LG_HEX_SHORT(probe->policy.digest),
			  lg_amount_text(probe->policy.minimum_fee).text);
	if (probe->details.stuck_ms > 0)
		cli_print("stuck       the next height has been undecided for %" PRId64 " s\n",
			  probe->details.stuck_ms / 1000);
}

static void print_standing(const struct lg_probe *probe)
{
	cli_print("%s%s", cli_style(stdout, standings[probe->standing].style),
		  standings[probe->standing].name);
	if (probe->standing == LG_STANDING_BEHIND)
		cli_print(" by %" PRId64, probe->behind);
	if (probe->standing == LG_STANDING_FORK)
		cli_print(" at or below %" PRId64, probe->fork_height);
	if (probe->has_other_policy)
		cli_print("%s (other policy, minimum fee %s)", cli_style(stdout, CLI_YELLOW),
			  lg_amount_text(probe->policy.minimum_fee).text);
	if (probe->details.stuck_ms > 0)
		cli_print("%s (stuck for %" PRId64 " s)", cli_style(stdout, CLI_RED),
			  probe->details.stuck_ms / 1000);
	cli_print("%s\n", cli_style(stdout, CLI_PLAIN));
}

static struct cli_phrase height_of(const struct lg_probe *probe)
{
	return probe->has_status ? cli_phrase("%" PRId64, probe->status.height) : cli_phrase("-");
}

#define ROW "%-*s  %-21s  %7s  %-8s  %*s  %-8s  %-8s  "

static void print_table(const struct lg_probe *probes, size_t count)
{
	int peer_width = (int)strlen("PEER");
	int height_width = (int)strlen("HEIGHT");

	for (size_t i = 0; i < count; i++) {
		peer_width = LG_MAX(peer_width, (int)strlen(lg_host_text(&probes[i].host).text));
		height_width = LG_MAX(height_width, (int)strlen(height_of(&probes[i]).text));
	}
	cli_print("%s" ROW "STATE%s", cli_style(stdout, CLI_BOLD), peer_width, "PEER", "PREFERS",
		  "RTT(ms)", "CHAIN", height_width, "HEIGHT", "TIP", "KEY",
		  cli_style(stdout, CLI_PLAIN));
	if (watch)
		cli_print("  at %s", lg_date(round_began_us / 1000000, 0).text);
	cli_print("\n");
	for (const struct lg_probe *probe = probes; probe < probes + count; probe++) {
		cli_print(ROW, peer_width, lg_host_text(&probe->host).text,
			  probe->survey.count > 0 ? probe->survey.protocols[0] : "-",
			  rtt_millis(probe, 2).text,
			  probe->has_status ? LG_HEX_SHORT(probe->status.chain_id) : "-",
			  height_width, height_of(probe).text,
			  probe->has_status ? LG_HEX_SHORT(probe->status.tip_hash) : "-",
			  lg_is_node_key(&probe->node_key) ? LG_HEX_SHORT(probe->node_key) : "-");
		print_standing(probe);
	}
}

/* The links that a crawl has found */

/* The other side of a link: its address where that is known, or else its key. "" for neither. */
static struct lg_host_text name_of(const struct lg_probe *probes, size_t count,
				   const struct lg_listed_link *link)
{
	size_t at = lg_probe_find(probes, count, link);
	struct lg_host host = lg_host_of(&link->address);
	struct lg_host_text name = { "" };

	if (at < count || link->address.port != 0)
		return lg_host_text(at < count ? &probes[at].host : &host);
	if (lg_is_node_key(&link->node_key))
		snprintf(name.text, sizeof name.text, "%s", LG_HEX_SHORT(link->node_key));
	return name;
}

static void print_links_of(const struct lg_probe *probes, size_t count,
			   const struct lg_probe *probe, bool dialled)
{
	size_t printed = 0;

	FOR_EACH_LINK (link, probe) {
		struct lg_host_text name = name_of(probes, count, link);

		if (link->dialled != dialled)
			continue;
		if (printed++ == 0)
			cli_print("  %-10s", dialled ? "dials" : "dialled by");
		cli_print(" %s", name.text[0] != '\0' ? name.text : "(no key)");
	}
	cli_print("%s", printed > 0 ? "\n" : "");
}

/* For each node whom it dials and who dials it. */
static void print_links(const struct lg_probe *probes, size_t count)
{
	for (const struct lg_probe *probe = probes; probe < probes + count; probe++) {
		if (probe->standing == LG_STANDING_UNREACHABLE)
			continue;
		cli_print("\n%s, release %s\n", lg_host_text(&probe->host).text,
			  probe->details.release[0] != '\0' ? probe->details.release : "not told");
		print_links_of(probes, count, probe, true);
		print_links_of(probes, count, probe, false);
	}
}

/* Names, releases and states hold no character that is special to Graphviz. */
static void print_dot_node(const struct lg_probe *probe)
{
	cli_print("  \"%s\" [label=\"\\N", lg_host_text(&probe->host).text);
	if (lg_is_node_key(&probe->node_key))
		cli_print("\\n%s %s", LG_HEX_SHORT(probe->node_key), probe->details.release);
	if (probe->has_status)
		cli_print("\\nheight %" PRId64, probe->status.height);
	if (probe->standing != LG_STANDING_AT_TIP)
		cli_print("\\n%s", standings[probe->standing].name);
	if (probe->standing == LG_STANDING_BEHIND)
		cli_print(" by %" PRId64, probe->behind);
	cli_print("%s\", style=filled, fillcolor=%s];\n",
		  probe->details.stuck_ms > 0 ? "\\nstuck" : "", standings[probe->standing].colour);
}

/* Both ends tell of a link, and a strict graph draws it once. What was not visited is dashed. */
static void print_dot(const struct lg_probe *probes, size_t count)
{
	cli_print("strict digraph ledger {\n  node [shape=box, style=dashed];\n");
	for (const struct lg_probe *probe = probes; probe < probes + count; probe++)
		print_dot_node(probe);
	for (const struct lg_probe *probe = probes; probe < probes + count; probe++) {
		struct lg_host_text own = lg_host_text(&probe->host);

		FOR_EACH_LINK (link, probe) {
			struct lg_host_text other = name_of(probes, count, link);

			if (other.text[0] != '\0')
				cli_print("  \"%s\" -> \"%s\";\n",
					  link->dialled ? own.text : other.text,
					  link->dialled ? other.text : own.text);
		}
	}
	cli_print("}\n");
}

/* Rounds */

static void print_round(const struct lg_probe *probes, size_t count, bool is_first)
{
	if (as_json) {
		for (size_t i = 0; i < count; i++)
			if (!crawls || probes[i].standing != LG_STANDING_UNREACHABLE)
				print_json(&probes[i]);
	} else if (as_dot) {
		print_dot(probes, count);
	} else if (count == 1 && !watch && !crawls) {
		print_facts(probes);
	} else {
		if (watch && isatty(STDOUT_FILENO))
			cli_print(CLEAR_SCREEN);
		else if (!is_first)
			cli_print("\n");
		print_table(probes, count);
		if (crawls)
			print_links(probes, count);
	}
	cli_flush();
}

static int probe_once(struct cli_words peers, bool is_first)
{
	uint32_t timeout_ms = cli_client_options(peers.items[0]).timeout_ms;
	const struct lg_hash *chain_id = cli_chain_id();
	static struct lg_probe probes[MAX_PEERS];
	int status = CLI_DONE;

	for (size_t i = 0; i < peers.count; i++) {
		struct lg_client_options typed = cli_client_options(peers.items[i]);

		probes[i] = (struct lg_probe){ .host = typed.host, .pin = typed.pin };
	}
	round_began_us = lg_clock_wall_us();

	struct lg_crawl crawl = { max_hops, .max_count = max_nodes };
	size_t count =
		lg_probe_all(probes, peers.count, chain_id, timeout_ms, crawls ? &crawl : NULL);

	print_round(probes, count, is_first);
	if (crawl.met_bound)
		cli_warn("some published peers were not visited, for --max-nodes or --max-hops");
	for (size_t i = 0; i < count; i++) {
		if (probes[i].standing == LG_STANDING_UNREACHABLE) {
			cli_say("%s: %s", lg_host_text(&probes[i].host).text,
				probes[i].survey.error.text);
			status = i < peers.count ? CLI_REFUSED : status;
		}
	}
	return status;
}

static int run(struct cli_words peers)
{
	cli_refuse_together("dot", "json");
	crawls |= as_dot || cli_typed("max-nodes") || cli_typed("max-hops");
	watch |= cli_typed("count") || cli_typed("interval-millis");
	for (uint64_t round = 1;; round++) {
		uint64_t next_ms = lg_clock_ms() + interval_ms;
		int status = probe_once(peers, round == 1);
		uint64_t now_ms = lg_clock_ms();

		if (!watch || round == rounds)
			return status;
		uv_sleep((unsigned)(LG_MAX(next_ms, now_ms) - now_ms));
	}
}

static const struct cli_command program = {
	.name = "ledger-probe",
	.summary =
		"Shows which protocols a peer offers, its round trip, node key, chain, height and tip.",
	.details = "With several peers it prints a table that shows who is behind or on a fork.",
	.example = "ledger-probe 127.0.0.1:53001\n"
		   "ledger-probe --watch 127.0.0.1:5300{1,2,3,4}",
	.operands = "PEER...",
	.min_operands = 1,
	.max_operands = MAX_PEERS,
	.groups = CLI_GROUPS(options, cli_timeout_options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
