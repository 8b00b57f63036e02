/*
 * Checks content against its entry, and makes and reads the two types of content that the library
 * itself knows: same-as and private.
 */
#include "feed/content.h"

#include <assert.h>
#include <sodium.h>

#include "base/text.h"

static bool read_attachments(struct lg_feed_content *content, struct lg_error *error)
{
	struct lg_cbor list = lg_cbor_member(content->bytes, "attachments", NULL);

	content->attachment_count = 0;
	if (list.failed)
		return true;
	list.error = error;
	content->attachment_count =
		lg_cbor_array(&list, 1, LG_FEED_MAX_ATTACHMENTS, "the list of attachments");
	for (size_t i = 0; i < content->attachment_count; i++)
		content->attachments[i] = lg_feed_blob_read(&list, 0, LG_FEED_MAX_BLOB);
	return !list.failed;
}

bool lg_feed_content_decode(struct lg_span bytes, struct lg_feed_content *content,
			    struct lg_error *error)
{
	struct lg_cbor whole = lg_cbor_reader(bytes, error), head = whole;

	if (lg_cbor_next(&head).kind != LG_CBOR_MAP && !head.failed)
		lg_cbor_refuse(&whole, "the content is not a map");
	content->bytes = lg_cbor_value(&whole);
	if (!lg_cbor_finish(&whole))
		return false;

	struct lg_cbor type = lg_cbor_member(bytes, "type", error);
	struct lg_cbor timestamp = lg_cbor_member(bytes, "timestamp", error);

	content->type = lg_cbor_text(&type, 1, LG_FEED_MAX_TYPE, "the type");
	content->timestamp = lg_cbor_uint(&timestamp, 0, UINT64_MAX, "the timestamp");
	return !type.failed && !timestamp.failed && read_attachments(content, error);
}

struct lg_cbor_map lg_feed_content_begin(const char *type, uint64_t timestamp)
{
	struct lg_cbor_map map = { 0 };

	lg_put_cbor_text(lg_cbor_map_add(&map, "type"), lg_span_text(type));
	lg_put_cbor_uint(lg_cbor_map_add(&map, "timestamp"), timestamp);
	return map;
}

void lg_feed_content_attach(struct lg_cbor_map *map, enum lg_digest_alg alg,
			    const struct lg_feed_payload *payload)
{
	if (payload->attachment_count == 0)
		return;

	struct lg_buf *list = lg_cbor_map_add(map, "attachments");

	lg_put_cbor_array(list, payload->attachment_count);
	for (size_t i = 0; i < payload->attachment_count; i++) {
		struct lg_feed_blob blob = lg_feed_blob_of(alg, payload->attachments[i]);

		lg_put_feed_blob(list, &blob);
	}
}

static bool check_attachments(struct lg_feed_payload *payload,
			      const struct lg_feed_content *content, struct lg_error *error)
{
	if (payload->attachment_count > 0 && payload->attachment_count != content->attachment_count)
		return lg_fail(error, LG_EINVALID, "it comes with %zu attachments, but lists %zu",
			       payload->attachment_count, content->attachment_count);
	for (size_t i = 0; i < payload->attachment_count; i++) {
		struct lg_span *bytes = &payload->attachments[i];

		if (bytes->p != NULL && !lg_digest_matches(&content->attachments[i].digest, *bytes))
			return lg_fail(error, LG_EINVALID, "attachment %zu does not match its hash",
				       i + 1);
		if (bytes->len != content->attachments[i].size)
			*bytes = (struct lg_span){ 0 };
	}
	return true;
}

static bool decode_as_signed(const struct lg_feed_entry *entry, struct lg_span bytes,
			     struct lg_feed_content *content, struct lg_error *error)
{
	if (bytes.len != entry->content_hash.size)
		return lg_fail(error, LG_EINVALID,
			       "the content is not of the size that was signed");
	return lg_feed_content_decode(bytes, content, error) || lg_fail_in(error, "its content");
}

