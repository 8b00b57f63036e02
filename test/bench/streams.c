/* The stream tools: their speed, and their memory. */
#include <stdlib.h>

#include "base/text.h"
#include "feed/message.h"
#include "feed/writer.h"
#include "forge.h"
#include "os/input.h"
#include "os/output.h"
#include "process.h"
#include "wire/packet.h"

#define DECODED_BATCHES 6
#define FEED_ENTRIES 200000

static double stream_peak_mb;

static double run_tool(const char *output, const char *const *argv)
{
	struct usage usage = run_to(output, argv);

	stream_peak_mb = LG_MAX(stream_peak_mb, usage.peak_mb);
	return usage.seconds;
}

/* Whatever frames they come in. `expected` may go on beyond them. */
static void check_blocks(const char *path, const char *expected, int64_t count)
{
	run_to("blocks", ARGS("ledger-decode", "--json", "--blocks", path));
	run_to("expected", ARGS("ledger-decode", "--json", "--blocks", "--heights",
				text(":%" PRId64, count), expected));
	run_to(NULL, ARGS("cmp", "blocks", "expected"));
}

static void fetch(const struct forged *chain)
{
	struct node server = start_node(0, chain->data, chain->genesis, NULL);
	struct samples ratios = { 0 };

	await_tip(&server, chain->height, &chain->tip_hash);
	for (uint64_t run = 0; run < settings.runs; run++) {
		double fetched = run_tool("fetched", ARGS("ledger-fetch", server.address));

		add_sample(&ratios, run_to(NULL, ARGS("sha512sum", "fetched")).seconds / fetched);
		check_blocks("fetched", chain->frames, chain->height);
	}
	stop_node(&server);
	report("ledger-fetch, unverified", "of sha512sum", ratios, AT_LEAST, 0.3);
	run_tool("merged", ARGS("ledger-arbiter", "fetched", "fetched"));
	check_blocks("merged", chain->frames, chain->height);
}

/* Full batches make the longest lines that a chain can. */
static void write_batches(const struct forged *chain, const char *path)
{
	struct lg_error error;
	struct lg_output *output = lg_output_open(path, 0, &error);
	struct lg_input *input = lg_input_open(chain->frames, &error);
	struct lg_input_item item;
	struct lg_packet packet;
	size_t begun = 0;

	must(output != NULL && input != NULL, &error);
	for (size_t i = 0; i < DECODED_BATCHES * LG_BATCH_MAX_BLOCKS &&
			   lg_input_next(input, &item, &error) == LG_INPUT_ITEM;
	     i++) {
		must(lg_rule_holds(lg_packet_decode(&item.frame, &packet), &error), &error);
		if (i % LG_BATCH_MAX_BLOCKS == 0) {
			must(lg_output_commit(output, &error), &error);
			begun = lg_batch_frame_begin(&output->buffer, 1);
		}
		lg_batch_frame_add(&output->buffer, begun, packet.batch.blocks[0].bytes);
	}
	must(lg_output_commit(output, &error) && lg_output_close(output, &error), &error);
	lg_input_free(input);
}

static void decode(const struct forged *chain)
{
	struct samples ratios = { 0 };

	write_batches(chain, "some");
	for (uint64_t run = 0; run < settings.runs; run++) {
		double decoded = run_tool("some.json", ARGS("ledger-decode", "--json", "some"));

		add_sample(&ratios,
			   run_to("again.json", ARGS("jq", "-c", ".", "some.json")).seconds /
				   decoded);
	}
	report("ledger-decode --json", "times jq", ratios, AT_LEAST, 3);
	run_tool(NULL, ARGS("ledger-decode", "--json", "fetched"));

	struct usage encoded = run_to("encoded", ARGS("ledger-encode", "some.json"));

	run_to(NULL, ARGS("cmp", "encoded", "some"));
	run_to("longest", ARGS("wc", "-L", "some.json"));
	report_one("memory: ledger-encode", "times its longest line",
		   encoded.peak_mb * 1e6 / strtod((const char *)map_file("longest").p, NULL),
		   AT_MOST, 4);
}

static void make_feed(struct lg_feed_writer *writer, uint64_t entries)
{
	struct lg_error error;
	struct lg_output *output = lg_output_open("feed", 0, &error);
	struct lg_owned_payload owned;
	struct lg_feed_entry entry;

	must(output != NULL, &error);
	for (uint64_t seqno = 1; seqno <= entries; seqno++) {
		struct lg_feed_draft draft = { lg_feed_content_begin("note", seqno),
					       .status = seqno == entries ? LG_FEED_END
									  : LG_FEED_ORDINARY };

		must(lg_feed_writer_compose(writer, &draft, &entry, &owned, &error), &error);
		lg_put_entry_frame(&output->buffer, 0, &entry, &owned.payload);
		must(lg_output_commit(output, &error), &error);
		lg_owned_payload_free(&owned);
	}
	must(lg_output_close(output, &error), &error);
}

/* It exits 0 only if the feed is whole, well signed and ended. */
static void verify_feed(void)
{
	struct lg_feed_signer signer;
	struct lg_feed_writer writer = { .signer = &signer, .alg = LG_BLAKE2B };
	uint64_t entries = FEED_ENTRIES / settings.shrink;
	struct samples ratios = { 0 };

	lg_feed_signer_init(&signer, LG_ED25519, forge_signer(0).seed);
	make_feed(&writer, entries);
	for (uint64_t run = 0; run < settings.runs; run++) {
		double v = measure_v();
		double seconds = run_tool(NULL, ARGS("ledger-feed", "verify", "--cap",
						     LG_HEX(writer.cap), "--author",
						     lg_feed_key_text(&signer.key).text, "feed"));

		add_sample(&ratios, (double)entries / seconds / v);
	}
	report("ledger-feed verify, every signature", "V", ratios, AT_LEAST, 0.75);
}

static void idle(const struct forged *chain)
{
	remove_tree("fresh");
	struct node node = start_node(0, "fresh", chain->genesis, NULL);

	pause_ms((unsigned)(5000 / settings.shrink));
	report_one("memory: idle node", "MB", stop_node(&node).peak_mb, AT_MOST, 9.4);
}

void bench_streams(void)
{
	struct forged chain = forge(&full_blocks);

	idle(&chain);
	fetch(&chain);
	decode(&chain);
	verify_feed();
	report_one("memory: fetch, decode, arbiter and feed, the most", "MB", stream_peak_mb,
		   AT_MOST, 64);
}
