/* Words about a signed transaction, and the exchange with a legacy wallet for a claim. */
#include "cli/signing.h"

#include <sodium.h>

#include "base/text.h"
#include "cli/output.h"
#include "dump/object_json.h"

struct cli_tx_words cli_tx_words(const struct lg_tx *tx)
{
	struct cli_tx_words words;
	struct lg_buf text = { 0 };

	lg_put_tx_words(&text, tx, LG_WORDING_FULL);
	snprintf(words.text, sizeof words.text, "%s", lg_buf_text(&text));
	lg_buf_free(&text);
	return words;
}

bool cli_warn_if_keyless(const struct lg_address *recipient)
{
	/* An account has no checksum, but only one string in 16 is a point that a seed can give. */
	if (recipient->type != LG_ADDRESS_ACCOUNT ||
	    crypto_core_ed25519_is_valid_point(recipient->body.bytes))
		return false;
	cli_warn("%s is no key file's public key, so coins sent there are lost; "
		 "look for a typing error",
		 lg_address_text(recipient).text);
	return true;
}

void cli_say_signed(const struct lg_tx *tx, const struct lg_hash *chain_id)
{
	struct lg_hash id = lg_tx_id(tx);

	cli_say("signed %s", cli_tx_words(tx).text);
	cli_say("id %s", LG_HEX(id));
	cli_say("for chain %s", LG_HEX(*chain_id));
}

void cli_print_claim_request(const struct lg_address *legacy, const struct lg_key *recipient,
			     const struct lg_hash *chain_id)
{
	struct lg_claim_text claim = lg_claim_text(chain_id, recipient);

	cli_print("%s\nsignmessage %s \"%s\"\n", claim.text, lg_address_text(legacy).text,
		  claim.text);
	cli_flush();
	cli_say("run the second line in the legacy wallet, and give its answer as --signature");
}

bool cli_claim_of(const struct lg_address *legacy, const struct lg_key *recipient,
		  const struct lg_hash *chain_id, const char *base64, struct lg_tx *tx,
		  struct lg_error *error)
{
	struct lg_claim *claim = &tx->claim;
	size_t len = 0;

	*tx = (struct lg_tx){ .kind = LG_TX_CLAIM, .claim.recipient = *recipient };
	if (sodium_base642bin(claim->signature, sizeof claim->signature, base64, strlen(base64),
			      " \t\r\n\"", &len, NULL, sodium_base64_VARIANT_ORIGINAL) != 0 ||
	    len != sizeof claim->signature)
		return lg_fail(
			error, LG_EINVALID,
			"--signature: must be the 88 characters of base64 that signmessage prints");
	if (lg_legacy_recover(lg_claim_text(chain_id, recipient).text, claim->signature,
			      claim->legacy_key)) {
		struct lg_address signer = lg_claim_address(claim);

		if (lg_address_compare(&signer, legacy) == 0)
			return true;
	}
	return lg_fail(
		error, LG_EINVALID,
		"%s: %s did not sign this claim; leave out --signature to see the text to sign",
		lg_rule_name(LG_RULE_CLAIM_SIGNATURE), lg_address_text(legacy).text);
}
