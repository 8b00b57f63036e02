/* The stored sporks, as one file of ordinary frames in the data directory. */
#pragma once

#include "base/host.h"
#include "spork/rules.h"
#include "store/directory.h"

#define LG_SPORK_FILE "sporks.frames"
#define LG_SPORK_FILE_MAX (LG_SPORK_TYPES * (LG_SPORK_MAX_SIZE + 8))

/*
 * Verifies and restores the sporks among `frames`, the board's keys first. False if something was
 * left out, with the first cause; the rest is restored all the same.
 */
LG_MUST_USE bool lg_sporks_restore_all(struct lg_sporks *sporks, struct lg_span frames,
				       struct lg_error *error);

/*
 * A missing file holds nothing. If something is left out, the log says why and the file is first
 * copied aside. It fails if the disk does, and with LG_ECORRUPT above LG_SPORK_FILE_MAX.
 */
LG_MUST_USE bool lg_spork_file_load(const struct lg_directory *data, struct lg_sporks *sporks,
				    struct lg_log *log, struct lg_error *error);
/* Durably and atomically. */
LG_MUST_USE bool lg_spork_file_save(const struct lg_directory *data, const struct lg_sporks *sporks,
				    struct lg_error *error);
