#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/shortage.h"

void (*lg_end_for_shortage)(void);

void lg_shortage(const char *what, const char *cause)
{
	const char *const words[] = { "ledgerkit: cannot get ", what, ": ", cause, "\n" };

	for (size_t i = 0; i < LG_COUNT(words); i++)
		fputs(words[i], stderr);
	if (lg_end_for_shortage != NULL)
		lg_end_for_shortage();
	abort();
}

static void *or_abort(void *memory)
{
	if (memory == NULL)
		lg_shortage("a buffer", "out of memory");
	return memory;
}

void *lg_alloc(size_t count, size_t size)
{
	return or_abort(calloc(LG_MAX(count, 1), LG_MAX(size, 1)));
}

void *lg_realloc(void *old, size_t count, size_t size)
{
	return or_abort(reallocarray(old, LG_MAX(count, 1), LG_MAX(size, 1)));
}

void *lg_memdup(const void *bytes, size_t size)
{
	void *copy = lg_realloc(NULL, size, 1);

	return size > 0 ? memcpy(copy, bytes, size) : copy;
}

char *lg_strdup(const char *text)
{
	return or_abort(strdup(text));
}

char *lg_format(const char *format, ...)
{
	char *text;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return or_abort(text);
}

void *lg_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (items != NULL && needed <= *capacity)
		return items;
	*capacity = LG_MAX(needed, LG_MAX(*capacity * 2, 8));
	return lg_realloc(items, *capacity, item_size);
}
