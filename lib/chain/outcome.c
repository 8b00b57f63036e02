#include "chain/outcome.h"

#include "base/memory.h"
#include "chain/certificate.h"
#include "chain/leaves.h"

void lg_outcomes_discard(struct lg_outcomes *outcomes, struct lg_outcome *outcome)
{
	if (outcome == NULL)
		return;
	if (outcomes->shown == outcome)
		outcomes->shown = NULL;
	lg_delta_free(&outcome->delta);
	lg_edits_free(&outcome->leaves);
	lg_buf_free(&outcome->txs);
	lg_certificate_free(&outcome->certificate);
	free(outcome);
}

static void forget_all(struct lg_outcomes *outcomes)
{
	for (size_t i = 0; i < LG_OUTCOMES_KEPT; i++) {
		lg_outcomes_discard(outcomes, outcomes->kept[i]);
		outcomes->kept[i] = NULL;
	}
	lg_edits_free(&outcomes->undo);
}

void lg_outcomes_free(struct lg_outcomes *outcomes)
{
	forget_all(outcomes);
	lg_tree_free(&outcomes->tree);
}

static void show(struct lg_outcomes *outcomes, const struct lg_outcome *outcome)
{
	if (outcomes->shown == outcome)
		return;
	lg_tree_edit(&outcomes->tree, &outcomes->undo);
	lg_edits_free(&outcomes->undo);
	outcomes->undo = lg_rows_inverse(&outcomes->tree.levels[0], &outcome->leaves);
	lg_tree_edit(&outcomes->tree, &outcome->leaves);
	outcomes->shown = outcome;
}

struct lg_outcome *lg_outcomes_compute(struct lg_outcomes *outcomes, const struct lg_draft *draft,
				       struct lg_workers *workers)
{
	struct lg_outcome *outcome = LG_NEW(struct lg_outcome);

	outcome->delta = lg_draft_delta(draft);
	outcome->leaves = lg_leaves_edits(draft->state, &outcome->delta);
	show(outcomes, outcome);
	outcome->state_root = lg_tree_root(&outcomes->tree, workers);
	return outcome;
}

void lg_outcomes_keep(struct lg_outcomes *outcomes, struct lg_outcome *outcome,
		      const struct lg_block *block)
{
	struct lg_outcome **kept = outcomes->kept;

	outcome->block_hash = block->hash;
	lg_put_span(&outcome->txs, block->txs);
	lg_outcomes_discard(outcomes, kept[LG_OUTCOMES_KEPT - 1]);
	memmove(kept + 1, kept, (LG_OUTCOMES_KEPT - 1) * sizeof *kept);
	kept[0] = outcome;
}

struct lg_outcome *lg_outcomes_find(const struct lg_outcomes *outcomes,
				    const struct lg_block *block)
{
	for (size_t i = 0; i < LG_OUTCOMES_KEPT && outcomes->kept[i] != NULL; i++) {
		struct lg_outcome *outcome = outcomes->kept[i];

		if (lg_hash_equal(&outcome->block_hash, &block->hash) &&
		    lg_span_equal(lg_buf_span(&outcome->txs), block->txs))
			return outcome;
	}
	return NULL;
}

void lg_outcomes_settle(struct lg_outcomes *outcomes, const struct lg_outcome *outcome)
{
	show(outcomes, outcome);
	forget_all(outcomes);
}
