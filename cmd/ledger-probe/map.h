/* The links that a crawl has found: as members of JSON, as lines, or as a graph. */
#pragma once

#include "base/text.h"
#include "client/probe.h"

void map_put_json(struct lg_json *json, const struct lg_probe *probe);
/* For each node whom it dials and who dials it. */
void map_print_links(const struct lg_probe *probes, size_t count);
/* `state_of` names a probe's standing. */
void map_print_dot(const struct lg_probe *probes, size_t count,
		   const char *(*state_of)(const struct lg_probe *probe));
