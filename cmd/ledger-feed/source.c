/* Reads the entries of a file or of a directory in the same way, and opens private ones. */
#include <poll.h>
#include <sodium.h>
#include <sys/stat.h>

#include "commands.h"
#include "feed/server.h"
#include "os/workers.h"

const char *source_path(struct cli_words operands)
{
	if (feed_directory != NULL && operands.count > 0)
		cli_usage_error("give either --feed or \"%s\"", operands.items[0]);
	return feed_directory != NULL ? feed_directory : cli_input_paths(operands).items[0];
}

bool source_is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool add_file(struct lg_feed_verifier *verifier, const char *path, struct lg_error *error)
{
	cli_refuse_secret_input(path);

	struct lg_input *input = cli_open_input(path);
	enum lg_input_result result;
	struct lg_input_item item;
	struct lg_error bad_frame;
	bool sound = true;

	while (sound && (result = lg_input_try(input, &item, &bad_frame)) <= LG_INPUT_AGAIN) {
		if (result == LG_INPUT_ITEM) {
			sound = lg_feed_verifier_add(verifier, &item.frame, item.offset, error);
			cli_progress("bytes", item.offset, lg_input_size(input));
		} else if ((sound = lg_feed_verifier_flush(verifier, error))) {
			cli_flush();
			poll(&(struct pollfd){ lg_input_fd(input), POLLIN, 0 }, 1, -1);
		}
	}
	sound = (sound && lg_feed_verifier_finish(verifier, error)) ||
		lg_fail_in(error, "%s", lg_input_name(input));
	lg_input_free(input);
	if (sound && result == LG_INPUT_FAILED)
		*error = bad_frame;
	return sound && result == LG_INPUT_END;
}

static bool add_store(struct lg_feed_verifier *verifier, struct lg_feed_store *store,
		      struct lg_error *error)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(store);
	struct lg_feed_entry entry = { 0 };
	struct lg_buf bytes = { 0 };
	uint64_t offset = 0;
	bool sound = true, has_more = true;

	while (sound && has_more) {
		bytes.len = 0;
		has_more = lg_feed_store_next(store, entry.self.seqno + 1, &entry);
		if (has_more)
			lg_put_stored_entry(&bytes, store, 0, &entry, LG_FEED_MAX_INLINE);
		else if (feed->fork != 0)
			lg_put_fork_frame(&bytes, feed->proof);
		else
			break;
		struct lg_frame frame = lg_frame_of(lg_buf_span(&bytes));

		sound = lg_feed_verifier_add(verifier, &frame, offset, error);
		offset += bytes.len;
		cli_progress("entries", entry.self.seqno, feed->head.self.seqno);
	}
	lg_buf_free(&bytes);
	return sound && lg_feed_store_check(store, error) &&
	       lg_feed_verifier_finish(verifier, error);
}

bool source_verify(const char *path, struct lg_feed_verifier_options options,
		   struct lg_verifier_result *result, struct lg_error *error)
{
	struct lg_feed_store *store = source_is_directory(path) ? feed_open(path, false) : NULL;

	if (store != NULL)
		options.cap = lg_feed_store_summary(store)->cap;
	else if (options.signatures != LG_CHECK_NO_SIGNATURE)
		options.cap = *feed_needed_cap();
	options.workers = lg_workers_new(0);
	struct lg_feed_verifier *verifier = lg_feed_verifier_new(&options);
	bool sound = store == NULL
			     ? add_file(verifier, path, error)
			     : add_store(verifier, store, error) || lg_fail_in(error, "%s", path);

	*result = *lg_feed_verifier_result(verifier);
	lg_feed_verifier_free(verifier);
	lg_workers_free(options.workers);
	lg_feed_store_close(store);
	return sound;
}

