/* A disk in memory that knows what was synced, and can lose, tear and refuse the rest. */
#pragma once

#include "base/disk.h"

struct lg_sim_disk;

/* The seed decides where writes tear. */
struct lg_sim_disk *lg_sim_disk_new(uint64_t seed);
/* Every file must be closed. Takes NULL too. */
void lg_sim_disk_free(struct lg_sim_disk *disk);
struct lg_disk *lg_sim_disk_table(struct lg_sim_disk *disk);

/* The calls that change the disk, as bits. */
enum lg_disk_call {
	LG_CALL_WRITE = 1, /* truncating too */
	LG_CALL_SYNC = 2,
	LG_CALL_NAME = 4, /* creating, renaming and removing */
	LG_CALL_SYNC_DIRECTORY = 8,
	LG_CALL_ANY = 15,
};

/*
 * Lets `skip` of those calls pass and fails the next with LG_EIO. A failed write leaves a part of
 * its bytes. After a failed sync the data can still be read, but as on Linux no later sync will
 * save it.
 */
void lg_sim_disk_fail(struct lg_sim_disk *disk, unsigned calls, uint64_t skip);
/* The process dies in that call instead: it and all later ones fail until a mend or power cut. */
void lg_sim_disk_die(struct lg_sim_disk *disk, unsigned calls, uint64_t skip);
bool lg_sim_disk_is_dead(const struct lg_sim_disk *disk);
/* Files may grow by this much more in all; then writes stop short with LG_ENOSPACE. */
void lg_sim_disk_limit(struct lg_sim_disk *disk, uint64_t free_bytes);
/* Calls off all of the above. */
void lg_sim_disk_mend(struct lg_sim_disk *disk);

/* What becomes of the data and names that were not synced. */
enum lg_power_cut {
	LG_CUT_LOSE,	/* all is lost */
	LG_CUT_TEAR,	/* changes last in order up to some point, which may lie inside a write */
	LG_CUT_SCATTER, /* any of the written sectors last, and the others read as before or as
			   zeros */
};

/* Files that are open fail from now on and hold no lock, but must still be closed. Also mends. */
void lg_sim_disk_power_cut(struct lg_sim_disk *disk, enum lg_power_cut cut);

/* What LG_CUT_LOSE would leave at `path`, until the next call. False if it would leave no file. */
bool lg_sim_disk_durable(const struct lg_sim_disk *disk, const char *path, struct lg_span *bytes);

/* How many of those calls were made. */
uint64_t lg_sim_disk_count(const struct lg_sim_disk *disk, unsigned calls);
