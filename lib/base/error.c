#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Room for the longest path, and a cause. */
#define DRAFT_SIZE 5120

/* A text that is too long loses its middle, since the cause stands last. */
__attribute__((format(printf, 3, 0))) static void shorten(char *out, size_t size,
							  const char *format, va_list arguments)
{
	char draft[DRAFT_SIZE]; /* an argument may be the old text */
	size_t half = (size - sizeof "...") / 2;

	vsnprintf(draft, sizeof draft, format, arguments);
	size_t len = strlen(draft);

	if (len < size)
		memcpy(out, draft, len + 1);
	else
		snprintf(out, size, "%.*s...%s", (int)half, draft, draft + len - half);
}

void lg_error_set(struct lg_error *error, enum lg_err code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	shorten(error->text, sizeof error->text, format, arguments);
	va_end(arguments);
	error->code = code;
}

void lg_error_locate(struct lg_error *error, const char *format, ...)
{
	char place[sizeof error->text / 2];
	va_list arguments;

	va_start(arguments, format);
	shorten(place, sizeof place, format, arguments);
	va_end(arguments);
	lg_error_set(error, error->code, "%s: %s", place, error->text);
}
