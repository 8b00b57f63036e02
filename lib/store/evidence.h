/*
 * Proof that validators signed twice, kept as a file of consensus frames, two for each offence.
 * The earliest offences are the ones kept.
 */
#pragma once

#include "store/directory.h"
#include "wire/message.h"

#define LG_EVIDENCE_FILE "evidence.frames"
#define LG_EVIDENCE_MAX_OFFENCES 1024
#define LG_EVIDENCE_MAX_PER_VALIDATOR 8
#define LG_EVIDENCE_MAX_SIZE (4 * LG_MIB)

/* Two ballots of one slot, or two proposals of one view. */
struct lg_offence {
	struct lg_message first, second;
};

struct lg_evidence_file;

/* Loads what is stored, up to any damage. NULL if it cannot be read. Borrows `directory`. */
struct lg_evidence_file *lg_evidence_open(const struct lg_directory *directory,
					  struct lg_error *error);
/* Takes NULL too. */
void lg_evidence_close(struct lg_evidence_file *evidence);

/*
 * Durably stores a copy, unless that slot's offence is known or a limit is reached, which is no
 * failure and touches no file. The caller has checked the signatures.
 */
LG_MUST_USE bool lg_evidence_add(struct lg_evidence_file *evidence,
				 const struct lg_offence *offence, struct lg_error *error);

size_t lg_evidence_count(const struct lg_evidence_file *evidence);
/* Oldest first. It points into `evidence` until the next add. */
struct lg_offence lg_evidence_get(const struct lg_evidence_file *evidence, size_t index);
