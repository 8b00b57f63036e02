/* The check of a genesis, and its encoding, whose hash is the chain id. */
#include "chain/genesis.h"

#include "base/text.h"

static bool check_validator(const struct lg_genesis *genesis, size_t index, struct lg_error *error)
{
	const struct lg_key *key = &genesis->validators[index];

	if (!lg_key_is_eligible(key))
		return lg_fail(error, LG_ECONFIG,
			       "validators: %s is not a usable Ed25519 public key; "
			       "give the one that ledger-keygen --show prints",
			       LG_HEX(*key));
	for (size_t earlier = 0; earlier < index; earlier++)
		if (lg_key_equal(&genesis->validators[earlier], key))
			return lg_fail(error, LG_ECONFIG,
				       "validators: %s is listed twice; list each key once",
				       LG_HEX(*key));
	return true;
}

bool lg_genesis_check(const struct lg_genesis *genesis, struct lg_error *error)
{
	if (genesis->time < 0)
		return lg_fail(error, LG_ECONFIG, "time: must be 0 or more");
	if (genesis->round_ms < LG_ROUND_MIN_MS)
		return lg_fail(error, LG_ECONFIG, "roundMillis: must be %d or more",
			       LG_ROUND_MIN_MS);
	if (genesis->snapshot_total < 0)
		return lg_fail(error, LG_ECONFIG, "snapshotTotal: must be 0 or more");
	if (genesis->validator_count < 1 || genesis->validator_count > LG_MAX_VALIDATORS)
		return lg_fail(error, LG_ECONFIG, "validators: there must be 1 to %d",
			       LG_MAX_VALIDATORS);
	for (size_t i = 0; i < genesis->validator_count; i++)
		if (!check_validator(genesis, i, error))
			return false;
	return true;
}

void lg_put_genesis(struct lg_buf *buf, const struct lg_genesis *genesis)
{
	lg_put_text(buf, "UGLEDGR4");
	lg_put_i64(buf, genesis->time);
	lg_put_i64(buf, genesis->round_ms);
	lg_put_u16(buf, (uint16_t)genesis->validator_count);
	lg_put(buf, genesis->validators, genesis->validator_count * sizeof *genesis->validators);
	lg_put_span(buf, LG_SPAN_OF(genesis->snapshot_hash));
	lg_put_i64(buf, genesis->snapshot_total);
}

struct lg_hash lg_genesis_chain_id(const struct lg_genesis *genesis)
{
	struct lg_buf encoding = { 0 };

	lg_put_genesis(&encoding, genesis);
	return lg_hash_take(&encoding);
}

int64_t lg_genesis_round(const struct lg_genesis *genesis, int64_t time)
{
	return (time - genesis->time) / genesis->round_ms;
}
