/*
 * The rules on blocks. A block is checked against the tip, run on a draft of the state (state.h)
 * by the rules on transactions (execute.h, policy.h), and held to its state root (tree.h). What it
 * leads to is kept, so that building, voting and committing execute a block only once.
 */
#include "chain/chain.h"

#include "base/memory.h"
#include "chain/checkpoint.h"
#include "chain/execute.h"
#include "chain/tree.h"
#include "chain/txroot.h"

#define EXECUTIONS_KEPT 4

/* What a block for the next height leads to. */
struct execution {
	struct lg_hash block_hash;
	struct lg_buf txs;
	struct lg_delta delta;
	struct lg_edits leaves;
	struct lg_hash state_root;
	uint64_t policy_version;	   /* of the policy that it passed, or 0 */
	struct lg_certificate certificate; /* a copy of the last one that passed, or empty */
};

struct lg_chain {
	struct lg_genesis genesis;
	struct lg_verifier verifier;
	struct lg_local_rules rules;
	uint64_t policy_version;
	struct lg_refusal refusal; /* it stands while its height is above the tip's */
	struct lg_state state;
	struct lg_tree *tree;
	struct lg_tip tip;			 /* owns its certificate's entries */
	struct execution *kept[EXECUTIONS_KEPT]; /* the newest first, then NULLs */
	const struct execution *tried; /* the one that is on the tree, unless it has been freed */
};

/* Executions */

/* *copy is zeroed or an earlier copy, and gets entries of its own. */
static void copy_certificate(struct lg_certificate *copy, const struct lg_certificate *certificate)
{
	struct lg_certificate made = *certificate;

	made.entries = lg_memdup(made.entries, made.count * sizeof *made.entries);
	free((void *)copy->entries);
	*copy = made;
}

static void execution_free(struct lg_chain *chain, struct execution *execution)
{
	if (execution == NULL)
		return;
	if (chain->tried == execution)
		chain->tried = NULL;
	lg_delta_free(&execution->delta);
	lg_edits_free(&execution->leaves);
	lg_buf_free(&execution->txs);
	free((void *)execution->certificate.entries);
	free(execution);
}

static void forget_executions(struct lg_chain *chain)
{
	for (size_t i = 0; i < EXECUTIONS_KEPT; i++) {
		execution_free(chain, chain->kept[i]);
		chain->kept[i] = NULL;
	}
}

static void try_on_tree(struct lg_chain *chain, const struct execution *execution)
{
	if (chain->tried != execution)
		lg_tree_try(chain->tree, &execution->leaves);
	chain->tried = execution;
}

/* Finds the draft's root. The caller keeps the execution or frees it. */
static struct execution *finish_execution(struct lg_chain *chain, const struct lg_draft *draft)
{
	struct execution *execution = LG_NEW(struct execution);

	execution->delta = lg_draft_delta(draft);
	execution->leaves = lg_tree_edits(&chain->state, &execution->delta);
	try_on_tree(chain, execution);
	execution->state_root = lg_tree_root(chain->tree, chain->verifier.workers);
	return execution;
}

static void keep_execution(struct lg_chain *chain, struct execution *execution,
			   const struct lg_block *block)
{
	execution->block_hash = block->hash;
	lg_put_span(&execution->txs, block->txs);
	execution_free(chain, chain->kept[EXECUTIONS_KEPT - 1]);
	for (size_t i = EXECUTIONS_KEPT - 1; i > 0; i--)
		chain->kept[i] = chain->kept[i - 1];
	chain->kept[0] = execution;
}

/* That of a block with this header and these very transactions, or NULL. */
static struct execution *find_execution(const struct lg_chain *chain, const struct lg_block *block)
{
	for (size_t i = 0; i < EXECUTIONS_KEPT && chain->kept[i] != NULL; i++)
		if (lg_hash_equal(&chain->kept[i]->block_hash, &block->hash) &&
		    lg_span_equal(lg_buf_span(&chain->kept[i]->txs), block->txs))
			return chain->kept[i];
	return NULL;
}

/* The chain, and questions about it */

