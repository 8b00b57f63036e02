/* legacy-wallet SECRET TEXT: what a legacy wallet's signmessage prints, for a compressed key. */
#include <sodium.h>
#include <stdio.h>

#include "base/text.h"
#include "crypto/legacy.h"

int main(int argc, char **argv)
{
	uint8_t secret[LG_LEGACY_SECRET_SIZE], signature[LG_LEGACY_SIGNATURE_SIZE];
	char text[sodium_base64_ENCODED_LEN(sizeof signature, sodium_base64_VARIANT_ORIGINAL)];

	if (argc != 3 || !lg_hex_parse(lg_span_text(argv[1]), secret, sizeof secret) ||
	    !lg_legacy_sign(secret, true, argv[2], signature)) {
		fputs("usage: legacy-wallet SECRET-IN-HEX TEXT\n", stderr);
		return 2;
	}
	puts(sodium_bin2base64(text, sizeof text, signature, sizeof signature,
			       sodium_base64_VARIANT_ORIGINAL));
	return 0;
}
