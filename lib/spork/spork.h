/*
 * One version of a spork: the body of a publish-spork frame, parsed and made canonical, and the
 * making of new versions. Nothing here verifies a signature; spork/rules.h does.
 */
#pragma once

#include "crypto/p521.h"
#include "spork/data.h"

#define LG_SPORK_HEADER_SIZE 32
#define LG_SPORK_MAX_SIZE (16 * LG_MIB)
#define LG_SPORK_MAX_LOG 4096
/* Without this flag the signatures cover a Java serialization, which we cannot verify. */
#define LG_SPORK_SIGNS_BYTES 4

/* It never changes. Its spans point into its own canonical bytes. */
struct lg_spork {
	enum lg_spork_type type;
	uint16_t flags;
	int64_t time, previous_time;
	struct lg_span body;
	struct lg_span data, previous_data;
	struct lg_span signature, cosignature; /* a proposal has no co-signature */
	struct lg_span log;		       /* its entries, oldest first */
	size_t log_count;
	struct lg_hash digest; /* what both keys sign, and the name of the version */

	/*
	 * What is stored and passed on. That is the canonical frame, unless the canonical form has
	 * outgrown a limit, as the amount 0E-48 does: then it is the frame as it came.
	 */
	struct lg_blob *frame;
	struct lg_blob *canonical;
	size_t owners;
};

/* The type of a body, or LG_SPORK_TYPES. One of an unknown type is skipped, and is no fault. */
enum lg_spork_type lg_spork_type_of(struct lg_span body);

/* Copies what it needs. NULL, with LG_EINVALID, for an unknown type or a malformed body. */
struct lg_spork *lg_spork_parse(struct lg_span body, struct lg_error *error);
/* Adds an owner on the same thread, and returns `spork`. */
struct lg_spork *lg_spork_share(struct lg_spork *spork);
/* Takes NULL too. */
void lg_spork_release(struct lg_spork *spork);

/* An entry of the log stands for an earlier version. The keys are foreign text. */
struct lg_spork_entry {
	int64_t time;
	struct lg_span signer, signature;
	struct lg_span cosigner, cosignature; /* both are empty, or neither */
	struct lg_hash digest;
};

/* Takes an entry off the front of *log. False at its end. */
bool lg_spork_next_entry(struct lg_span *log, struct lg_spork_entry *entry);

/* A version with the keys that signed it. A key is the empty text where none was found. */
struct lg_signed_spork {
	struct lg_spork *spork;
	struct lg_p521_key signer, cosigner;
};

struct lg_spork_plan {
	enum lg_spork_type type;
	const struct lg_signed_spork *base; /* the version that it builds on; NULL for a first */
	const struct lg_buf *data;	    /* canonical; NULL renews the base */
	int64_t time;			    /* raised if it is not after the base's */
};

/* Both give a new spork, or NULL with LG_EINVALID if it would break a limit. */
struct lg_spork *lg_spork_propose(const struct lg_spork_plan *plan,
				  const struct lg_p521_signer *signer, struct lg_error *error);
struct lg_spork *lg_spork_cosign(const struct lg_spork *proposal,
				 const struct lg_p521_signer *signer, struct lg_error *error);