enum lg_payload_verdict lg_feed_payload_check(const struct lg_feed_entry *entry,
					      struct lg_feed_payload *payload,
					      struct lg_feed_content *content,
					      struct lg_error *error)
{
	if (payload->content.p == NULL && payload->attachment_count == 0)
		return LG_PAYLOAD_ABSENT;
	if (payload->content.p == NULL) {
		lg_error_set(error, LG_EINVALID, "attachments come without their content");
		return LG_PAYLOAD_FORGED;
	}
	if (!lg_digest_matches(&entry->content_hash.digest, payload->content)) {
		lg_error_set(error, LG_EINVALID, "the content does not match its hash");
		return LG_PAYLOAD_FORGED;
	}
	if (!decode_as_signed(entry, payload->content, content, error)) {
		*payload = (struct lg_feed_payload){ 0 };
		return LG_PAYLOAD_VOID;
	}
	return check_attachments(payload, content, error) ? LG_PAYLOAD_GOOD : LG_PAYLOAD_FORGED;
}

bool lg_feed_payload_is_complete(const struct lg_feed_payload *payload,
				 const struct lg_feed_content *content)
{
	for (size_t i = 0; i < payload->attachment_count; i++)
		if (payload->attachments[i].p == NULL)
			return false;
	return payload->attachment_count == content->attachment_count;
}

void lg_owned_payload_free(struct lg_owned_payload *owned)
{
	lg_buf_free(&owned->content);
	for (size_t i = 0; i < owned->payload.attachment_count; i++)
		lg_buf_free(&owned->attachments[i]);
}

/* Type same-as */

#define SAME_AS_PURPOSE "feed-same-as-v1"
#define JOURNAL "journal"

static struct lg_buf statement_of(const struct lg_same_as *voucher,
				  const struct lg_feed_key *author)
{
	struct lg_buf statement = { 0 };

	lg_put_cbor_array(&statement, 3);
	lg_put_feed_key(&statement, &voucher->key);
	lg_put_feed_link(&statement, &voucher->last);
	lg_put_feed_key(&statement, author);
	return statement;
}

struct lg_cbor_map lg_same_as_content(const struct lg_same_as *voucher,
				      const struct lg_feed_signer *older,
				      const struct lg_feed_key *author,
				      const struct lg_feed_cap *cap, uint64_t timestamp)
{
	struct lg_buf statement = statement_of(voucher, author);
	struct lg_feed_signature proof =
		lg_feed_sign(older, cap, SAME_AS_PURPOSE, lg_buf_span(&statement));
	struct lg_cbor_map map = lg_feed_content_begin(LG_FEED_SAME_AS, timestamp);

	lg_put_feed_key(lg_cbor_map_add(&map, "key"), &voucher->key);
	lg_put_feed_link(lg_cbor_map_add(&map, "last"), &voucher->last);
	lg_put_cbor_bytes(lg_cbor_map_add(&map, "proof"),
			  lg_feed_signature_span(&proof, &voucher->key));
	if (voucher->is_journal)
		lg_put_cbor_text(lg_cbor_map_add(&map, "use"), lg_span_text(JOURNAL));
	lg_buf_free(&statement);
	return map;
}

bool lg_same_as_proved(const struct lg_feed_entry *entry, const struct lg_feed_content *content,
		       const struct lg_feed_cap *cap, struct lg_same_as *voucher)
{
	if (entry->self.seqno != 1 || !lg_feed_content_is(content, LG_FEED_SAME_AS))
		return false;

	struct lg_cbor key = lg_cbor_member(content->bytes, "key", NULL);
	struct lg_cbor last = lg_cbor_member(content->bytes, "last", NULL);
	struct lg_cbor proof = lg_cbor_member(content->bytes, "proof", NULL);
	struct lg_cbor use = lg_cbor_member(content->bytes, "use", NULL);

	voucher->key = lg_feed_key_read(&key);
	voucher->last = lg_feed_link_read(&last);
	voucher->is_journal = lg_span_equal(lg_cbor_next(&use).bytes, lg_span_text(JOURNAL));

	struct lg_feed_signature signature = lg_feed_signature_read(&proof, &voucher->key);

	if (key.failed || last.failed || proof.failed)
		return false;

	struct lg_buf statement = statement_of(voucher, &entry->author);
	bool holds = lg_feed_verify(&voucher->key, cap, SAME_AS_PURPOSE, lg_buf_span(&statement),
				    &signature);

	lg_buf_free(&statement);
	return holds;
}