static void describe_state(struct lg_tip *tip, const struct lg_state *state)
{
	tip->height = state->totals.height;
	tip->round = state->totals.round;
	tip->supply = state->totals.supply;
	tip->unclaimed = state->totals.unclaimed;
	tip->fees = state->totals.fees;
	tip->validators = state->totals.validators;
	tip->account_count = state->tables[LG_ACCOUNTS].rows.count;
	tip->vote_count = state->tables[LG_VOTES].rows.count;
}

/* `block` has led to the state. */
static void set_tip(struct lg_chain *chain, const struct lg_block *block)
{
	chain->tip.hash = block->hash;
	chain->tip.time = block->header.time;
	chain->tip.state_root = block->header.state_root;
	copy_certificate(&chain->tip.certificate, &block->certificate);
	describe_state(&chain->tip, &chain->state);
}

struct lg_chain *lg_chain_new(const struct lg_chain_options *options, struct lg_error *error)
{
	if (!lg_snapshot_matches(options->snapshot, options->genesis, error))
		return NULL;

	struct lg_chain *chain = LG_NEW(struct lg_chain);

	chain->genesis = *options->genesis;
	chain->verifier = (struct lg_verifier){ lg_genesis_chain_id(&chain->genesis),
						options->cache, options->workers };
	lg_state_init(&chain->state, &chain->genesis, options->snapshot);
	lg_chain_set_policy(chain, options->policy);
	chain->tree = lg_tree_new(&chain->state, NULL);
	chain->tip = (struct lg_tip){ .hash = chain->verifier.chain_id,
				      .time = chain->genesis.time,
				      .state_root = lg_tree_root(chain->tree, NULL) };
	describe_state(&chain->tip, &chain->state);
	return chain;
}

void lg_chain_free(struct lg_chain *chain)
{
	if (chain == NULL)
		return;
	free((void *)chain->tip.certificate.entries);
	forget_executions(chain);
	lg_tree_free(chain->tree);
	lg_local_rules_free(&chain->rules);
	lg_state_free(&chain->state);
	free(chain);
}

const struct lg_genesis *lg_chain_genesis(const struct lg_chain *chain)
{
	return &chain->genesis;
}

const struct lg_hash *lg_chain_id(const struct lg_chain *chain)
{
	return &chain->verifier.chain_id;
}

const struct lg_verifier *lg_chain_verifier(const struct lg_chain *chain)
{
	return &chain->verifier;
}

void lg_chain_set_policy(struct lg_chain *chain, const struct lg_policy *policy)
{
	lg_chain_adopt_rules(chain, lg_chain_prepare_rules(chain, policy));
}

struct lg_local_rules lg_chain_prepare_rules(const struct lg_chain *chain,
					     const struct lg_policy *policy)
{
	return lg_local_rules_of(policy, chain->state.snapshot);
}

void lg_chain_adopt_rules(struct lg_chain *chain, struct lg_local_rules rules)
{
	lg_local_rules_free(&chain->rules);
	chain->rules = rules;
	lg_local_rules_prune(&chain->rules, &chain->state);
	chain->policy_version++;
	chain->refusal.height = 0;
}

const struct lg_policy *lg_chain_policy(const struct lg_chain *chain)
{
	return &chain->rules.policy;
}

const struct lg_hash *lg_chain_policy_digest(const struct lg_chain *chain)
{
	return &chain->rules.digest;
}

const struct lg_refusal *lg_chain_refusal(const struct lg_chain *chain)
{
	return chain->refusal.height > chain->tip.height ? &chain->refusal : NULL;
}

uint64_t lg_chain_policy_version(const struct lg_chain *chain)
{
	return chain->policy_version;
}

const struct lg_tip *lg_chain_tip(const struct lg_chain *chain)
{
	return &chain->tip;
}

int64_t lg_chain_now(const struct lg_chain *chain, int64_t clock)
{
	return LG_MAX(clock, chain->tip.time);
}

struct lg_account lg_chain_account(const struct lg_chain *chain, const struct lg_address *address)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	return lg_draft_account(&draft, address);
}

struct lg_account_report lg_chain_report(const struct lg_chain *chain,
					 const struct lg_address *address)
{
	struct lg_draft draft = lg_draft_on(&chain->state);
	struct lg_account_report report = { .account = lg_draft_account(&draft, address),
					    .minted = lg_draft_minted(&draft, address) };

	if (address->type != LG_ADDRESS_LEGACY)
		return report;

	struct lg_address target = lg_draft_resolve(&draft, address);

	report.claimed = target.type == LG_ADDRESS_ACCOUNT;
	if (report.claimed)
		report.claimed_by = target.body;
	else if (__builtin_add_overflow(lg_snapshot_balance(chain->state.snapshot, address),
					report.account.balance, &report.claimable))
		report.claimable = INT64_MAX;
	return report;
}

