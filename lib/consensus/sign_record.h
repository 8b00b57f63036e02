/*
 * The whole judgement of ledger-signer: what it may sign, and the durable record on which that
 * rests. It trusts the node for nothing but the valid view of a prevote.
 *
 * Signatures go forward, by height, then view, then proposal, prevote and precommit. Each of those
 * slots takes one message. In the last two views a message may be asked for again, and a slot that
 * was passed over may still take a ballot for nil, which the others may need to move on. After a
 * precommit for a block, no other block of that height is prevoted, unless a quorum has prevoted
 * that one since. Heartbeats bind a validator to nothing, and are not recorded.
 */
#pragma once

#include "base/disk.h"
#include "wire/signer_frames.h"

struct lg_sign_record;

/* All that it points to is borrowed for the record's life. */
struct lg_sign_record_setup {
	struct lg_disk *disk;
	const char *path; /* PATH.lock and PATH.tmp are made beside it */
	struct lg_hash chain_id;
	const struct lg_signer *signer;
};

/* Makes the record of a key that has signed nothing. LG_EEXISTS if there is a file. */
LG_MUST_USE bool lg_sign_record_create(const struct lg_sign_record_setup *setup,
				       struct lg_error *error);

/* Takes the lock. NULL if the record is missing, locked, damaged, or of another key or chain. */
struct lg_sign_record *lg_sign_record_open(const struct lg_sign_record_setup *setup,
					   struct lg_error *error);
/* Takes NULL too. */
void lg_sign_record_close(struct lg_sign_record *record);

/* Appends the frame with which a signer begins. */
void lg_sign_record_greet(const struct lg_sign_record *record, struct lg_buf *out);

/*
 * Appends the answer to any frame, once the record of it is durable. False if the disk failed:
 * nothing is appended, and the record is good only for closing.
 */
LG_MUST_USE bool lg_sign_record_answer(struct lg_sign_record *record, const struct lg_frame *frame,
				       struct lg_buf *out, struct lg_error *error);
