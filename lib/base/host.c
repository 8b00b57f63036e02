#include "base/host.h"

#include <stdarg.h>
#include <stdio.h>

void lg_log(struct lg_log *log, enum lg_level level, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	if (log == NULL || level > log->most_verbose)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	log->write(log, level, text);
}

const char *lg_level_name(enum lg_level level)
{
	static const char *const names[] = { "error", "warn", "info", "debug" };

	return names[level];
}