const struct lg_validators *lg_chain_validators_at(const struct lg_chain *chain, int64_t height)
{
	if (height < 1 || height - 1 > chain->tip.height)
		return NULL;
	return lg_state_validators_at(&chain->state, height);
}

int64_t lg_chain_unseated_from(const struct lg_chain *chain, const struct lg_key *key)
{
	const struct lg_term *terms = chain->state.terms;
	int64_t height = INT64_MAX;

	for (size_t i = chain->state.term_count;
	     i > 0 && !lg_validators_has(terms[i - 1].validators, key); i--)
		height = terms[i - 1].from_height;
	return height;
}

bool lg_chain_is_certified(const struct lg_chain *chain, const struct lg_block *block)
{
	const struct lg_validators *validators =
		lg_chain_validators_at(chain, block->header.height);
	const struct lg_certificate *certificate = &block->certificate;
	bool seen[LG_MAX_VALIDATORS] = { false };

	if (validators == NULL || certificate->count < lg_validators_quorum(validators))
		return false;
	for (size_t i = 0; i < certificate->count; i++) {
		int index = lg_validators_index(validators, &certificate->entries[i].signer);

		if (index < 0 || seen[index])
			return false;
		seen[index] = true;
	}
	return lg_verify_certificate(&chain->verifier, certificate, block->header.height,
				     &block->hash);
}

bool lg_chain_shows_fork(const struct lg_chain *chain, const struct lg_block *rival)
{
	size_t present = 0;

	for (size_t i = 0; i < rival->certificate.count; i++)
		present += lg_validators_has(chain->tip.validators,
					     &rival->certificate.entries[i].signer);
	return present >= lg_validators_third(chain->tip.validators) &&
	       lg_chain_is_certified(chain, rival);
}

const struct lg_cast_vote *lg_chain_vote(const struct lg_chain *chain, size_t index)
{
	return lg_row(&chain->state.tables[LG_VOTES].rows, index);
}

bool lg_chain_has_signed(const struct lg_chain *chain, const struct lg_key *key)
{
	return lg_table_get(&chain->state.tables[LG_SIGNERS], key) != NULL;
}

/* The rules on a block, in the order in which they name a refusal */

static enum lg_rule check_header(const struct lg_chain *chain, const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	const struct lg_tip *tip = &chain->tip;

	if (header->height != tip->height + 1)
		return LG_RULE_BLOCK_HEIGHT;
	if (!lg_hash_equal(&header->parent, &tip->hash))
		return LG_RULE_BLOCK_PARENT;
	if (!lg_key_equal(&header->proposer,
			  lg_validators_proposer(tip->validators, header->height, header->view)))
		return LG_RULE_BLOCK_PROPOSER;
	if (header->time < tip->time)
		return LG_RULE_BLOCK_TIME;
	if (block->tx_count == 0 && !lg_state_owes_block(&chain->state, header->time))
		return LG_RULE_BLOCK_EMPTY;
	return lg_block_tx_root_holds(block) ? LG_VALID : LG_RULE_BLOCK_TX_ROOT;
}

static enum lg_rule check_signers(const struct lg_chain *chain, const struct lg_block *block)
{
	if (block->certificate.view < block->header.view)
		return LG_RULE_CERT_VIEW;
	return lg_certificate_check_signers(&block->certificate, chain->tip.validators);
}

static enum lg_rule check_signatures(const struct lg_chain *chain, const struct lg_block *block)
{
	return lg_verify_certificate(&chain->verifier, &block->certificate, block->header.height,
				     &block->hash)
		       ? LG_VALID
		       : LG_RULE_CERT_SIGNATURE;
}

