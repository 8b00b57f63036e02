/* For lib/dump alone: the types of field that feed frames are made of. */
#pragma once

#include "dump/field.h"

extern const struct lg_field_type lg_cbor_field_array;	 /* the head of one of `size` items */
extern const struct lg_field_type lg_cbor_field_count;	 /* as lg_field_count */
extern const struct lg_field_type lg_cbor_field_number;	 /* digits in quotes from 2^53 on */
extern const struct lg_field_type lg_cbor_field_request; /* a number, as 8 bytes of hex */
extern const struct lg_field_type lg_cbor_field_bytes, lg_cbor_field_digest, lg_cbor_field_key;
/* Null, or else the one of `fields`, which has the same name. */
extern const struct lg_field_type lg_cbor_field_optional;
