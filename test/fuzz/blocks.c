/* A block has one encoding, and the rules judge any block on any state of a vector chain. */
#include "chain/chain.h"
#include "chain/txroot.h"
#include "conf/genesis_file.h"
#include "fuzz/fuzz.h"
#include "os/disk.h"
#include "os/input.h"
#include "wire/packet.h"

#define CHAIN "test/data/ledger/chain-full/"
#define HEIGHTS 64

static struct lg_chain *chains[HEIGHTS]; /* each at the height of its index */

static void make_chains(void)
{
	static struct lg_genesis genesis;
	struct lg_error error;
	struct lg_chain_options options = {
		&genesis,
		.snapshot = lg_snapshot_load(lg_os_disk(), CHAIN "snapshot.bin", &error),
		.cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES),
	};
	struct lg_input *log = lg_input_open(CHAIN "blocks.log", &error);
	struct lg_input_item item;
	struct lg_packet packet;

	must(log != NULL && lg_genesis_file_read(CHAIN "genesis.json", &genesis, &error));
	for (size_t i = 0; i < HEIGHTS; i++)
		chains[i] = lg_chain_new(&options, &error);
	for (size_t height = 1; height < HEIGHTS; height++) {
		must(lg_input_next(log, &item, &error) == LG_INPUT_ITEM &&
		     lg_packet_decode(&item.frame, &packet) == LG_VALID);
		for (size_t i = height; i < HEIGHTS; i++)
			must(lg_chain_commit(chains[i], packet.batch.blocks) == LG_VALID);
	}
	lg_input_free(log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_span bytes = { data, size };
	struct lg_buf again = { 0 };
	struct lg_block block;

	if (chains[0] == NULL)
		make_chains();
	if (lg_block_decode(bytes, &block) != LG_VALID)
		return 0;
	lg_put_block(&again, &block);
	must(lg_span_equal(lg_buf_span(&again), bytes));

	/* With the right root, changed transactions reach the rules that come after it. */
	struct lg_chain *chain = chains[((uint64_t)block.header.height - 1) % HEIGHTS];
	struct lg_hash root = lg_chain_tip(chain)->state_root;

	block.header.tx_root = lg_block_tx_root(&block);
	again.len = 0;
	lg_put_block(&again, &block);
	must(lg_block_decode(lg_buf_span(&again), &block) == LG_VALID);
	must(lg_rule_name(lg_chain_check_proposed(chain, &block, block.header.time)) != NULL);
	must(lg_rule_name(lg_chain_check_certified(chain, &block)) != NULL);
	must(lg_hash_equal(&root, &lg_chain_tip(chain)->state_root));
	lg_buf_free(&again);
	return 0;
}