static enum lg_rule check_last_signers(const struct lg_chain *chain,
				       const struct lg_certificate *last_commit)
{
	if (chain->tip.height == 0)
		return last_commit->view == 0 && last_commit->count == 0 ? LG_VALID
									 : LG_RULE_LAST_NOT_EMPTY;
	switch (lg_certificate_check_signers(last_commit, chain->state.totals.previous)) {
	case LG_VALID:
		return LG_VALID;
	case LG_RULE_CERT_QUORUM:
		return LG_RULE_LAST_QUORUM;
	case LG_RULE_CERT_SIGNER:
		return LG_RULE_LAST_SIGNER;
	default:
		return LG_RULE_LAST_ORDER;
	}
}

static enum lg_rule check_last_signatures(const struct lg_chain *chain,
					  const struct lg_certificate *last_commit)
{
	const struct lg_tip *tip = &chain->tip;

	if (lg_certificate_equal(last_commit, &tip->certificate) ||
	    lg_verify_certificate(&chain->verifier, last_commit, tip->height, &tip->hash))
		return LG_VALID;
	return LG_RULE_LAST_SIGNATURE;
}

static enum lg_rule check_last_commit(const struct lg_chain *chain,
				      const struct lg_certificate *last_commit)
{
	enum lg_rule rule = check_last_signers(chain, last_commit);

	return rule != LG_VALID ? rule : check_last_signatures(chain, last_commit);
}

static enum lg_rule check_policy(struct lg_chain *chain, const struct lg_block *block,
				 const struct lg_draft *draft, const struct lg_tx *tx)
{
	enum lg_rule rule = lg_local_rules_check(&chain->rules, draft, tx, block->header.time);

	if (rule != LG_VALID)
		chain->refusal =
			(struct lg_refusal){ chain->refusal.count + 1, block->header.height,
					     block->header.proposer, rule, lg_tx_id(tx) };
	return rule;
}

/* `rules` is NULL for a certified block. */
static enum lg_rule run_txs(struct lg_chain *chain, const struct lg_block *block,
			    const struct lg_local_rules *rules, struct lg_draft *draft)
{
	size_t well_signed = lg_verify_txs(&chain->verifier, block);
	struct lg_span txs = block->txs;
	struct lg_tx tx;

	for (size_t i = 0; i < block->tx_count; i++) {
		lg_tx_next(&txs, &tx);

		enum lg_rule rule = lg_tx_check(draft, &tx, LG_EXACT);

		if (rule == LG_VALID && i == well_signed)
			rule = lg_tx_signature_rule(&tx);
		if (rule == LG_VALID && rules != NULL)
			rule = check_policy(chain, block, draft, &tx);
		if (rule != LG_VALID)
			return rule;
		lg_tx_apply(draft, &tx);
	}
	return LG_VALID;
}

/* Sets *execution if the block passes. If it is set already, the root is known to be right. */
static enum lg_rule execute(struct lg_chain *chain, const struct lg_block *block,
			    const struct lg_local_rules *rules, struct execution **execution)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	lg_draft_open_block(&draft, block->header.time, &block->last_commit);

	enum lg_rule rule = run_txs(chain, block, rules, &draft);

	if (rule == LG_VALID && *execution == NULL) {
		struct execution *made = finish_execution(chain, &draft);

		if (lg_hash_equal(&made->state_root, &block->header.state_root)) {
			keep_execution(chain, made, block);
			*execution = made;
		} else {
			execution_free(chain, made);
			rule = LG_RULE_BLOCK_STATE_ROOT;
		}
	}
	lg_draft_free(&draft);
	return rule;
}

enum lg_rule lg_chain_check_proposed(struct lg_chain *chain, const struct lg_block *block,
				     int64_t clock)
{
	struct execution *execution = find_execution(chain, block);
	int64_t latest = LG_MIN(clock, INT64_MAX - LG_BLOCK_MAX_AHEAD_MS) + LG_BLOCK_MAX_AHEAD_MS;

	if (block->header.time > latest)
		return LG_RULE_BLOCK_FUTURE;
	if (execution != NULL && execution->policy_version == chain->policy_version)
		return LG_VALID;

	enum lg_rule rule = check_header(chain, block);

	if (rule == LG_VALID)
		rule = check_last_commit(chain, &block->last_commit);
	if (rule == LG_VALID)
		rule = execute(chain, block, &chain->rules, &execution);
	if (rule == LG_VALID)
		execution->policy_version = chain->policy_version;
	return rule;
}

static enum lg_rule check_unknown(struct lg_chain *chain, const struct lg_block *block,
				  struct execution **execution)
{
	enum lg_rule rule = check_header(chain, block);

