#include "importer.h"

#include "base/text.h"
#include "chain/txroot.h"

void importer_free(struct importer *importer)
{
	lg_backlog_free(&importer->backlog);
	lg_buf_free(&importer->storage);
}

static bool fits_trusted(const struct importer *importer, const struct lg_block *block,
			 struct lg_error *error)
{
	return importer->trusted.height == 0 ||
	       !lg_contradicts(&importer->trusted, block->header.height, &block->hash) ||
	       lg_fail(error, LG_EINVALID, "block %s is not the trusted one", LG_HEX(block->hash));
}

/* Zeros if it is too far back to be known. */
static bool find_hash(struct importer *importer, int64_t height, struct lg_hash *hash,
		      struct lg_error *error)
{
	struct lg_block block = { 0 };

	if (importer->ledger != NULL) {
		if (!lg_ledger_load(importer->ledger, height, &importer->storage, &block, error))
			return false;
	} else if (lg_chain_tip(importer->chain)->height - height < IMPORTER_RECENT_HASHES) {
		block.hash = importer->recent[height % IMPORTER_RECENT_HASHES];
	}
	*hash = block.hash;
	return true;
}

static bool take_repeat(struct importer *importer, const struct lg_block *block,
			struct lg_error *error)
{
	bool certified = lg_chain_is_certified(importer->chain, block);
	struct lg_hash taken;

	if (!find_hash(importer, block->header.height, &taken, error))
		return false;
	if (lg_hash_is_zero(&taken) ? !certified : !lg_hash_equal(&taken, &block->hash))
		return lg_fail(error, LG_EINVALID,
			       "%s: the chain has another block at this height%s",
			       lg_rule_name(LG_RULE_BLOCK_HEIGHT),
			       certified ? ", and a quorum signed both: this is a fork" : "");
	if (!lg_block_tx_root_holds(block))
		return lg_rule_holds(LG_RULE_BLOCK_TX_ROOT, error);
	if (!certified)
		return lg_rule_holds(LG_RULE_CERT_SIGNATURE, error);
	importer->repeats++;
	return true;
}

static bool take_next(struct importer *importer, const struct lg_block *block,
		      struct lg_error *error)
{
	enum lg_rule rule = LG_VALID;

	if (!fits_trusted(importer, block, error))
		return false;
	if (importer->ledger == NULL)
		rule = lg_chain_commit(importer->chain, block);
	else if (!lg_ledger_commit(importer->ledger, block, &rule, error))
		return false;
	if (!lg_rule_holds(rule, error)) {
		if (rule == LG_RULE_BLOCK_HEIGHT)
			lg_error_set(error, LG_EINVALID, "%s; block %" PRId64 " must come first",
				     error->text, lg_chain_tip(importer->chain)->height + 1);
		if (rule == LG_RULE_BLOCK_PARENT && block->header.height == 1)
			lg_error_set(error, LG_EINVALID, "%s; is the genesis that of this chain?",
				     error->text);
		return false;
	}
	importer->recent[block->header.height % IMPORTER_RECENT_HASHES] = block->hash;
	importer->blocks++;
	importer->transactions += block->tx_count;
	return true;
}

static bool is_repeat(const struct importer *importer, const struct lg_block *block)
{
	return block->header.height >= 1 &&
	       block->header.height <= lg_chain_tip(importer->chain)->height;
}

static bool take(void *context, const struct lg_block *block, uint64_t offset,
		 struct lg_error *error)
{
	struct importer *importer = context;

	if ((is_repeat(importer, block) ? take_repeat : take_next)(importer, block, error))
		return true;
	if (error->code == LG_EINVALID)
		lg_error_locate(error, "%s: byte %" PRIu64 ": height %" PRId64,
				importer->input_name, offset, block->header.height);
	return false;
}

bool importer_begin(struct importer *importer, struct lg_error *error)
{
	int64_t height = importer->trusted.height;
	struct lg_block block;

	importer->backlog = (struct lg_backlog){ lg_chain_verifier(importer->chain), take,
						 .context = importer };
	if (height == 0 || height > lg_chain_tip(importer->chain)->height)
		return true;
	return (lg_ledger_load(importer->ledger, height, &importer->storage, &block, error) &&
		fits_trusted(importer, &block, error)) ||
	       lg_fail_in(error, "%s: height %" PRId64, lg_ledger_directory(importer->ledger)->path,
			  height);
}

bool importer_drain(struct importer *importer, struct lg_error *error)
{
	return lg_backlog_drain(&importer->backlog, error);
}

bool importer_add(struct importer *importer, const struct lg_input *input,
		  const struct lg_block *block, struct lg_error *error)
{
	importer->input_name = lg_input_name(input);
	/* A repeat stays out of the backlog, which would check its transactions' signatures. */
	if (is_repeat(importer, block))
		return importer_drain(importer, error) &&
		       take(importer, block, lg_input_offset(input), error);
	return lg_backlog_add(&importer->backlog, block, lg_input_offset(input), error);
}
