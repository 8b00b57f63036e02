/* For the simulated disk alone: one file's bytes as they read, and as they would outlast a cut. */
#pragma once

#include "base/rng.h"
#include "sim/disk.h"

struct lg_unsynced;

struct lg_content {
	struct lg_buf present, durable;
	struct lg_unsynced *unsynced; /* in order */
	size_t unsynced_count, unsynced_capacity;
	size_t owners;
	const struct lg_file *locked_by;
};

struct lg_content *lg_content_new(void);
/* Both take NULL too. */
struct lg_content *lg_content_share(struct lg_content *content);
void lg_content_release(struct lg_content *content);

void lg_content_write(struct lg_content *content, size_t offset, struct lg_span bytes);
void lg_content_resize(struct lg_content *content, size_t size);
void lg_content_sync(struct lg_content *content);
/* Keeps the unsynced changes of size, but the bytes will never reach the disk. */
void lg_content_fail_sync(struct lg_content *content);
void lg_content_cut(struct lg_content *content, enum lg_power_cut cut, struct lg_rng *rng);