	if (rule == LG_VALID)
		rule = check_signers(chain, block);
	if (rule == LG_VALID)
		rule = check_last_signers(chain, &block->last_commit);
	if (rule == LG_VALID)
		rule = check_signatures(chain, block);
	if (rule == LG_VALID)
		rule = check_last_signatures(chain, &block->last_commit);
	return rule != LG_VALID ? rule : execute(chain, block, NULL, execution);
}

/* The block passed before, and its hash covers all of it but the certificate. */
static enum lg_rule check_known(const struct lg_chain *chain, const struct lg_block *block,
				const struct execution *execution)
{
	enum lg_rule rule = check_signers(chain, block);

	if (rule != LG_VALID || lg_certificate_equal(&execution->certificate, &block->certificate))
		return rule;
	return check_signatures(chain, block);
}

enum lg_rule lg_chain_check_certified(struct lg_chain *chain, const struct lg_block *block)
{
	struct execution *execution = find_execution(chain, block);
	enum lg_rule rule = execution != NULL ? check_known(chain, block, execution)
					      : check_unknown(chain, block, &execution);

	if (rule == LG_VALID)
		copy_certificate(&execution->certificate, &block->certificate);
	return rule;
}

enum lg_rule lg_chain_commit(struct lg_chain *chain, const struct lg_block *block)
{
	enum lg_rule rule = lg_chain_check_certified(chain, block);

	if (rule != LG_VALID)
		return rule;

	const struct execution *execution = find_execution(chain, block);

	lg_state_adopt(&chain->state, &execution->delta);
	if (execution->delta.tables[LG_REFERENCES].rows.count > 0)
		lg_local_rules_prune(&chain->rules, &chain->state);
	try_on_tree(chain, execution);
	lg_tree_keep(chain->tree);
	forget_executions(chain);
	lg_state_note_signers(&chain->state, block);
	set_tip(chain, block);
	return LG_VALID;
}

/* What a pool asks: whether a transaction may wait, and blocks of those that do */

static enum lg_rule judge(const struct lg_chain *chain, const struct lg_tx *tx, int64_t clock,
			  bool passed_before)
{
	struct lg_draft draft = lg_draft_on(&chain->state);

	if (tx->kind == LG_TX_VOTE) {
		lg_draft_reach(&draft, lg_chain_now(chain, clock));
		if (tx->vote.round != draft.totals.round)
			return LG_RULE_VOTE_ROUND;
	}

	enum lg_rule rule = lg_tx_check(
		&draft, tx, LG_NONCE_MAY_LEAD | (passed_before ? LG_KEYS_ARE_KNOWN : 0));

	if (rule != LG_VALID)
		return rule;
	if (!passed_before && !lg_verify_tx(&chain->verifier, tx))
		return lg_tx_signature_rule(tx);
	return lg_local_rules_check(&chain->rules, &draft, tx, clock);
}

enum lg_rule lg_chain_judge(const struct lg_chain *chain, const struct lg_tx *tx, int64_t clock)
{
	return judge(chain, tx, clock, false);
}

enum lg_rule lg_chain_judge_again(const struct lg_chain *chain, const struct lg_tx *tx,
				  int64_t clock)
{
	return judge(chain, tx, clock, true);
}

static bool fits(const struct lg_chain *chain, const struct lg_draft *draft, const struct lg_tx *tx,
		 int64_t time)
{
	return lg_tx_check(draft, tx, LG_EXACT) == LG_VALID &&
	       lg_local_rules_check(&chain->rules, draft, tx, time) == LG_VALID;
}

static struct lg_tx granted_tx(const struct lg_chain *chain, size_t index)
{
	return (struct lg_tx){ .kind = LG_TX_MINT, .mint = chain->rules.mints[index].mint };
}

bool lg_chain_has_work(const struct lg_chain *chain, int64_t clock)
{
	struct lg_draft draft = lg_draft_on(&chain->state);
	int64_t now = lg_chain_now(chain, clock);

	for (size_t i = 0; i < chain->rules.mint_count; i++) {
		if (chain->rules.mints[i].due > now)
			continue;

		struct lg_tx tx = granted_tx(chain, i);

		if (fits(chain, &draft, &tx, now))
			return true;
	}
	return lg_state_owes_block(&chain->state, now);
}

