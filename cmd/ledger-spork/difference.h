/* What a version would change, in lines for the person who is asked to sign it. */
#pragma once

#include "spork/rules.h"

/*
 * Hands `say` each line, escaped and without its end. It compares with the stored version, and
 * doubts a new mint that looks wrong, as in cli/brakes.h.
 */
void describe_difference(const struct lg_sporks *sporks, enum lg_spork_type type,
			 struct lg_span data, void (*say)(const char *line));

/* The stored data of the type, or else its empty value. It lasts until the next call. */
struct lg_span present_data(const struct lg_sporks *sporks, enum lg_spork_type type);
