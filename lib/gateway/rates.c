#include "gateway/rates.h"

#define BURST_SECONDS 4
/* A node relays to eight others, so it hears an item nine times at most. */
#define MAX_COPIES 9
/* With grants it is the bytes served that are limited, not the requests. */
#define GRANTED_REQUEST_RATE 2000
/* Half of the 16 places that a peer has for us in its queue. */
#define MAX_BURST 8

struct lg_rates lg_rates_default(void)
{
	return (struct lg_rates){
		.peer = { [LG_KIND_TRANSACTION] = { 200, 50 },
			  [LG_KIND_HEARTBEAT] = { 20, 2 },
			  [LG_KIND_CONSENSUS] = { 2000, 500 },
			  [LG_KIND_STATUS] = { 10, 1 },
			  [LG_KIND_BLOCK_REQUEST] = { 40, 10 },
			  [LG_KIND_PACKAGE] = { 200, 50 } },
		.shared = { [LG_KIND_TRANSACTION] = { 2000, 500 },
			    [LG_KIND_HEARTBEAT] = { 500, 20 },
			    [LG_KIND_CONSENSUS] = { 20000, 5000 },
			    [LG_KIND_STATUS] = { 200, 20 },
			    [LG_KIND_BLOCK_REQUEST] = { 200, 100 },
			    [LG_KIND_PACKAGE] = { 2000, 500 } },
		.overrun_charge = 100,
	};
}

static void grow(struct lg_rate *rate, uint64_t per_second)
{
	rate->per_second = LG_MAX(rate->per_second, per_second);
	rate->capacity = LG_MAX(rate->capacity, BURST_SECONDS * rate->per_second);
}

/* Each rate is twice what the network produces. */
static void grow_for(struct lg_rates *rates, enum lg_kind kind, uint64_t produced)
{
	grow(&rates->peer[kind], 2 * produced);
	grow(&rates->shared[kind], 2 * produced * MAX_COPIES);
}

static struct lg_rates sized(uint64_t founders, uint64_t tx_rate, uint64_t height_rate)
{
	struct lg_rates rates = lg_rates_default();
	uint64_t heartbeats = founders / 5;

	grow_for(&rates, LG_KIND_TRANSACTION, tx_rate);
	grow_for(&rates, LG_KIND_CONSENSUS, height_rate * (2 * founders + 2));
	rates.peer[LG_KIND_HEARTBEAT] = (struct lg_rate){ 2 * founders, LG_MAX(2, heartbeats) };
	grow(&rates.shared[LG_KIND_HEARTBEAT], heartbeats * MAX_COPIES);
	grow(&rates.shared[LG_KIND_STATUS], 2 * (founders - 1));
	rates.overrun_charge = 25;
	return rates;
}

struct lg_rates lg_rates_for_network(uint32_t founders)
{
	return sized(founders, LG_UPSTREAM_TX_RATE, LG_UPSTREAM_HEIGHT_RATE);
}

struct lg_rates lg_rates_for_grants(uint32_t founders, uint64_t tx_rate, uint64_t height_rate)
{
	struct lg_rates rates = sized(founders, tx_rate, height_rate);

	grow_for(&rates, LG_KIND_BLOCK_REQUEST, GRANTED_REQUEST_RATE / 2);
	grow_for(&rates, LG_KIND_PACKAGE, LG_UPSTREAM_TX_RATE);
	return rates;
}

struct lg_rate lg_pacing_rate(struct lg_rate theirs)
{
	/* The part of their capacity that we leave unused absorbs what the network bunches up. */
	return (struct lg_rate){ .capacity = LG_MIN(theirs.capacity / 2, MAX_BURST),
				 .per_second = theirs.per_second - theirs.per_second / 5 };
}
