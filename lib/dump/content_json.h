/* A feed's content as JSON. */
#pragma once

#include <jansson.h>

#include "base/text.h"
#include "feed/cbor.h"

/* Adds the object's members. Fails with LG_EINVALID if they nest too deep; free the map anyway. */
LG_MUST_USE bool lg_cbor_map_add_json(struct lg_cbor_map *map, json_t *object,
				      struct lg_error *error);

/* Shows a value that has been checked. Byte strings become hex. */
void lg_json_cbor(struct lg_json *json, const char *name, struct lg_span value);
