#include "link/protocol.h"

#include <string.h>

const char *const lg_protocol_names[LG_PROTOCOLS] = {
	"ledgerkit/1",
	"hedgehog-ledger/0.0.1",
	"hedgehog/0.0.4",
	"gridspork/0.0.4",
};

enum lg_protocol lg_protocol_named(const char *name)
{
	enum lg_protocol protocol = 0;

	while (protocol < LG_PROTOCOLS && strcmp(name, lg_protocol_names[protocol]) != 0)
		protocol++;
	return protocol;
}
