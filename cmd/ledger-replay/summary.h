/* What an offline replay prints at its end. */
#pragma once

#include "importer.h"

/* `complete` is false if the replay was stopped by bad input or a signal. */
void summary_print_json(const struct importer *importer, bool complete);
void summary_print_text(const struct importer *importer);

/* One key a line, or one JSON object. `height` is from 1 to the tip's + 1. */
void summary_print_validators(const struct lg_chain *chain, int64_t height, bool as_json);
