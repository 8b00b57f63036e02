#include "ledger-node/feeds.h"

#include "cli/feed_key.h"
#include "ledger-node/options.h"

static struct lg_feeds_options options;
static bool keeps_journal;

static bool parse_mirror(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_feed_key key;

	(void)option;
	if (!cli_parse_feed_key(text, &key, error))
		return false;
	for (size_t i = 0; i < options.mirror_count; i++)
		if (lg_feed_key_equal(&options.mirrors[i], &key))
			return true;
	if (options.mirror_count == LG_MAX_MIRRORS)
		return lg_fail(error, LG_ECONFIG, "more than %d mirrors", LG_MAX_MIRRORS);
	options.mirrors[options.mirror_count++] = key;
	return true;
}

static const struct cli_type mirror_type = { "KEY", parse_mirror, .repeats = true };

const struct cli_option feed_options[] = {
	{ "journal", &cli_flag, &keeps_journal,
	  .help = "keep and serve a signed feed of blocks, evidence and halts" },
	{ "mirror", &mirror_type,
	  .help = "keep and serve that node's journal, or that key's feed" },
	{ 0 },
};

const struct lg_feeds_options *settings_feeds(void)
{
	if (!keeps_journal && options.mirror_count == 0)
		return NULL;
	if (settings.no_ledger)
		cli_usage_error("--journal and --mirror need a ledger");
	if (keeps_journal && cli_signer() == NULL)
		cli_usage_error(
			"--journal needs --key to vouch for it; the key need not be a validator's");
	options.voucher = keeps_journal ? cli_signer() : NULL;
	return &options;
}
