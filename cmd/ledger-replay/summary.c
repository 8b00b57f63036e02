#include "summary.h"

#include "base/json.h"
#include "base/text.h"
#include "cli/cli.h"

static void put_validators(struct lg_json *json, const struct lg_validators *validators)
{
	lg_json_array(json, "validators");
	for (size_t i = 0; i < validators->count; i++)
		lg_json_hex(json, NULL, LG_SPAN_OF(validators->keys[i]));
	lg_json_array_end(json);
}

static struct lg_json begin_object(const struct lg_chain *chain, int64_t height)
{
	struct lg_json json = { .out = &cli_stdout()->buffer };

	lg_json_object(&json, NULL);
	lg_json_hex(&json, "chainId", LG_SPAN_OF(*lg_chain_id(chain)));
	lg_json_int(&json, "height", height);
	return json;
}

static void end_object(struct lg_json *json)
{
	lg_json_object_end(json);
	lg_json_newline(json);
	cli_commit();
}

void summary_print_json(const struct importer *importer, bool complete)
{
	const struct lg_tip *tip = lg_chain_tip(importer->chain);
	struct lg_json json = begin_object(importer->chain, tip->height);

	lg_json_hex(&json, "tipHash", LG_SPAN_OF(tip->hash));
	lg_json_hex(&json, "stateRoot", LG_SPAN_OF(tip->state_root));
	lg_json_int(&json, "time", tip->time);
	lg_json_int(&json, "round", tip->round);
	lg_json_string(&json, "supply", lg_amount_text(tip->supply).text);
	lg_json_string(&json, "unclaimed", lg_amount_text(tip->unclaimed).text);
	lg_json_string(&json, "unpaidFees", lg_amount_text(tip->fees).text);
	lg_json_uint(&json, "accounts", tip->account_count);
	put_validators(&json, tip->validators);
	lg_json_uint(&json, "blocks", importer->blocks);
	lg_json_uint(&json, "transactions", importer->transactions);
	lg_json_uint(&json, "repeats", importer->repeats);
	lg_json_bool(&json, "complete", complete);
	end_object(&json);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void summary_print_text(const struct importer *importer)
{
	const struct lg_tip *tip = lg_chain_tip(importer->chain);

	cli_print("verified    %" PRIu64 " block%s with %" PRIu64 " transaction%s",
		  importer->blocks, plural(importer->blocks), importer->transactions,
		  plural(importer->transactions));
	if (importer->repeats > 0)
		cli_print(", and passed over %" PRIu64 " repeat%s", importer->repeats,
			  plural(importer->repeats));
	cli_print("\nheight      %" PRId64 "\n", tip->height);
	cli_print("tip         %s\n", LG_HEX(tip->hash));
	cli_print("state root  %s\n", LG_HEX(tip->state_root));
	cli_print("supply      %s\n", lg_amount_text(tip->supply).text);
	cli_print("accounts    %zu\n", tip->account_count);
	cli_print("validators  %zu\n", tip->validators->count);
}

void summary_print_validators(const struct lg_chain *chain, int64_t height, bool as_json)
{
	const struct lg_validators *validators = lg_chain_validators_at(chain, height);

	if (as_json) {
		struct lg_json json = begin_object(chain, height);

		put_validators(&json, validators);
		end_object(&json);
		return;
	}
	for (size_t i = 0; i < validators->count; i++)
		cli_print("%s\n", LG_HEX(validators->keys[i]));
}
