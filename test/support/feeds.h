/* Feeds for unit tests, on a simulated disk. A fault fails the running test. */
#pragma once

#include "feed/store.h"
#include "feed/writer.h"

/* The bytes 0 to 31. */
extern const struct lg_feed_cap test_cap;

/* The secret is that byte repeated. */
struct lg_feed_signer test_feed_signer(enum lg_feed_key_kind kind, uint8_t byte);
/* Seeded, so that tests repeat. */
void test_random(void *out, size_t len);

/* Its content, {"type": "note", "timestamp": timestamp}, lasts until the next call. */
struct lg_feed_entry test_note(struct lg_feed_writer *writer, uint64_t timestamp,
			       enum lg_feed_status status, struct lg_feed_payload *payload);
/* The same for an entry in which `older` vouches for the writer's feed. */
struct lg_feed_entry test_same_as(struct lg_feed_writer *writer, const struct lg_feed_signer *older,
				  struct lg_feed_link last, uint64_t timestamp,
				  struct lg_feed_payload *payload);

/* NULL on failure. Its index is flushed every few entries. */
struct lg_feed_store *test_feed_store(struct lg_disk *disk, const char *path);
/* Appends a note with one attachment, and keeps that attachment or not. */
void test_attach(struct lg_feed_store *store, const struct lg_feed_signer *signer,
		 struct lg_span attachment, bool is_held);
