/* A list of validators that a person trusts. */
#pragma once

#include "chain/validators.h"

/*
 * `list` is keys with commas between them, or the path of a file. The file holds keys between
 * white space or commas, with comments after "#"; or a JSON array of keys; or a JSON object with
 * such an array as "validators", as a genesis is. NULL with LG_ECONFIG or LG_EMISSING.
 */
struct lg_validators *lg_validator_list_read(const char *list, struct lg_error *error);
