/* The options that several commands take, and the feed and signer that they name. */
#include <sodium.h>
#include <strings.h>

#include "commands.h"
#include "os/clock.h"
#include "os/disk.h"

const char *feed_directory;
struct feed_range feed_range = { 1, LG_FEED_MAX_SEQNO };
struct feed_writing feed_writing = { .audience.random = randombytes_buf, .alg = LG_BLAKE2B };

static struct lg_feed_cap cap;
static struct lg_feed_key author;

static bool parse_cap(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_typed_hex(text, option->value, sizeof cap, error);
}

static bool parse_author(const struct cli_option *option, const char *text, struct lg_error *error)
{
	return lg_feed_key_parse(text, option->value, error);
}

static bool parse_range(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_heights range;

	(void)option;
	if (!lg_typed_heights(text, &range, error) || range.last < 1 ||
	    (uint64_t)range.first > LG_FEED_MAX_SEQNO)
		return lg_fail(error, LG_ECONFIG,
			       "must be an entry's number, from 1, or FIRST:LAST in rising order");
	feed_range.first = LG_MAX((uint64_t)range.first, 1);
	feed_range.last = LG_MIN((uint64_t)range.last, LG_FEED_MAX_SEQNO);
	return true;
}

static bool parse_recipient(const struct cli_option *option, const char *text,
			    struct lg_error *error)
{
	struct lg_audience *audience = option->value;

	if (audience->count == LG_FEED_MAX_RECIPIENTS)
		return lg_fail(error, LG_ECONFIG, "more than %d recipients",
			       LG_FEED_MAX_RECIPIENTS);
	return lg_recipient_parse(text, &audience->recipients[audience->count++], error);
}

static bool parse_alg(const struct cli_option *option, const char *text, struct lg_error *error)
{
	(void)option;
	feed_writing.alg = strcasecmp(text, "sha256") == 0 ? LG_SHA256 : LG_BLAKE2B;
	return feed_writing.alg == LG_SHA256 || strcasecmp(text, "blake2b") == 0 ||
	       lg_fail(error, LG_ECONFIG, "must be blake2b or sha256");
}

static const struct cli_type cap_type = { "HEX", .parse = parse_cap };
static const struct cli_type author_type = { "KEY", .parse = parse_author };
static const struct cli_type range_type = { "A:B", .parse = parse_range };
static const struct cli_type recipient_type = { "KEY", parse_recipient, .repeats = true };
static const struct cli_type alg_type = { "NAME", .parse = parse_alg };

const struct cli_option feed_common_options[] = {
	CLI_GENESIS_OPTION("the network that signatures are bound to", 0),
	{ "cap", &cap_type, &cap, .help = "32 bytes that name the network, in place of --genesis" },
	{ "feed", &cli_dir, &feed_directory, .help = "the directory that keeps the feed" },
	{ 0 },
};

const struct cli_option feed_author_options[] = {
	{ "author", &author_type, &author,
	  .help = "the feed's key, or the one that vouches for it" },
	{ 0 },
};

const struct cli_option feed_range_options[] = {
	{ "seqnos", &range_type, .help = "only these entries; either end may be left out" },
	{ 0 },
};

const struct cli_option feed_writing_options[] = {
	CLI_KEY_OPTION("your key file", CLI_REQUIRED),
	{ "recipient", &recipient_type, &feed_writing.audience,
	  .help = "encrypt, so that only these keys can read" },
	{ "hash", &alg_type, .help = "blake2b (the default) or sha256" },
	{ "ed448", &cli_flag, &feed_writing.ed448, .help = "sign a new feed with Ed448" },
	{ 0 },
};

const struct lg_feed_cap *feed_cap(void)
{
	cli_refuse_together("cap", "genesis");
	if (cli_given("cap"))
		return &cap;
	if (cli_chain_id() == NULL)
		return NULL;
	memcpy(&cap, cli_chain_id(), sizeof cap);
	return &cap;
}

const struct lg_feed_cap *feed_needed_cap(void)
{
	if (feed_cap() == NULL)
		cli_usage_error(
			"--genesis or --cap is needed, since signatures hold in one network only");
	return &cap;
}

const struct lg_feed_key *feed_author(void)
{
	return author.kind != 0 ? &author : NULL;
}

const struct lg_feed_key *feed_needed_author(void)
{
	if (feed_author() == NULL)
		cli_usage_error(
			"--author is needed: anyone can sign a feed, so say whose you expect");
	return &author;
}

void feed_signer_of(const struct lg_signer *file, enum lg_feed_key_kind kind,
		    struct lg_feed_signer *signer)
{
	struct lg_span parts[] = { lg_span_text("ledgerkit ed448"), LG_SPAN_OF(file->seed) };
	struct lg_hash derived = lg_hash_of_parts(parts, LG_COUNT(parts));

	sodium_mlock(signer, sizeof *signer);
	lg_feed_signer_init(signer, kind, kind == LG_ED448 ? derived.bytes : file->seed);
	sodium_memzero(&derived, sizeof derived);
}

struct lg_feed_store *feed_open(const char *path, bool writable)
{
	struct lg_feed_store_setup setup = { lg_os_disk(), randombytes_buf, path, writable,
					     .cap = feed_cap() };
	struct lg_error error;
	struct lg_feed_store *store = lg_feed_store_open(&setup, &error);

	if (store == NULL && error.code == LG_EMISSING && writable && setup.cap == NULL)
		cli_usage_error("%s holds no feed, and a new one needs --genesis or --cap", path);
	if (store == NULL)
		cli_exit(&error);
	return store;
}

struct lg_feed_store *feed_open_own(void)
{
	if (feed_directory == NULL)
		cli_usage_error("--feed is needed: the directory that keeps the feed");
	return feed_open(feed_directory, true);
}

uint64_t feed_timestamp(void)
{
	return (uint64_t)lg_clock_now().wall_ms;
}
