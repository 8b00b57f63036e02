#include "driver/refusals.h"

#include "base/text.h"

#define MAX_REMEMBERED 1024

struct lg_refusals lg_refusals_of(void)
{
	return (struct lg_refusals){ .logged =
					     LG_LRU(struct lg_hash, enum lg_rule, MAX_REMEMBERED) };
}

void lg_refusals_free(struct lg_refusals *refusals)
{
	lg_lru_free(&refusals->logged);
}

void lg_refusals_note(struct lg_refusals *refusals, const struct lg_chain *chain,
		      struct lg_log *log, uint64_t now_ms)
{
	const struct lg_refusal *refusal = lg_chain_refusal(chain);

	if (refusal == NULL || refusal->count == refusals->seen_count)
		return;
	refusals->seen_count = refusal->count;
	if (refusal->height != refusals->height)
		refusals->since_ms = now_ms;
	refusals->height = refusal->height;

	enum lg_rule *logged = lg_lru_put(&refusals->logged, &refusal->tx_id);

	if (*logged != refusal->rule)
		lg_log(log, LG_WARN,
		       "policy refuses the block of validator %s for height %" PRId64
		       ", for transaction %s: %s: %s",
		       LG_HEX_SHORT(refusal->proposer), refusal->height, LG_HEX(refusal->tx_id),
		       lg_rule_name(refusal->rule), lg_rule_meaning(refusal->rule));
	*logged = refusal->rule;
}