bool lg_payload_proves_same_as(const struct lg_feed_entry *entry, struct lg_feed_payload payload,
			       const struct lg_feed_cap *cap, struct lg_same_as *voucher)
{
	struct lg_feed_content content;
	struct lg_error ignored;

	return lg_feed_payload_check(entry, &payload, &content, &ignored) == LG_PAYLOAD_GOOD &&
	       lg_same_as_proved(entry, &content, cap, voucher);
}

/* Type private */

#define SCHEME 1
#define X25519_PREFIX "x25519:"
#define KEY_SIZE crypto_aead_xchacha20poly1305_ietf_KEYBYTES
#define NONCE_SIZE crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define TAG_SIZE crypto_aead_xchacha20poly1305_ietf_ABYTES
#define SLOT_SIZE (crypto_box_SEALBYTES + KEY_SIZE)

/* One entry's fresh key, and the associated data that ties its box to it. */
struct cipher {
	uint8_t key[KEY_SIZE];
	struct lg_buf place;
};

/* A point of small order would give a shared key that anyone knows. */
static bool is_usable(const struct lg_recipient *recipient)
{
	static const uint8_t any_secret[crypto_scalarmult_SCALARBYTES] = { 1 };
	uint8_t shared[crypto_scalarmult_BYTES];

	return crypto_scalarmult(shared, any_secret, recipient->bytes) == 0;
}

static bool read_recipient(const char *text, struct lg_recipient *recipient)
{
	struct lg_feed_key key;
	struct lg_error ignored;

	if (strncasecmp(text, X25519_PREFIX, strlen(X25519_PREFIX)) == 0)
		return lg_hex_parse(lg_span_text(text + strlen(X25519_PREFIX)), recipient->bytes,
				    sizeof recipient->bytes);
	return lg_feed_key_parse(text, &key, &ignored) && key.kind == LG_ED25519 &&
	       crypto_sign_ed25519_pk_to_curve25519(recipient->bytes, key.bytes) == 0;
}

bool lg_recipient_parse(const char *text, struct lg_recipient *recipient, struct lg_error *error)
{
	if (read_recipient(text, recipient) && is_usable(recipient))
		return true;
	return lg_fail(error, LG_ECONFIG,
		       "a recipient is a valid Ed25519 public key or " X25519_PREFIX
		       "HEX; an Ed448 identity needs one of those beside it");
}

void lg_opener_from_signer(struct lg_opener *opener, const struct lg_feed_signer *signer)
{
	uint8_t pair[crypto_sign_SECRETKEYBYTES], key[crypto_sign_PUBLICKEYBYTES];

	crypto_sign_seed_keypair(key, pair, signer->secret);
	crypto_sign_ed25519_sk_to_curve25519(opener->secret, pair);
	crypto_scalarmult_base(opener->key.bytes, opener->secret);
	sodium_memzero(pair, sizeof pair);
}

void lg_opener_from_secret(struct lg_opener *opener, const uint8_t secret[32])
{
	memcpy(opener->secret, secret, sizeof opener->secret);
	crypto_scalarmult_base(opener->key.bytes, opener->secret);
}

static struct cipher cipher_at(struct lg_box_place place)
{
	struct cipher cipher = { 0 };

	lg_put_cbor_array(&cipher.place, 2);
	lg_put_feed_key(&cipher.place, place.author);
	lg_put_cbor_uint(&cipher.place, place.seqno);
	return cipher;
}

