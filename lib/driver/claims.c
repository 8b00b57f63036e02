#include "driver/claims.h"

/* Statuses are never less than this apart, whatever interval is set. */
#define LEAST_STATUS_MS 1000
/* Four halvings bring a batch down to one block. */
#define MOST_SLOWNESS 4

struct claim {
	int64_t height;
	uint64_t lapses_ms;
};

void lg_claims_init(struct lg_claims *claims, uint64_t status_ms)
{
	*claims = (struct lg_claims){
		.status_ms = status_ms,
		.heights = LG_LRU(struct lg_peer_id, struct claim, LG_CLAIMS_MAX),
		.doubts = LG_LRU(struct lg_peer_id, uint64_t, LG_CLAIMS_MAX),
		.failures = LG_LRU(struct lg_peer_id, uint32_t, LG_CLAIMS_MAX),
		.deliveries = LG_LRU(struct lg_peer_id, struct lg_delivery, LG_CLAIMS_MAX),
	};
}

void lg_claims_free(struct lg_claims *claims)
{
	lg_lru_free(&claims->heights);
	lg_lru_free(&claims->doubts);
	lg_lru_free(&claims->failures);
	lg_lru_free(&claims->deliveries);
}

bool lg_claims_record(struct lg_claims *claims, const struct lg_peer_id *peer, int64_t height,
		      uint64_t now_ms)
{
	if (lg_claims_doubted_for_ms(claims, peer, now_ms) > 0)
		return false;
	*(struct claim *)lg_lru_put(&claims->heights, peer) =
		(struct claim){ height, now_ms + 2 * LG_MAX(claims->status_ms, LEAST_STATUS_MS) };
	return true;
}

void lg_claims_drop(struct lg_claims *claims, const struct lg_peer_id *peer)
{
	lg_lru_remove(&claims->heights, peer);
}

int64_t lg_claims_height(const struct lg_claims *claims, const struct lg_peer_id *peer,
			 uint64_t now_ms)
{
	const struct claim *claim = lg_lru_get(&claims->heights, peer);

	return claim != NULL && now_ms < claim->lapses_ms ? claim->height : -1;
}

static void doubt(struct lg_claims *claims, const struct lg_peer_id *peer, uint64_t until_ms)
{
	*(uint64_t *)lg_lru_put(&claims->doubts, peer) = until_ms;
	lg_claims_drop(claims, peer);
}

static void slow_down(struct lg_delivery *delivery)
{
	delivery->slowness = LG_MIN(delivery->slowness + 1, MOST_SLOWNESS);
}

void lg_claims_doubt_silent(struct lg_claims *claims, const struct lg_peer_id *peer,
			    uint64_t now_ms)
{
	uint32_t *failures = lg_lru_put(&claims->failures, peer);
	uint64_t doubt_ms = claims->status_ms << LG_MIN(*failures, 20);

	++*failures;
	doubt(claims, peer, now_ms + LG_MIN(doubt_ms, LG_LONGEST_DOUBT_MS));
	slow_down(lg_lru_put(&claims->deliveries, peer));
}

void lg_claims_doubt_liar(struct lg_claims *claims, const struct lg_peer_id *peer, uint64_t now_ms)
{
	doubt(claims, peer, now_ms + LG_LONGEST_DOUBT_MS);
}

uint64_t lg_claims_doubted_for_ms(const struct lg_claims *claims, const struct lg_peer_id *peer,
				  uint64_t now_ms)
{
	const uint64_t *until_ms = lg_lru_get(&claims->doubts, peer);

	return until_ms != NULL && now_ms < *until_ms ? *until_ms - now_ms : 0;
}

uint32_t lg_claims_failures(const struct lg_claims *claims, const struct lg_peer_id *peer)
{
	const uint32_t *failures = lg_lru_get(&claims->failures, peer);

	return failures != NULL ? *failures : 0;
}

void lg_claims_delivered(struct lg_claims *claims, const struct lg_peer_id *peer, bool slowly,
			 uint64_t now_ms)
{
	struct lg_delivery *delivery = lg_lru_put(&claims->deliveries, peer);

	lg_lru_remove(&claims->failures, peer);
	delivery->last_ms = now_ms + 1;
	if (slowly)
		slow_down(delivery);
	else if (delivery->slowness > 0)
		delivery->slowness--;
}

struct lg_delivery lg_claims_delivery(const struct lg_claims *claims, const struct lg_peer_id *peer)
{
	const struct lg_delivery *delivery = lg_lru_get(&claims->deliveries, peer);

	return delivery != NULL ? *delivery : (struct lg_delivery){ 0 };
}