/* Applies the mints and candidates that fit, and writes them to `txs`. Returns how many. */
static uint16_t fill(const struct lg_chain *chain, const struct lg_block_plan *plan, int64_t time,
		     struct lg_draft *draft, struct lg_buf *txs)
{
	size_t mints = chain->rules.mint_count;
	uint16_t count = 0;

	for (size_t i = 0; i < mints + plan->candidate_count && count < LG_BLOCK_MAX_TXS; i++) {
		struct lg_tx tx = i < mints ? granted_tx(chain, i) : plan->candidates[i - mints];

		if (!fits(chain, draft, &tx, time))
			continue;
		lg_tx_apply(draft, &tx);
		lg_put_tx(txs, &tx);
		count++;
	}
	return count;
}

/* Fills in the block's roots, writes it, and keeps its execution for the checks to come. */
static void seal(struct lg_chain *chain, const struct lg_draft *draft, struct lg_block *block,
		 struct lg_buf *out)
{
	struct execution *execution = finish_execution(chain, draft);

	block->header.state_root = execution->state_root;
	block->header.tx_root = lg_block_tx_root(block);
	block->header.last_commit_hash = lg_certificate_hash(&block->last_commit);
	lg_put_block(out, block);
	block->hash = lg_header_hash(&block->header);
	execution->policy_version = chain->policy_version;
	keep_execution(chain, execution, block);
}

static struct lg_block begin_block(const struct lg_chain *chain, const struct lg_block_plan *plan)
{
	const struct lg_tip *tip = &chain->tip;
	bool usable = plan->last_commit != NULL &&
		      check_last_commit(chain, plan->last_commit) == LG_VALID;

	return (struct lg_block){
		.header = { .height = tip->height + 1,
			    .view = plan->view,
			    .parent = tip->hash,
			    .time = lg_chain_now(chain, plan->clock),
			    .proposer = *lg_validators_proposer(tip->validators, tip->height + 1,
								plan->view) },
		.last_commit = usable ? *plan->last_commit : tip->certificate,
	};
}

bool lg_chain_build(struct lg_chain *chain, const struct lg_block_plan *plan, struct lg_buf *block)
{
	struct lg_block made = begin_block(chain, plan);
	struct lg_draft draft = lg_draft_on(&chain->state);
	int64_t time = made.header.time;
	struct lg_buf txs = { 0 };

	lg_draft_open_block(&draft, time, &made.last_commit);
	made.tx_count = fill(chain, plan, time, &draft, &txs);
	made.txs = lg_buf_span(&txs);

	bool due = made.tx_count > 0 || lg_state_owes_block(&chain->state, time);

	if (due)
		seal(chain, &draft, &made, block);
	lg_draft_free(&draft);
	lg_buf_free(&txs);
	return due;
}

/* Checkpoints */

size_t lg_chain_checkpoint_size(const struct lg_chain *chain)
{
	return lg_checkpoint_size(&chain->state);
}

void lg_chain_checkpoint(const struct lg_chain *chain, struct lg_buf *out)
{
	lg_checkpoint_put(out, &chain->state, lg_chain_id(chain), &chain->tip.hash);
}

static bool restore(struct lg_chain *chain, struct lg_span checkpoint, const struct lg_block *tip,
		    struct lg_error *error)
{
	if (!lg_checkpoint_read(checkpoint, &chain->state, lg_chain_id(chain), tip, error))
		return false;
	lg_tree_free(chain->tree);
	chain->tree = lg_tree_new(&chain->state, chain->verifier.workers);

	struct lg_hash root = lg_tree_root(chain->tree, chain->verifier.workers);

	if (!lg_hash_equal(&root, &tip->header.state_root))
		return lg_fail(error, LG_ECORRUPT, "the checkpoint is damaged");
	lg_state_count_votes(&chain->state);
	lg_local_rules_prune(&chain->rules, &chain->state);
	set_tip(chain, tip);
	return true;
}

struct lg_chain *lg_chain_restore(const struct lg_chain_options *options, struct lg_span checkpoint,
				  const struct lg_block *tip, struct lg_error *error)
{
	struct lg_chain *chain = lg_chain_new(options, error);

	if (chain == NULL || restore(chain, checkpoint, tip, error))
		return chain;
	lg_chain_free(chain);
	return NULL;
}
