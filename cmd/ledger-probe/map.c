#include "map.h"

#include "cli/cli.h"
#include "wire/node_key.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot be put in parentheses */
#define FOR_EACH_LINK(link, probe)                                                                 \
	for (const struct lg_listed_link *link = (probe)->details.links;                           \
	     link < (probe)->details.links + (probe)->details.link_count; link++)
/* NOLINTEND(bugprone-macro-parentheses) */

void map_put_json(struct lg_json *json, const struct lg_probe *probe)
{
	lg_json_array(json, "links");
	FOR_EACH_LINK (link, probe) {
		lg_json_object(json, NULL);
		if (lg_is_node_key(&link->node_key))
			lg_json_hex(json, "nodeKey", LG_SPAN_OF(link->node_key));
		else
			lg_json_raw(json, "nodeKey", "null");
		if (link->address.port != 0)
			lg_json_string(json, "peer", lg_endpoint_text(&link->address).text);
		else
			lg_json_raw(json, "peer", "null");
		lg_json_string(json, "direction", link->dialled ? "out" : "in");
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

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

void map_print_links(const struct lg_probe *probes, size_t count)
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
static void print_dot_node(const struct lg_probe *probe, const char *state)
{
	static const char *const colours[] = {
		[LG_STANDING_UNREACHABLE] = "gray",   [LG_STANDING_NO_STATUS] = "gray",
		[LG_STANDING_OTHER_CHAIN] = "tomato", [LG_STANDING_FORK] = "tomato",
		[LG_STANDING_BEHIND] = "gold",	      [LG_STANDING_AT_TIP] = "white",
	};

	cli_print("  \"%s\" [label=\"\\N", lg_host_text(&probe->host).text);
	if (lg_is_node_key(&probe->node_key))
		cli_print("\\n%s %s", LG_HEX_SHORT(probe->node_key), probe->details.release);
	if (probe->has_status)
		cli_print("\\nheight %" PRId64, probe->status.height);
	if (probe->standing != LG_STANDING_AT_TIP)
		cli_print("\\n%s", state);
	if (probe->standing == LG_STANDING_BEHIND)
		cli_print(" by %" PRId64, probe->behind);
	cli_print("%s\", style=filled, fillcolor=%s];\n",
		  probe->details.stuck_ms > 0 ? "\\nstuck" : "", colours[probe->standing]);
}

/* Both ends tell of a link, and a strict graph draws it once. What was not visited is dashed. */
void map_print_dot(const struct lg_probe *probes, size_t count,
		   const char *(*state_of)(const struct lg_probe *probe))
{
	cli_print("strict digraph ledger {\n  node [shape=box, style=dashed];\n");
	for (const struct lg_probe *probe = probes; probe < probes + count; probe++)
		print_dot_node(probe, state_of(probe));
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
