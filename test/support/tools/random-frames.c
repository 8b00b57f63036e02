/* Well-formed frames made by chance: changed copies of those it reads, and bodies of any type. */
#include "base/bytes.h"
#include "base/memory.h"
#include "base/rng.h"
#include "cli/cli.h"
#include "dump/frame_text.h"

static struct lg_rng rng = { 1 };
static uint64_t wanted = 1000;
static struct lg_blob **models;
static size_t model_count, model_capacity;

static const struct cli_option options[] = {
	{ "seed", &cli_u64, &rng.state, .help = "one seed gives one output" },
	{ "count", &cli_u64, &wanted, .help = "how many frames to write" },
	{ 0 },
};

static bool keep(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	(void)context, (void)error;
	LG_GROW(models, model_capacity, model_count + 1);
	models[model_count++] = lg_blob_new(item->bytes);
	return true;
}

static void put_changed_model(struct lg_buf *frame)
{
	static const uint8_t edges[] = { 0, 1, 2, 4, '"', '\\', 0x1b, 0x7f, 0x80, 0xff };

	lg_put_span(frame, lg_blob_span(models[lg_rng_below(&rng, model_count)]));
	size_t len = frame->len - LG_FRAME_HEADER_SIZE;

	for (uint64_t changes = lg_rng_below(&rng, 8); changes > 0 && len > 0; changes--)
		frame->p[LG_FRAME_HEADER_SIZE + lg_rng_below(&rng, len)] =
			changes % 2 == 0 ? (uint8_t)lg_rng_next(&rng)
					 : edges[lg_rng_below(&rng, LG_COUNT(edges))];
}

static void put_random_body(struct lg_buf *frame)
{
	struct lg_frame_spec spec;

	do
		spec = lg_frame_spec((uint16_t)lg_rng_next(&rng));
	while (spec.min_size > spec.max_size ||
	       (spec.family == LG_FAMILY_UNKNOWN && lg_rng_below(&rng, 5000) > 0));
	size_t len =
		spec.min_size + lg_rng_below(&rng, LG_MIN(spec.max_size - spec.min_size, 64) + 1);
	size_t begun = lg_frame_begin(frame, spec.type);

	lg_rng_fill(&rng, lg_buf_extend(frame, len), len);
	lg_length_end(frame, begun);
}

static int run(struct cli_words paths)
{
	struct lg_buf bytes = { 0 };
	struct lg_packet packet;
	struct lg_error error;

	if (!cli_read_frames(paths, keep, NULL, &error))
		return cli_fail(&error);
	while (wanted > 0) {
		bytes.len = 0;
		if (model_count == 0 || lg_rng_below(&rng, 8) == 0)
			put_random_body(&bytes);
		else
			put_changed_model(&bytes);
		struct lg_frame frame = lg_frame_of(lg_buf_span(&bytes));

		if (lg_frame_check(&frame, &packet, &error)) {
			lg_put_span(&cli_stdout()->buffer, lg_buf_span(&bytes));
			cli_commit();
			wanted--;
		}
	}
	lg_buf_free(&bytes);
	return CLI_DONE;
}

static const struct cli_command program = {
	.name = "random-frames",
	.summary = "Writes well-formed frames made by chance, after the models that it reads.",
	.example = "random-frames --seed 7 traffic.frames",
	.operands = "[FILE...]",
	.max_operands = CLI_MANY,
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
