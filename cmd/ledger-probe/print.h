/* Probes in words, on standard output. */
#pragma once

#include "client/probe.h"

void print_json(const struct lg_probe *probe);
/* Everything about one peer that answered, a line for each fact. */
void print_facts(const struct lg_probe *probe);
void print_table(const struct lg_probe *probes, size_t count);
