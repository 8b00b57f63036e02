/* Words about a signed transaction, and the options from which a claim or a vote is made. */
#include "cli/signing.h"

#include <sodium.h>

#include "base/text.h"
#include "cli/brakes.h"
#include "dump/objects.h"

struct cli_phrase cli_tx_words(const struct lg_tx *tx)
{
	struct lg_buf text = { 0 };

	lg_put_tx_words(&text, tx, LG_WORDING_FULL);
	struct cli_phrase words = cli_phrase("%s", lg_buf_text(&text));

	lg_buf_free(&text);
	return words;
}

void cli_say_signed(const struct lg_tx *tx, const struct lg_hash *chain_id)
{
	struct lg_hash id = lg_tx_id(tx);

	cli_say("signed %s", cli_tx_words(tx).text);
	cli_say("id %s", LG_HEX(id));
	cli_say("for chain %s", LG_HEX(*chain_id));
}

static struct lg_address legacy;
static struct lg_key claim_recipient;
static const char *base64;

static bool parse_legacy(const struct cli_option *option, const char *text, struct lg_error *error)
{
	struct lg_address *address = option->value;

	return lg_typed_address(text, address, error) &&
	       (address->type == LG_ADDRESS_LEGACY ||
		lg_fail(error, LG_EINVALID, "must be a legacy address, not an account"));
}

static const struct cli_type legacy_type = { "LEGACY", .parse = parse_legacy };

const struct cli_option cli_claim_options[] = {
	{ "address", &legacy_type, &legacy, .flags = CLI_REQUIRED,
	  .help = "the legacy address whose coins are claimed" },
	{ "to", &cli_account, &claim_recipient, .flags = CLI_REQUIRED,
	  .help = "the account that gets them" },
	{ "signature", &cli_text, &base64, .placeholder = "BASE64",
	  .help = "the legacy wallet's answer; without it, print the text to sign" },
	{ 0 },
};

/* Fills in the signature, and the key that it reveals. */
static bool take_signature(struct lg_claim *claim, const char *signed_text, struct lg_error *error)
{
	size_t len = 0;

	if (sodium_base642bin(claim->signature, sizeof claim->signature, base64, strlen(base64),
			      " \t\r\n\"", &len, NULL, sodium_base64_VARIANT_ORIGINAL) != 0 ||
	    len != sizeof claim->signature)
		return lg_fail(
			error, LG_EINVALID,
			"--signature: must be the 88 characters of base64 that signmessage prints");
	lg_legacy_lower_s(claim->signature);
	if (lg_legacy_recover(signed_text, claim->signature, claim->legacy_key)) {
		struct lg_address signer = lg_claim_address(claim);

		if (lg_address_compare(&signer, &legacy) == 0)
			return true;
	}
	return lg_fail(
		error, LG_EINVALID,
		"%s: %s did not sign this claim; leave out --signature to see the text to sign",
		lg_rule_name(LG_RULE_CLAIM_SIGNATURE), lg_address_text(&legacy).text);
}

bool cli_make_claim(const struct lg_hash *chain_id, struct lg_tx *tx)
{
	struct lg_claim_text claim = lg_claim_text(chain_id, &claim_recipient);
	struct lg_address account = lg_account_address(&claim_recipient);
	struct lg_error error;

	cli_check_recipient(&account);
	cli_settle_doubts("no claim was made");
	if (base64 == NULL) {
		cli_print("%s\nsignmessage %s \"%s\"\n", claim.text, lg_address_text(&legacy).text,
			  claim.text);
		cli_flush();
		cli_say("run the second line in the legacy wallet, and give its answer as --signature");
		return false;
	}
	*tx = (struct lg_tx){ .kind = LG_TX_CLAIM, .claim.recipient = claim_recipient };
	if (!take_signature(&tx->claim, claim.text, &error))
		cli_exit(&error);
	return true;
}

static struct lg_key candidate;
static bool adds, removes;

const struct cli_option cli_vote_options[] = {
	CLI_KEY_OPTION("the key file of the validator who votes", CLI_REQUIRED),
	{ "candidate", &cli_account, &candidate, .placeholder = "KEY", .flags = CLI_REQUIRED,
	  .help = "whom the vote is about" },
	{ "add", &cli_flag, &adds, .help = "vote to make the candidate a validator" },
	{ "remove", &cli_flag, &removes, .help = "vote to take its seat away" },
	{ 0 },
};

struct lg_tx cli_unsigned_vote(void)
{
	if (adds == removes)
		cli_usage_error("give one of --add and --remove");
	return (struct lg_tx){ LG_TX_VOTE,
			       .vote = { .candidate = candidate,
					 .action = adds ? LG_VOTE_ADD : LG_VOTE_REMOVE } };
}