static void cipher_free(struct cipher *cipher)
{
	sodium_memzero(cipher->key, sizeof cipher->key);
	lg_buf_free(&cipher->place);
}

/* Part 0 is the content, and the attachments count from 1. */
static struct lg_span encrypt_part(const struct cipher *cipher, size_t part, struct lg_span plain,
				   struct lg_buf *out)
{
	uint8_t nonce[NONCE_SIZE];

	lg_store_be(nonce, sizeof nonce, part);
	crypto_aead_xchacha20poly1305_ietf_encrypt(lg_buf_extend(out, plain.len + TAG_SIZE), NULL,
						   plain.p, plain.len, cipher->place.p,
						   cipher->place.len, NULL, nonce, cipher->key);
	return lg_buf_span(out);
}

static bool decrypt_part(const struct cipher *cipher, size_t part, struct lg_span boxed,
			 struct lg_buf *out)
{
	uint8_t nonce[NONCE_SIZE];

	lg_store_be(nonce, sizeof nonce, part);
	return boxed.len >= TAG_SIZE &&
	       crypto_aead_xchacha20poly1305_ietf_decrypt(
		       lg_buf_extend(out, boxed.len - TAG_SIZE), NULL, NULL, boxed.p, boxed.len,
		       cipher->place.p, cipher->place.len, nonce, cipher->key) == 0;
}

/* crypto_box_seal, but with the randomness that we were handed. */
static void seal_slot(uint8_t slot[SLOT_SIZE], const struct cipher *cipher,
		      const struct lg_recipient *recipient, lg_random_fill *random)
{
	uint8_t secret[crypto_box_SECRETKEYBYTES], nonce[crypto_box_NONCEBYTES];
	struct lg_recipient ends[2] = { [1] = *recipient };

	random(secret, sizeof secret);
	crypto_scalarmult_base(ends[0].bytes, secret);
	crypto_generichash(nonce, sizeof nonce, (const uint8_t *)ends, sizeof ends, NULL, 0);
	memcpy(slot, ends[0].bytes, sizeof ends[0]);

	int failed = crypto_box_easy(slot + sizeof ends[0], cipher->key, sizeof cipher->key, nonce,
				     recipient->bytes, secret);

	assert(!failed); /* only for a key that lg_recipient_parse refuses */
	sodium_memzero(secret, sizeof secret);
}

static int compare_slots(const void *a, const void *b)
{
	return memcmp(a, b, SLOT_SIZE);
}

static void put_box(struct lg_buf *buf, const struct cipher *cipher,
		    const struct lg_audience *audience, struct lg_span content)
{
	uint8_t slots[LG_FEED_MAX_RECIPIENTS][SLOT_SIZE];
	struct lg_buf ciphertext = { 0 };

	for (size_t i = 0; i < audience->count; i++)
		seal_slot(slots[i], cipher, &audience->recipients[i], audience->random);
	/* Each begins with a fresh public key, so sorting shuffles them. */
	qsort(slots, audience->count, SLOT_SIZE, compare_slots);

	lg_put_cbor_array(buf, 3);
	lg_put_cbor_uint(buf, SCHEME);
	lg_put_cbor_array(buf, audience->count);
	for (size_t i = 0; i < audience->count; i++)
		lg_put_cbor_bytes(buf, LG_SPAN_OF(slots[i]));
	lg_put_cbor_bytes(buf, encrypt_part(cipher, 0, content, &ciphertext));
	lg_buf_free(&ciphertext);
}

static bool decode_inner(struct lg_span bytes, struct lg_feed_content *content,
			 struct lg_error *error)
{
	if (!lg_feed_content_decode(bytes, content, error))
		return false;
	if (lg_feed_content_is(content, LG_FEED_PRIVATE) || content->attachment_count > 0)
		return lg_fail(error, LG_EINVALID,
			       "what a box holds may neither be private nor list attachments");
	return true;
}

bool lg_private_wrap(const struct lg_feed_payload *inner, const struct lg_audience *audience,
		     struct lg_box_place place, enum lg_digest_alg alg,
		     struct lg_owned_payload *outer, struct lg_error *error)
{
	struct lg_feed_content content;

