#include "forge.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/rng.h"
#include "base/text.h"
#include "conf/file.h"
#include "conf/genesis_file.h"
#include "index/checkpoint.h"
#include "oracle.h"
#include "os/disk.h"
#include "os/output.h"
#include "os/workers.h"
#include "process.h"
#include "store/ledger.h"
#include "support/certify.h"
#include "wire/packet.h"
#include "wire/signing.h"

#define GENESIS_TIME INT64_C(1700000000000)

const struct recipe full_blocks = { "full20k", .phases = { { 19, LG_BLOCK_MAX_TXS, true },
							   { 481, LG_BLOCK_MAX_TXS, false } } };
const struct recipe tiny_blocks = { "tiny", .phases = { { 20000, 1, false } } };

struct lg_signer forge_signer(uint64_t number)
{
	uint8_t seed[32] = "ledgerkit benchmark";
	struct lg_signer signer;

	lg_store_be(seed + 24, 8, number);
	lg_signer_from_seed(&signer, seed);
	return signer;
}

/* Those of the validators and the founding accounts. The first call must be on one thread. */
static const struct lg_signer *first_signers(void)
{
	static struct lg_signer signers[VALIDATORS + FOUNDING_ACCOUNTS];
	static size_t made;

	for (; made < LG_COUNT(signers); made++)
		signers[made] = forge_signer(made);
	return signers;
}

const struct lg_genesis *forge_genesis(void)
{
	static struct lg_genesis genesis = { GENESIS_TIME, LG_ROUND_MIN_MS,
					     .validator_count = VALIDATORS };

	for (size_t i = 0; i < VALIDATORS; i++)
		genesis.validators[i] = first_signers()[i].key;
	return &genesis;
}

const struct lg_policy *forge_policy(void)
{
	static struct lg_mint_grant grants[FOUNDING_ACCOUNTS];
	static struct lg_policy policy = { FEE, .maximum_supply = INT64_MAX, .grants = grants,
					   .grant_count = FOUNDING_ACCOUNTS };

	for (size_t i = 0; i < FOUNDING_ACCOUNTS; i++)
		grants[i] = (struct lg_mint_grant){ lg_account_address(
							    &first_signers()[VALIDATORS + i].key),
						    .amount = 1000000 * LG_COIN };
	return &policy;
}

struct lg_block forge_certify(struct lg_chain *chain, struct lg_span built)
{
	static struct lg_endorsement entries[VALIDATORS];
	struct lg_error error;
	struct lg_block block;

	must(lg_rule_holds(lg_block_decode(built, &block), &error), &error);
	certify(&block, chain, first_signers(), VALIDATORS, entries);
	return block;
}

struct lg_tx forge_payment(const struct lg_hash *chain_id, uint64_t index)
{
	const struct lg_signer *accounts = first_signers() + VALIDATORS;
	uint64_t to = lg_rng_below(&(struct lg_rng){ index }, FOUNDING_ACCOUNTS);
	struct lg_tx tx = { LG_TX_TRANSFER,
			    .transfer = { .recipient = lg_account_address(&accounts[to].key),
					  .amount = (int64_t)index + 1,
					  .fee = FEE,
					  .nonce = (int64_t)(index / FOUNDING_ACCOUNTS) } };

	lg_transfer_sign(&tx.transfer, chain_id, &accounts[index % FOUNDING_ACCOUNTS]);
	return tx;
}

static struct {
	struct lg_ledger *ledger;
	struct lg_chain *chain;
	struct lg_workers *workers;
	struct lg_output *frames;
	struct lg_rng rng;

	struct lg_signer *signers;
	int64_t *nonces;
	size_t count; /* of accounts */

	struct lg_tx txs[LG_BLOCK_MAX_TXS];
	size_t senders[LG_BLOCK_MAX_TXS];
	bool to_new_accounts;
} smith;

static void sign_transfer(void *context, size_t index)
{
	struct lg_transfer *transfer = &smith.txs[index].transfer;

	(void)context;
	if (smith.to_new_accounts) {
		smith.signers[smith.count + index] = forge_signer(smith.count + index);
		transfer->recipient = lg_account_address(&smith.signers[smith.count + index].key);
	}
	lg_transfer_sign(transfer, lg_chain_id(smith.chain), &smith.signers[smith.senders[index]]);
}

static void draw_transfers(const struct phase *phase)
{
	size_t all = smith.count - VALIDATORS;

	smith.to_new_accounts = phase->to_new_accounts;
	for (size_t i = 0; i < phase->transfers; i++) {
		size_t from =
			VALIDATORS +
			lg_rng_below(&smith.rng, smith.to_new_accounts ? FOUNDING_ACCOUNTS : all);
		const struct lg_key *to =
			&smith.signers[VALIDATORS + lg_rng_below(&smith.rng, all)].key;

		smith.senders[i] = from;
		smith.txs[i] =
			(struct lg_tx){ LG_TX_TRANSFER,
					.transfer = { .recipient = lg_account_address(to),
						      .amount =
							      smith.to_new_accounts ? LG_COIN : FEE,
						      .fee = FEE,
						      .nonce = smith.nonces[from]++ } };
	}
	lg_for_each(smith.workers, phase->transfers, sign_transfer, NULL);
	smith.count += smith.to_new_accounts ? phase->transfers : 0;
}

