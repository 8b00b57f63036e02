/* The five frames of package relay. Each begins with the id of the orphan that it is about. */
#pragma once

#include "wire/frame.h"
#include "wire/tx.h"

/* As many transfers as fit a frame of 64 KiB, rounded down. */
#define LG_PACKAGE_MAX_TXS 400

/* It points into its frame. */
struct lg_package_frame {
	uint16_t type;
	struct lg_hash orphan;
	int64_t from_nonce; /* getancpkginfo: the asker lacks nothing below it */
	uint16_t asked;	    /* notfound: the type of the request that it answers */
	uint16_t count;
	const struct lg_hash *ids; /* ancpkginfo and getpkgtxns */
	struct lg_span txs;	   /* pkgtxns; walk a copy with lg_tx_next */
};

/* The frame must be of LG_FAMILY_PACKAGE. Only the form is checked, and no limit on the count. */
LG_MUST_USE enum lg_rule lg_package_frame_decode(const struct lg_frame *frame,
						 struct lg_package_frame *out);
/* Appends one whole frame. */
void lg_put_package_frame(struct lg_buf *buf, const struct lg_package_frame *package);