	*outer = (struct lg_owned_payload){ .payload.attachment_count = inner->attachment_count };
	if (!decode_inner(inner->content, &content, error))
		return false;
	for (size_t i = 0; i < inner->attachment_count; i++)
		if (inner->attachments[i].len > LG_FEED_MAX_BLOB - TAG_SIZE)
			return lg_fail(
				error, LG_EINVALID,
				"attachment %zu is too large: a private one has at most %zu bytes",
				i + 1, LG_FEED_MAX_BLOB - TAG_SIZE);

	struct cipher cipher = cipher_at(place);
	struct lg_cbor_map map = lg_feed_content_begin(LG_FEED_PRIVATE, content.timestamp);

	audience->random(cipher.key, sizeof cipher.key);
	put_box(lg_cbor_map_add(&map, "box"), &cipher, audience, inner->content);
	for (size_t i = 0; i < inner->attachment_count; i++)
		outer->payload.attachments[i] =
			encrypt_part(&cipher, i + 1, inner->attachments[i], &outer->attachments[i]);
	lg_feed_content_attach(&map, alg, &outer->payload);
	lg_put_cbor_map(&outer->content, &map);
	outer->payload.content = lg_buf_span(&outer->content);
	cipher_free(&cipher);
	return true;
}

/* Tries every slot, and leaves the reader at the ciphertext. */
static bool find_key(struct lg_cbor *box, const struct lg_opener *opener, struct cipher *cipher)
{
	bool found = false;

	lg_cbor_array(box, 3, 3, "the box");
	lg_cbor_uint(box, SCHEME, SCHEME, "the box's scheme");
	for (size_t left = lg_cbor_array(box, 1, LG_FEED_MAX_RECIPIENTS, "the list of slots");
	     left > 0; left--) {
		uint8_t slot[SLOT_SIZE];

		lg_cbor_into(box, slot, sizeof slot, "a slot");
		found = found || crypto_box_seal_open(cipher->key, slot, sizeof slot,
						      opener->key.bytes, opener->secret) == 0;
	}
	return found;
}

static bool open_parts(const struct lg_feed_payload *outer, const struct lg_opener *opener,
		       struct cipher *cipher, struct lg_owned_payload *inner,
		       struct lg_error *error)
{
	struct lg_cbor box = lg_cbor_member(outer->content, "box", error);
	bool is_recipient = find_key(&box, opener, cipher);
	struct lg_span ciphertext = lg_cbor_bytes(&box, 0, SIZE_MAX, "the ciphertext");

	if (box.failed)
		return false;
	if (!is_recipient)
		return lg_fail(error, LG_ECONFIG, "it is private, and not addressed to this key");
	if (!decrypt_part(cipher, 0, ciphertext, &inner->content))
		return lg_fail(error, LG_EINVALID,
			       "its box does not open: it was not made for this entry");
	inner->payload.content = lg_buf_span(&inner->content);
	for (size_t i = 0; i < outer->attachment_count; i++) {
		if (outer->attachments[i].p != NULL &&
		    !decrypt_part(cipher, i + 1, outer->attachments[i], &inner->attachments[i]))
			return lg_fail(error, LG_EINVALID, "attachment %zu does not open", i + 1);
		inner->payload.attachments[i] = lg_buf_span(&inner->attachments[i]);
	}
	return true;
}

bool lg_private_open(const struct lg_feed_payload *outer, const struct lg_opener *opener,
		     struct lg_box_place place, struct lg_owned_payload *inner,
		     struct lg_feed_content *content, struct lg_error *error)
{
	struct cipher cipher = cipher_at(place);

	*inner = (struct lg_owned_payload){ .payload.attachment_count = outer->attachment_count };

	bool opened = open_parts(outer, opener, &cipher, inner, error);

	cipher_free(&cipher);
	return opened && decode_inner(inner->payload.content, content, error);
}
