/* A token bucket that refills by the millisecond, in thousandths of a token. */
#pragma once

#include "base/common.h"

/* Both are above 0 and below 2^40. */
struct lg_rate {
	uint64_t capacity;
	uint64_t per_second;
};

/* It counts the tokens that are missing, so that a zeroed bucket is full whatever its rate. */
struct lg_bucket {
	uint64_t missing_thousandths;
	uint64_t updated_ms;
};

/* How many whole tokens it holds. */
uint64_t lg_bucket_level(struct lg_bucket *bucket, struct lg_rate rate, uint64_t now_ms);
/* Takes `tokens` if it holds that many, and otherwise none. */
bool lg_bucket_take(struct lg_bucket *bucket, struct lg_rate rate, uint64_t tokens,
		    uint64_t now_ms);
void lg_bucket_return(struct lg_bucket *bucket, uint64_t tokens);
/* The time at which it will hold `tokens`, or `now_ms` if it does already. */
uint64_t lg_bucket_ready_ms(struct lg_bucket *bucket, struct lg_rate rate, uint64_t tokens,
			    uint64_t now_ms);
