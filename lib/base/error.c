#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lg_error_set(struct lg_error *error, enum lg_err code, const char *format, ...)
{
	char text[sizeof error->text]; /* an argument may be the old text */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	error->code = code;
	memcpy(error->text, text, strlen(text) + 1);
}

void lg_error_locate(struct lg_error *error, const char *format, ...)
{
	char place[sizeof error->text / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(place, sizeof place, format, arguments);
	va_end(arguments);
	lg_error_set(error, error->code, "%s: %s", place, error->text);
}
