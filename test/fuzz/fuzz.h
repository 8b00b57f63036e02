/* What the libFuzzer targets share. */
#pragma once

#include <stdlib.h>

#include "sim/disk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void must(bool holds)
{
	if (!holds)
		abort();
}

/* A disk whose directory "data" holds one file. */
static inline struct lg_sim_disk *disk_with(const char *path, struct lg_span content)
{
	struct lg_sim_disk *sim = lg_sim_disk_new(1);
	struct lg_disk *disk = lg_sim_disk_table(sim);
	struct lg_error error;

	must(disk->make_directory(disk, "data", &error));
	struct lg_file *file = disk->open(disk, path, LG_OPEN_EMPTY, &error);

	must(file != NULL && disk->write(file, 0, content, &error));
	disk->close(file);
	return sim;
}
