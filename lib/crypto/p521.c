#include "crypto/p521.h"

#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <sodium.h>

#define COORDINATE_DIGITS (LG_P521_KEY_DIGITS / 2)
#define DER_SEQUENCE 0x30
#define DER_INTEGER 0x02
#define DER_LONG_LENGTH 0x81 /* one more byte holds the length */
#define MAX_INTEGER_SIZE 66

static const char group_order[] =
	"1fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
	"a51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409";

/* Keys */

static void read_coordinate(mpz_t value, const char *digits)
{
	char text[COORDINATE_DIGITS + 1] = "";

	memcpy(text, digits, COORDINATE_DIGITS);
	mpz_init_set_str(value, text, 16);
}

/* The caller clears the point, whatever the result. */
static bool point_of(const struct lg_p521_key *key, struct ecc_point *point)
{
	mpz_t x, y;

	read_coordinate(x, key->text);
	read_coordinate(y, key->text + COORDINATE_DIGITS);
	ecc_point_init(point, nettle_get_secp_521r1());

	bool is_on_curve = ecc_point_set(point, x, y) == 1;

	mpz_clears(x, y, NULL);
	return is_on_curve;
}

bool lg_p521_key_parse(struct lg_span text, struct lg_p521_key *key)
{
	struct ecc_point point;

	if (text.len != LG_P521_KEY_DIGITS)
		return false;
	memcpy(key->text, text.p, text.len);
	key->text[text.len] = '\0';
	if (strspn(key->text, "0123456789abcdef") != text.len)
		return false;

	bool is_on_curve = point_of(key, &point);

	ecc_point_clear(&point);
	return is_on_curve;
}

/* The caller wipes the scalar, whatever the result. */
static bool scalar_of(const uint8_t *secret, struct ecc_scalar *scalar)
{
	mpz_t value;

	nettle_mpz_init_set_str_256_u(value, LG_P521_SECRET_SIZE, secret);
	ecc_scalar_init(scalar, nettle_get_secp_521r1());

	bool is_in_range = ecc_scalar_set(scalar, value) == 1;

	sodium_memzero((void *)mpz_limbs_read(value), mpz_size(value) * sizeof(mp_limb_t));
	mpz_clear(value);
	return is_in_range;
}

static void wipe_scalar(struct ecc_scalar *scalar)
{
	sodium_memzero(scalar->p, (size_t)ecc_size(scalar->ecc) * sizeof *scalar->p);
	ecc_scalar_clear(scalar);
}

static void write_coordinate(char *digits, const mpz_t value)
{
	uint8_t bytes[MAX_INTEGER_SIZE];
	char text[2 * sizeof bytes + 1];

	nettle_mpz_get_str_256(sizeof bytes, bytes, value);
	sodium_bin2hex(text, sizeof text, bytes, sizeof bytes);
	memcpy(digits, text + 1, COORDINATE_DIGITS + 1);
}

bool lg_p521_key_of(const uint8_t secret[LG_P521_SECRET_SIZE], struct lg_p521_key *key)
{
	struct ecc_scalar scalar;
	struct ecc_point point;
	mpz_t x, y;
	bool is_secret = scalar_of(secret, &scalar);

	if (is_secret) {
		mpz_inits(x, y, NULL);
		ecc_point_init(&point, scalar.ecc);
		ecc_point_mul_g(&point, &scalar);
		ecc_point_get(&point, x, y);
		write_coordinate(key->text, x);
		write_coordinate(key->text + COORDINATE_DIGITS, y);
		ecc_point_clear(&point);
		mpz_clears(x, y, NULL);
	}
	wipe_scalar(&scalar);
	return is_secret;
}

/* Signatures */

