#include "show.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"

/* The first four lines are those of upstream's command, which scripts read. */
void show_text(const struct lg_genesis *genesis, bool in_full)
{
	struct lg_hash chain_id = lg_genesis_chain_id(genesis);

	cli_print("snapshotHash: %s\nsnapshotTotal: %" PRId64 "\nvalidators: %zu\nchainId: %s\n",
		  LG_HEX(genesis->snapshot_hash), genesis->snapshot_total, genesis->validator_count,
		  LG_HEX(chain_id));
	if (!in_full)
		return;
	cli_print("time: %" PRId64 "\nroundMillis: %" PRId64 "\n", genesis->time,
		  genesis->round_ms);
	for (size_t i = 0; i < genesis->validator_count; i++)
		cli_print("validator: %s\n", LG_HEX(genesis->validators[i]));
}

void show_json(const struct lg_genesis *genesis)
{
	struct lg_hash chain_id = lg_genesis_chain_id(genesis);
	struct lg_json json = { .out = &cli_stdout()->buffer };

	lg_json_object(&json, NULL);
	lg_json_hex(&json, "chainId", LG_SPAN_OF(chain_id));
	lg_json_int(&json, "time", genesis->time);
	lg_json_int(&json, "roundMillis", genesis->round_ms);
	lg_json_array(&json, "validators");
	for (size_t i = 0; i < genesis->validator_count; i++)
		lg_json_hex(&json, NULL, LG_SPAN_OF(genesis->validators[i]));
	lg_json_array_end(&json);
	lg_json_hex(&json, "snapshotHash", LG_SPAN_OF(genesis->snapshot_hash));
	lg_json_int(&json, "snapshotTotal", genesis->snapshot_total);
	lg_json_object_end(&json);
	lg_json_newline(&json);
	cli_commit();
}
