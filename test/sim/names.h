/* For the simulated disk alone: which content each path names now, and would name after a cut. */
#pragma once

#include "base/containers.h"
#include "sim/content.h"

/* Zeroed, it is empty. */
struct lg_names {
	struct lg_list entries;
	struct lg_list unsynced; /* changes of name, in order */
};

void lg_names_free(struct lg_names *names);

/* NULL if the path names nothing. Borrowed. */
struct lg_content *lg_names_present(const struct lg_names *names, const char *path);
struct lg_content *lg_names_durable(const struct lg_names *names, const char *path);

/* One atomic change: `from` names nothing and `to` names `content`. Either path may be NULL. */
void lg_names_move(struct lg_names *names, const char *from, const char *to,
		   struct lg_content *content);
void lg_names_sync(struct lg_names *names, const char *directory);
/* Cuts the files' contents too. */
void lg_names_cut(struct lg_names *names, enum lg_power_cut cut, struct lg_rng *rng);

/* The size of all files together. */
uint64_t lg_names_bytes(const struct lg_names *names);