static void put_der(struct lg_buf *out, const struct dsa_signature *signature)
{
	const mpz_srcptr values[] = { signature->r, signature->s };
	size_t len = 4 + nettle_mpz_sizeinbase_256_s(signature->r) +
		     nettle_mpz_sizeinbase_256_s(signature->s);

	lg_put_u8(out, DER_SEQUENCE);
	if (len > INT8_MAX)
		lg_put_u8(out, DER_LONG_LENGTH);
	lg_put_u8(out, (uint8_t)len);
	for (size_t i = 0; i < LG_COUNT(values); i++) {
		size_t size = nettle_mpz_sizeinbase_256_s(values[i]);

		lg_put_u8(out, DER_INTEGER);
		lg_put_u8(out, (uint8_t)size);
		nettle_mpz_get_str_256(size, lg_buf_extend(out, size), values[i]);
	}
}

static void read_integer(struct lg_reader *reader, mpz_t value)
{
	lg_read_u8(reader);

	struct lg_span bytes = lg_read_span(reader, lg_read_u8(reader));

	if (bytes.len > 0 && bytes.len <= MAX_INTEGER_SIZE)
		nettle_mpz_set_str_256_u(value, bytes.len, bytes.p);
}

static bool is_scalar(const mpz_t value)
{
	mpz_t order;

	mpz_init_set_str(order, group_order, 16);

	bool is_in_range = mpz_sgn(value) > 0 && mpz_cmp(value, order) < 0;

	mpz_clear(order);
	return is_in_range;
}

/* It reads loosely, and then takes only bytes that it would have written itself. */
static bool read_der(struct lg_span bytes, struct dsa_signature *signature)
{
	struct lg_reader reader = { .rest = bytes };
	struct lg_buf shortest = { 0 };

	lg_read_u8(&reader);
	if (lg_read_u8(&reader) == DER_LONG_LENGTH)
		lg_read_u8(&reader);
	read_integer(&reader, signature->r);
	read_integer(&reader, signature->s);
	put_der(&shortest, signature);

	bool is_shortest = lg_span_equal(bytes, lg_buf_span(&shortest));

	lg_buf_free(&shortest);
	return is_shortest && is_scalar(signature->r) && is_scalar(signature->s);
}

/* Replaces s by its negative if that is lower. False if it did. */
static bool keep_s_low(struct dsa_signature *signature)
{
	mpz_t other;

	mpz_init_set_str(other, group_order, 16);
	mpz_sub(other, other, signature->s);

	bool was_low = mpz_cmp(signature->s, other) < 0;

	if (!was_low)
		mpz_set(signature->s, other);
	mpz_clear(other);
	return was_low;
}

bool lg_p521_is_low(struct lg_span signature)
{
	struct dsa_signature parts;

	dsa_signature_init(&parts);

	bool is_low = read_der(signature, &parts) && keep_s_low(&parts);

	dsa_signature_clear(&parts);
	return is_low;
}

bool lg_p521_verify(const struct lg_p521_key *key, const struct lg_hash *digest,
		    struct lg_span signature)
{
	struct dsa_signature parts;
	struct ecc_point point;

	dsa_signature_init(&parts);

	bool verifies = point_of(key, &point) && read_der(signature, &parts) &&
			ecdsa_verify(&point, sizeof digest->bytes, digest->bytes, &parts) == 1;

	ecc_point_clear(&point);
	dsa_signature_clear(&parts);
	return verifies;
}

static void draw(void *signer, size_t len, uint8_t *out)
{
	((const struct lg_p521_signer *)signer)->random(out, len);
}

void lg_p521_sign(struct lg_buf *out, const struct lg_p521_signer *signer,
		  const struct lg_hash *digest)
{
	struct dsa_signature parts;
	struct ecc_scalar scalar;

	dsa_signature_init(&parts);
	scalar_of(signer->secret, &scalar);
	ecdsa_sign(&scalar, (void *)signer, draw, sizeof digest->bytes, digest->bytes, &parts);
	wipe_scalar(&scalar);
	keep_s_low(&parts);
	put_der(out, &parts);
	dsa_signature_clear(&parts);
}
