/* ledger-signer: answers a node's requests on standard input, by the rule of its record. */
#include "cli/cli.h"
#include "consensus/sign_record.h"
#include "os/disk.h"

static const char *state_path;
static bool makes_record;

static const struct cli_option options[] = {
	CLI_GENESIS_OPTION("the one chain to sign for", CLI_REQUIRED),
	CLI_KEY_OPTION("the validator's key file", CLI_REQUIRED),
	{ "state", &cli_file, &state_path, .flags = CLI_REQUIRED,
	  .help = "the record of what the key has signed" },
	{ "init", &cli_flag, &makes_record, .help = "make that record, and exit" },
	{ 0 },
};

static bool answer(void *record, const struct lg_input_item *item, struct lg_error *error)
{
	if (item->first &&
	    !lg_sign_record_answer(record, &item->frame, &cli_stdout()->buffer, error))
		return false;
	cli_commit();
	return true;
}

static int serve(const struct lg_sign_record_setup *setup)
{
	struct lg_output *out = cli_stdout_for_frames();
	struct lg_error error;
	struct lg_sign_record *record = lg_sign_record_open(setup, &error);

	if (record == NULL) {
		if (error.code == LG_EMISSING)
			lg_error_set(
				&error, LG_EMISSING,
				"%s: there is no record; if this signer is new, --init makes one",
				setup->path);
		return cli_fail(&error);
	}
	lg_sign_record_greet(record, &out->buffer);
	cli_commit();

	bool served = cli_read_frames((struct cli_words){ 0 }, answer, record, &error);

	lg_sign_record_close(record);
	return served ? CLI_DONE : cli_fail(&error);
}

static int run(struct cli_words operands)
{
	struct lg_error error;

	(void)operands;
	if (!makes_record)
		cli_refuse_secret_input("-");

	struct lg_sign_record_setup setup = { lg_os_disk(), state_path, *cli_chain_id(),
					      cli_signer() };

	if (!makes_record)
		return serve(&setup);
	return lg_sign_record_create(&setup, &error) ? CLI_DONE : cli_fail(&error);
}

static const struct cli_command program = {
	.name = "ledger-signer",
	.summary = "Holds a validator's key away from its node, and never signs twice.",
	.example =
		"ledger-signer --genesis genesis.json --key validator.key --state record --init\n"
		"ledger-node --config node.json --signer \\\n"
		"    'ssh vault ledger-signer --genesis genesis.json --key validator.key --state record'",
	.groups = CLI_GROUPS(options),
	.run = run,
};

int main(int argc, char **argv)
{
	return cli_main(&program, argc, argv);
}
