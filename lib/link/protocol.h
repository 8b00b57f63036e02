/* The protocol names that a connection can settle on. */
#pragma once

#include "base/common.h"

/* In order of preference. */
enum lg_protocol {
	LG_PROTOCOL_LEDGERKIT,
	LG_PROTOCOL_LEDGER, /* upstream's */
	LG_PROTOCOL_HEDGEHOG,
	LG_PROTOCOL_GRIDSPORK,
	LG_PROTOCOLS,
};

/* Any tail of this list is a list to offer: from LG_PROTOCOL_LEDGER it is upstream's. */
extern const char *const lg_protocol_names[LG_PROTOCOLS];

/* LG_PROTOCOLS for any other name, under which a link carries no ledger. */
enum lg_protocol lg_protocol_named(const char *name);

static inline bool lg_protocol_has_ledger(enum lg_protocol protocol)
{
	return protocol == LG_PROTOCOL_LEDGERKIT || protocol == LG_PROTOCOL_LEDGER;
}
