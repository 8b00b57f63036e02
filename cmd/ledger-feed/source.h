/* A feed to read: a file of entry frames, or a directory. */
#pragma once

#include "commands.h"
#include "feed/verifier.h"

/* The path of the one operand or of --feed, or else "-". */
const char *source_path(struct cli_words operands);
bool source_is_directory(const char *path);

/* Runs all of it through a verifier on every core, filling in the cap of a directory. */
LG_MUST_USE bool source_verify(const char *path, struct lg_feed_verifier_options options,
			       struct lg_verifier_result *result, struct lg_error *error);

/* `context` is the store of a directory, and NULL for a file. */
typedef bool source_visitor(void *context, const struct lg_feed_item *item, struct lg_error *error);

/*
 * Visits the entries in order; of a directory, only those in `range`, with up to
 * `attachment_bytes` each. A file is verified if the cap is known; a directory has been.
 */
LG_MUST_USE bool source_visit(const char *path, struct feed_range range, size_t attachment_bytes,
			      source_visitor *visit, struct lg_error *error);

/* An entry as its reader sees it: opened, if it is private and --key is a recipient's. */
struct opened {
	bool is_private, is_readable;
	struct lg_feed_content content;
	struct lg_owned_payload owned;
};

/* Fails only for a box that is ours and broken. Free `owned` either way. */
LG_MUST_USE bool source_open_item(const struct lg_feed_item *item, struct opened *opened,
				  struct lg_error *error);
