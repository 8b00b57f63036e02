/* The record of a halt that must outlast a restart, until the operator clears it. */
#pragma once

#include "store/directory.h"

#define LG_HALT_FILE "halted"

/* Durably. `reason` is one line. */
LG_MUST_USE bool lg_halt_save(const struct lg_directory *directory, const char *reason,
			      struct lg_error *error);
/* Sets *reason to text that the caller frees, or to NULL if no halt is recorded. */
LG_MUST_USE bool lg_halt_load(const struct lg_directory *directory, char **reason,
			      struct lg_error *error);
LG_MUST_USE bool lg_halt_clear(const struct lg_directory *directory, struct lg_error *error);
