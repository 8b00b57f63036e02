/* Signs each ballot of a vector chain again for nil, which is what an equivocator would send. */
#include "base/memory.h"
#include "cli/cli.h"
#include "conf/file.h"
#include "conf/tree.h"
#include "wire/packet.h"
#include "wire/signing.h"

#define VALIDATORS 4

static struct lg_signer signers[VALIDATORS];
static struct lg_hash chain_id;

static bool sign_again(void *context, const struct lg_input_item *item, struct lg_error *error)
{
	struct lg_packet packet;
	struct lg_ballot *ballot = &packet.message.ballot;
	(void)context;

	if (!lg_rule_holds(lg_packet_decode(&item->frame, &packet), error))
		return false;
	ballot->block_hash = (struct lg_hash){ 0 };
	for (size_t i = 0; i < VALIDATORS; i++)
		if (lg_key_equal(&signers[i].key, &ballot->validator))
			lg_ballot_sign(ballot, &chain_id, &signers[i]);
	lg_put_message_frame(&cli_stdout()->buffer, &packet.message);
	cli_commit();
	return true;
}

static int run(struct cli_words operands)
{
	struct lg_error error;
	char *path = lg_format("%s/chain.json", operands.items[0]);
	json_t *chain = lg_json_file_read(path, LG_MIB, LG_TREE_SMALL, &error);

	if (chain == NULL || !lg_member_hex(chain, "chainId", &chain_id, sizeof chain_id, &error))
		cli_exit(&error);
	for (size_t i = 0; i < VALIDATORS; i++) {
		char *name = lg_format("%svalidator-%zu",
				       json_string_value(json_object_get(chain, "seedPrefix")), i);

		lg_signer_from_seed(&signers[i], lg_hash_of(lg_span_text(name)).bytes);
		free(name);
	}
	json_decref(chain);
	free(path);
	return cli_read_frames((struct cli_words){ 0 }, sign_again, NULL, &error)
		       ? CLI_DONE
		       : cli_fail(&error);
}

static const struct cli_command program = {
	.name = "sign-nil",
	.summary = "Signs the ballots on standard input again, for nil.",
	.example = "sign-nil test/data/ledger/chain-basic <ballots.frames",
	.operands = "CHAIN-DIRECTORY",
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
