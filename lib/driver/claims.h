/* What peers say they hold, and how well each has served blocks. Every table is bounded. */
#pragma once

#include "base/lru.h"
#include "driver/peer_id.h"

#define LG_CLAIMS_MAX 256
#define LG_LONGEST_DOUBT_MS 600000

struct lg_claims {
	uint64_t status_ms;
	struct lg_lru heights, doubts, failures, deliveries;
};

void lg_claims_init(struct lg_claims *claims, uint64_t status_ms);
void lg_claims_free(struct lg_claims *claims);

/* Replaces the peer's claim, unless it is doubted. */
bool lg_claims_record(struct lg_claims *claims, const struct lg_peer_id *peer, int64_t height,
		      uint64_t now_ms);
void lg_claims_drop(struct lg_claims *claims, const struct lg_peer_id *peer);
/* -1 if there is none, or it has lapsed. */
int64_t lg_claims_height(const struct lg_claims *claims, const struct lg_peer_id *peer,
			 uint64_t now_ms);

/* Both drop the claim. Doubt for silence doubles with each in a row; a liar's is the longest. */
void lg_claims_doubt_silent(struct lg_claims *claims, const struct lg_peer_id *peer,
			    uint64_t now_ms);
void lg_claims_doubt_liar(struct lg_claims *claims, const struct lg_peer_id *peer, uint64_t now_ms);
uint64_t lg_claims_doubted_for_ms(const struct lg_claims *claims, const struct lg_peer_id *peer,
				  uint64_t now_ms);
uint32_t lg_claims_failures(const struct lg_claims *claims, const struct lg_peer_id *peer);

struct lg_delivery {
	uint64_t last_ms;  /* 0 if it has never delivered */
	uint32_t slowness; /* how often to halve what it is asked for */
};

void lg_claims_delivered(struct lg_claims *claims, const struct lg_peer_id *peer, bool slowly,
			 uint64_t now_ms);
struct lg_delivery lg_claims_delivery(const struct lg_claims *claims,
				      const struct lg_peer_id *peer);