bool source_visit_store(struct lg_feed_store *store, struct feed_range range,
			size_t attachment_bytes, source_visitor *visit, struct lg_error *error)
{
	struct lg_feed_item item = { .message.type = LG_FRAME_FEED_ENTRY };
	struct lg_feed_entry *entry = &item.message.entry;
	struct lg_owned_payload owned;
	bool sound = feed_author() == NULL || lg_feed_store_is_by(store, feed_author()) ||
		     lg_fail(error, LG_EINVALID,
			     "wrong author: it is not by that key, nor vouched for by it");

	for (uint64_t seqno = range.first;
	     sound && lg_feed_store_next(store, seqno, entry) && entry->self.seqno <= range.last;
	     seqno = entry->self.seqno + 1) {
		bool held = lg_feed_store_payload(store, entry, attachment_bytes, &owned,
						  &item.content);

		item.verdict = held ? LG_PAYLOAD_GOOD : LG_PAYLOAD_ABSENT;
		item.message.payload = owned.payload;
		sound = lg_feed_store_check(store, error) &&
			(visit(store, &item, error) ||
			 lg_fail_in(error, "entry %" PRIu64, entry->self.seqno));
		lg_owned_payload_free(&owned);
	}
	return sound && lg_feed_store_check(store, error);
}

bool source_visit(const char *path, struct feed_range range, size_t attachment_bytes,
		  source_visitor *visit, struct lg_error *error)
{
	struct lg_feed_verifier_options options = { .author = feed_author(), .deliver = visit };
	struct lg_verifier_result result;

	if (source_is_directory(path)) {
		struct lg_feed_store *store = feed_open(path, false);
		bool sound = source_visit_store(store, range, attachment_bytes, visit, error);

		lg_feed_store_close(store);
		return sound || lg_fail_in(error, "%s", path);
	}
	if (feed_cap() == NULL && feed_author() == NULL) {
		cli_warn("without --genesis or --cap, no signature is checked");
		options.signatures = LG_CHECK_NO_SIGNATURE;
	}
	return source_verify(path, options, &result, error);
}

static bool open_with(const struct lg_opener *opener, const struct lg_feed_message *message,
		      struct opened *opened, struct lg_error *error)
{
	struct lg_box_place place = { &message->entry.author, message->entry.self.seqno };
	struct lg_feed_content content;
	struct lg_owned_payload owned;

	if (!lg_private_open(&message->payload, opener, place, &owned, &content, error)) {
		lg_owned_payload_free(&owned);
		return false;
	}
	opened->owned = owned;
	opened->content = content;
	return true;
}

/* Nothing in a key file tells an Ed25519 seed from an X25519 secret, so it is tried as both. */
static bool open_box(const struct lg_feed_message *message, struct opened *opened,
		     struct lg_error *error)
{
	struct {
		struct lg_feed_signer signer;
		struct lg_opener opener;
	} secret;

	feed_signer_of(cli_signer(), LG_ED25519, &secret.signer);
	lg_opener_from_signer(&secret.opener, &secret.signer);
	opened->is_readable = open_with(&secret.opener, message, opened, error);
	if (!opened->is_readable && error->code == LG_ECONFIG) {
		lg_opener_from_secret(&secret.opener, cli_signer()->seed);
		opened->is_readable = open_with(&secret.opener, message, opened, error);
	}
	sodium_memzero(&secret, sizeof secret);
	return opened->is_readable || error->code == LG_ECONFIG;
}

bool source_open_item(const struct lg_feed_item *item, struct opened *opened,
		      struct lg_error *error)
{
	*opened = (struct opened){ 0 };
	if (item->verdict != LG_PAYLOAD_GOOD)
		return true;
	opened->content = item->content;
	opened->owned.payload = item->message.payload;
	opened->is_private = lg_feed_content_is(&item->content, LG_FEED_PRIVATE);
	opened->is_readable = !opened->is_private;
	return !opened->is_private || cli_signer() == NULL ||
	       open_box(&item->message, opened, error);
}
