/*
 * Proof that validators signed twice, kept as files of consensus frames: two for each offence, and
 * a decision for each certified block that rivals one of ours. The earliest are the ones kept.
 */
#pragma once

#include "base/host.h"
#include "store/directory.h"
#include "wire/message.h"

#define LG_EVIDENCE_FILE "evidence.frames"
#define LG_EVIDENCE_MAX_OFFENCES 1024
#define LG_EVIDENCE_MAX_PER_VALIDATOR 8
#define LG_EVIDENCE_MAX_SIZE (4 * LG_MIB)
#define LG_RIVALS_FILE "rivals.frames"
#define LG_EVIDENCE_MAX_RIVALS 8

/* Two ballots of one slot, or two proposals of one view. */
struct lg_offence {
	struct lg_message first, second;
};

struct lg_evidence_file;

/*
 * Loads what is stored, and writes nothing. NULL if it cannot be read. Borrows `directory`.
 * What is damaged is left out, and `log` says so; the file is copied aside before it next changes.
 */
struct lg_evidence_file *lg_evidence_open(const struct lg_directory *directory, struct lg_log *log,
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

/* Whether lg_evidence_add_rival would store it: it is not stored yet, and there is room. */
bool lg_evidence_wants_rival(const struct lg_evidence_file *evidence, const struct lg_block *block);
/* Durably stores a copy of a block that is wanted. The caller has checked its certificate. */
LG_MUST_USE bool lg_evidence_add_rival(struct lg_evidence_file *evidence,
				       const struct lg_block *block, struct lg_error *error);
/* Oldest first. They point into `evidence` until the next add. */
const struct lg_block *lg_evidence_rivals(const struct lg_evidence_file *evidence, size_t *count);
