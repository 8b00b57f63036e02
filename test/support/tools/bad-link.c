/* A relay on loopback that loses, delays, reorders, repeats and limits datagrams. */
#include <errno.h>

#include "cli/cli.h"
#include "support/relay.h"

static uint16_t port, target;
static uint64_t loss, duplicates, delay_ms, jitter_ms, largest;

static const struct cli_option options[] = {
	{ "listen", &cli_port, &port, .help = "the port on 127.0.0.1, or 0 for a free one" },
	{ "target", &cli_port, &target, .flags = CLI_REQUIRED, .help = "the port to relay to" },
	{ "loss", &cli_u64, &loss, .max = 100, .help = "lose this percentage" },
	{ "duplicates", &cli_u64, &duplicates, .max = 100, .help = "repeat this percentage" },
	{ "delay-millis", &cli_u64, &delay_ms, .max = 60000, .help = "delay each way" },
	{ "jitter-millis", &cli_u64, &jitter_ms, .max = 60000, .help = "up to this much more" },
	{ "largest", &cli_u64, &largest, .max = 65535, .help = "drop longer datagrams" },
	{ 0 },
};

static int run(struct cli_words operands)
{
	const struct relay_faults faults = { (uint32_t)loss,	 (uint32_t)duplicates,
					     (uint32_t)delay_ms, (uint32_t)jitter_ms,
					     (uint32_t)largest,	 .seed = 1 };
	struct lg_endpoint local = { { [10] = 0xff, 0xff, 127, 0, 0, 1 }, port };
	struct lg_endpoint remote = local;
	(void)operands;

	remote.port = target;
	if (relay_start(uv_default_loop(), &local, &remote, &faults) == NULL)
		cli_usage_error("cannot listen: %s", strerror(errno));
	cli_say("ready: %s", lg_endpoint_text(&local).text);
	return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static const struct cli_command program = {
	.name = "bad-link",
	.summary = "Relays UDP between two ports of 127.0.0.1, badly, until a signal.",
	.example = "bad-link --target 53001 --loss 20 --delay-millis 100",
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
