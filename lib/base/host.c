#include "base/host.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void lg_log(struct lg_log *log, enum lg_level level, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	if (log == NULL || level > log->max_level)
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

bool lg_fold_add(struct lg_fold *fold, const char *text, uint64_t now_ms)
{
	free(fold->last);
	fold->last = lg_strdup(text);
	fold->count++;
	fold->held++;
	return now_ms >= fold->quiet_until_ms;
}

uint64_t lg_fold_take(struct lg_fold *fold, uint64_t quiet_until_ms)
{
	uint64_t held = fold->held;

	fold->held = 0;
	fold->quiet_until_ms = quiet_until_ms;
	return held;
}

void lg_fold_free(struct lg_fold *fold)
{
	free(fold->last);
	*fold = (struct lg_fold){ 0 };
}
