#include "os/date.h"

#include <stdio.h>
#include <time.h>

struct lg_date lg_date(int64_t time, int decimals)
{
	int64_t per_second = decimals == 0 ? 1 : decimals == 3 ? 1000 : 1000000;
	time_t seconds = time / per_second - (time % per_second < 0);
	struct lg_date date;
	struct tm utc;
	size_t len = strftime(date.text, sizeof date.text, "%FT%T", gmtime_r(&seconds, &utc));

	/* A precision of 0 prints no digit for the value 0. */
	snprintf(date.text + len, sizeof date.text - len, "%s%.*dZ", decimals > 0 ? "." : "",
		 decimals, (int)((time % per_second + per_second) % per_second));
	return date;
}
