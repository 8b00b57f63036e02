#include "folding.h"

#include <stdarg.h>

#include "cli/cli.h"
#include "os/clock.h"

#define QUIET_MS 60000

void folding_add(struct folding *folding, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(folding->last, sizeof folding->last, format, arguments);
	va_end(arguments);
	folding->count++;
	folding->unsaid++;
	if (lg_clock_ms() >= folding->quiet_until_ms)
		folding_flush(folding);
}

void folding_flush(struct folding *folding)
{
	if (folding->unsaid == 1)
		cli_say("%s", folding->last);
	else if (folding->unsaid > 1)
		cli_say("%s, after %" PRIu64 " more of that kind", folding->last,
			folding->unsaid - 1);
	folding->unsaid = 0;
	folding->quiet_until_ms = lg_clock_ms() + QUIET_MS;
}