static void add_block(size_t transfers)
{
	struct lg_block_plan plan = { .clock = GENESIS_TIME + lg_chain_tip(smith.chain)->height,
				      .candidates = smith.txs,
				      .candidate_count = transfers };
	struct lg_buf built = { 0 }, certified = { 0 };
	struct lg_error error;
	enum lg_rule rule;

	if (!lg_chain_build(smith.chain, &plan, &built))
		give_up("no block was due");
	struct lg_block block = forge_certify(smith.chain, lg_buf_span(&built));

	if (block.tx_count < transfers)
		give_up("block %" PRId64 " left out transfers", block.header.height);
	must(lg_ledger_commit(smith.ledger, &block, &rule, &error) && lg_rule_holds(rule, &error),
	     &error);
	lg_put_block(&certified, &block);
	lg_batch_frame_add(&smith.frames->buffer, lg_batch_frame_begin(&smith.frames->buffer, 1),
			   lg_buf_span(&certified));
	must(lg_output_commit(smith.frames, &error), &error);
	lg_buf_free(&built);
	lg_buf_free(&certified);
}

static struct lg_span checkpoint(void)
{
	static struct lg_buf state;

	state.len = 0;
	lg_chain_checkpoint(smith.chain, &state);
	return lg_buf_span(&state);
}

static void open_smithy(const struct forged *forged)
{
	struct lg_ledger_options options = { lg_os_disk(), forged->data,
					     .chain = { forge_genesis(), forge_policy(),
							.workers = lg_workers_new(0) } };
	size_t most = VALIDATORS + FOUNDING_ACCOUNTS + (size_t)forged->height * LG_BLOCK_MAX_TXS;
	struct lg_error error;

	must((smith.ledger = lg_ledger_open(&options, &error)) != NULL, &error);
	must((smith.frames = lg_output_open(forged->frames, 0, &error)) != NULL, &error);
	must(lg_genesis_file_create(forged->genesis, forge_genesis(), &error), &error);
	lg_ledger_begin_group(smith.ledger);
	smith.chain = lg_ledger_chain(smith.ledger);
	smith.workers = options.chain.workers;
	smith.signers = lg_alloc(most, sizeof *smith.signers);
	smith.nonces = lg_alloc(most, sizeof *smith.nonces);
	smith.count = VALIDATORS + FOUNDING_ACCOUNTS;
	memcpy(smith.signers, first_signers(), smith.count * sizeof *smith.signers);
}

static void make(const struct recipe *recipe, const struct forged *forged, const char *seal_path)
{
	int64_t kept_height =
		forged->height - (int64_t)(recipe->checkpoint_blocks_back / settings.shrink);
	struct lg_error error;

	open_smithy(forged);
	const struct lg_tip *tip = lg_chain_tip(smith.chain);

	add_block(0);
	for (const struct phase *phase = recipe->phases; phase->blocks > 0; phase++) {
		for (uint64_t i = 0; i < phase->blocks / settings.shrink; i++) {
			draw_transfers(phase);
			add_block(phase->transfers);
			if (tip->height == kept_height)
				must(lg_file_create(forged->old_checkpoint, 0666, checkpoint(),
						    &error),
				     &error);
		}
	}
	struct lg_hash hashes[] = { tip->hash,
				    oracle_root(smith.chain, smith.signers, smith.count) };

	must(lg_output_close(smith.frames, &error) && lg_ledger_end_group(smith.ledger, &error) &&
		     lg_checkpoint_save(lg_ledger_directory(smith.ledger), tip->height,
					checkpoint(), &error) &&
		     lg_file_create(seal_path, 0666, LG_SPAN_OF(hashes), &error),
	     &error);
}

/* It is made in a process of its own, so that its memory does not count as the programs'. */
struct forged forge(const struct recipe *recipe)
{
	const char *dir = text("%s-%" PRIu64, recipe->name, settings.shrink),
		   *seal_path = text("%s/tip", dir);
	struct forged forged = { text("%s/genesis.json", dir),
				 text("%s/blocks.frames", dir),
				 text("%s/data", dir),
				 text("%s/checkpoint", dir),
				 1,
				 .chain_id = lg_genesis_chain_id(forge_genesis()) };
	int status = 0;

	for (const struct phase *phase = recipe->phases; phase->blocks > 0; phase++)
		forged.height += (int64_t)(phase->blocks / settings.shrink);
	if (access(seal_path, F_OK) != 0) {
		fprintf(stderr, "(making the chain %s)\n", dir);
		remove_tree(dir);
		pid_t pid = fork();

		if (pid == 0) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			make(recipe, &forged, seal_path);
			_exit(0);
		}
		if (waitpid(pid, &status, 0) != pid || status != 0)
			give_up("the chain %s could not be made", dir);
	}
	struct lg_reader seal = { .rest = map_file(seal_path) };

	lg_read_into(&seal, &forged.tip_hash, sizeof forged.tip_hash);
	lg_read_into(&seal, &forged.state_root, sizeof forged.state_root);
	return forged;
}

void check_replayed(const struct forged *chain, const char *path)
{
	const char *expected = text("\"tipHash\":\"%s\",\"stateRoot\":\"%s\"",
				    LG_HEX(chain->tip_hash), LG_HEX(chain->state_root));
	struct lg_span said = map_file(path);

	if (memmem(said.p, said.len, expected, strlen(expected)) == NULL)
		give_up("the replay of %s reached a wrong tip or root", chain->frames);
}
