#include "base/bucket.h"

/* Tokens per second are also thousandths of a token per millisecond. */
static uint64_t refill_ms(uint64_t thousandths, struct lg_rate rate)
{
	return (thousandths + rate.per_second - 1) / rate.per_second;
}

static void refill(struct lg_bucket *bucket, struct lg_rate rate, uint64_t now_ms)
{
	if (now_ms > bucket->updated_ms) {
		uint64_t elapsed_ms = now_ms - bucket->updated_ms;

		if (elapsed_ms >= refill_ms(bucket->missing_thousandths, rate))
			bucket->missing_thousandths = 0;
		else
			bucket->missing_thousandths -= elapsed_ms * rate.per_second;
		bucket->updated_ms = now_ms;
	}
	bucket->missing_thousandths = LG_MIN(bucket->missing_thousandths, rate.capacity * 1000);
}

uint64_t lg_bucket_level(struct lg_bucket *bucket, struct lg_rate rate, uint64_t now_ms)
{
	refill(bucket, rate, now_ms);
	return (rate.capacity * 1000 - bucket->missing_thousandths) / 1000;
}

bool lg_bucket_take(struct lg_bucket *bucket, struct lg_rate rate, uint64_t tokens, uint64_t now_ms)
{
	if (lg_bucket_level(bucket, rate, now_ms) < tokens)
		return false;
	bucket->missing_thousandths += tokens * 1000;
	return true;
}

void lg_bucket_return(struct lg_bucket *bucket, uint64_t tokens)
{
	bucket->missing_thousandths -= LG_MIN(bucket->missing_thousandths, tokens * 1000);
}

uint64_t lg_bucket_ready_ms(struct lg_bucket *bucket, struct lg_rate rate, uint64_t tokens,
			    uint64_t now_ms)
{
	if (lg_bucket_level(bucket, rate, now_ms) >= tokens)
		return now_ms;
	uint64_t short_by = bucket->missing_thousandths + tokens * 1000 - rate.capacity * 1000;

	return bucket->updated_ms + refill_ms(short_by, rate);
}
