#include "store/evidence.h"

#include "base/memory.h"
#include "wire/packet.h"

/* A validator may sign only one message for each height, view and step. */
struct slot {
	struct lg_key signer;
	int64_t height;
	int32_t view;
	const char *step;
};

struct entry {
	struct slot slot;
	size_t start; /* in `frames` */
};

struct lg_evidence_file {
	const struct lg_directory *directory;
	struct lg_buf frames;
	struct entry *entries;
	size_t count, capacity;

	struct lg_buf rival_frames;
	struct lg_block rivals[LG_EVIDENCE_MAX_RIVALS];
	size_t rival_count;
};

static struct slot slot_of(const struct lg_message *message)
{
	return (struct slot){
		.signer = *lg_message_signer(message),
		.height = lg_message_height(message),
		.view = lg_message_view(message),
		.step = lg_message_name(message),
	};
}

static bool take_message(struct lg_span *frames, struct lg_message *message)
{
	struct lg_packet packet;
	struct lg_frame frame;

	if (lg_frame_take(frames, &frame) != LG_VALID || frame.type != LG_FRAME_CONSENSUS ||
	    lg_packet_decode(&frame, &packet) != LG_VALID)
		return false;
	*message = packet.message;
	return true;
}

static bool take_offence(struct lg_span *frames, struct lg_offence *offence)
{
	return take_message(frames, &offence->first) && offence->first.kind != LG_DECISION &&
	       take_message(frames, &offence->second) && offence->second.kind != LG_DECISION;
}

static void list(struct lg_evidence_file *evidence, struct slot slot, size_t start)
{
	LG_GROW(evidence->entries, evidence->capacity, evidence->count + 1);
	evidence->entries[evidence->count++] = (struct entry){ slot, start };
}

static void list_stored(struct lg_evidence_file *evidence)
{
	struct lg_span rest = lg_buf_span(&evidence->frames);
	struct lg_offence offence;
	size_t good = 0;

	while (take_offence(&rest, &offence)) {
		list(evidence, slot_of(&offence.first), good);
		good = evidence->frames.len - rest.len;
	}
	evidence->frames.len = good;
}

static void list_rivals(struct lg_evidence_file *evidence)
{
	struct lg_span rest = lg_buf_span(&evidence->rival_frames);
	struct lg_message message;
	size_t good = 0;

	evidence->rival_count = 0;
	while (evidence->rival_count < LG_EVIDENCE_MAX_RIVALS && take_message(&rest, &message) &&
	       message.kind == LG_DECISION) {
		evidence->rivals[evidence->rival_count++] = message.decision;
		good = evidence->rival_frames.len - rest.len;
	}
	evidence->rival_frames.len = good;
}

static bool load_if_there(const struct lg_directory *directory, const char *name,
			  struct lg_buf *frames, struct lg_error *error)
{
	return lg_directory_load(directory, name, LG_EVIDENCE_MAX_SIZE, frames, error) ||
	       error->code == LG_EMISSING;
}

struct lg_evidence_file *lg_evidence_open(const struct lg_directory *directory,
					  struct lg_error *error)
{
	struct lg_evidence_file *evidence = LG_NEW(struct lg_evidence_file);

	evidence->directory = directory;
	if (!load_if_there(directory, LG_EVIDENCE_FILE, &evidence->frames, error) ||
	    !load_if_there(directory, LG_RIVALS_FILE, &evidence->rival_frames, error)) {
		lg_evidence_close(evidence);
		return NULL;
	}
	list_stored(evidence);
	list_rivals(evidence);
	return evidence;
}

void lg_evidence_close(struct lg_evidence_file *evidence)
{
	if (evidence == NULL)
		return;
	lg_buf_free(&evidence->frames);
	lg_buf_free(&evidence->rival_frames);
	free(evidence->entries);
	free(evidence);
}

static size_t count_of(const struct lg_evidence_file *evidence, const struct lg_key *signer)
{
	size_t count = 0;

	for (size_t i = 0; i < evidence->count; i++)
		count += lg_key_equal(&evidence->entries[i].slot.signer, signer);
	return count;
}

static bool is_wanted(const struct lg_evidence_file *evidence, const struct slot *slot)
{
	for (size_t i = 0; i < evidence->count; i++) {
		const struct slot *known = &evidence->entries[i].slot;

		if (lg_key_equal(&known->signer, &slot->signer) && known->height == slot->height &&
		    known->view == slot->view && strcmp(known->step, slot->step) == 0)
			return false;
	}
	return evidence->count < LG_EVIDENCE_MAX_OFFENCES &&
	       count_of(evidence, &slot->signer) < LG_EVIDENCE_MAX_PER_VALIDATOR;
}

bool lg_evidence_add(struct lg_evidence_file *evidence, const struct lg_offence *offence,
		     struct lg_error *error)
{
	struct slot slot = slot_of(&offence->first);
	struct lg_buf *frames = &evidence->frames;
	size_t start = frames->len;

	if (!is_wanted(evidence, &slot))
		return true;
	lg_put_message_frame(frames, &offence->first);
	lg_put_message_frame(frames, &offence->second);

	/* Otherwise one validator's large proposals could keep out the proof against all others. */
	bool gets_half = offence->first.kind == LG_PROPOSAL && count_of(evidence, &slot.signer) > 0;
	bool fits = frames->len <= LG_EVIDENCE_MAX_SIZE / (gets_half ? 2 : 1);

	if (fits &&
	    lg_directory_save(evidence->directory, LG_EVIDENCE_FILE, lg_buf_span(frames), error)) {
		list(evidence, slot, start);
		return true;
	}
	frames->len = start;
	return !fits;
}

size_t lg_evidence_count(const struct lg_evidence_file *evidence)
{
	return evidence->count;
}

struct lg_offence lg_evidence_get(const struct lg_evidence_file *evidence, size_t index)
{
	struct lg_span frames =
		lg_span_after(lg_buf_span(&evidence->frames), evidence->entries[index].start);
	struct lg_offence offence = { 0 };

	take_offence(&frames, &offence);
	return offence;
}

bool lg_evidence_wants_rival(const struct lg_evidence_file *evidence, const struct lg_block *block)
{
	for (size_t i = 0; i < evidence->rival_count; i++)
		if (lg_hash_equal(&evidence->rivals[i].hash, &block->hash))
			return false;
	return evidence->rival_count < LG_EVIDENCE_MAX_RIVALS;
}

bool lg_evidence_add_rival(struct lg_evidence_file *evidence, const struct lg_block *block,
			   struct lg_error *error)
{
	struct lg_buf *frames = &evidence->rival_frames;

	lg_put_message_frame(frames, &(struct lg_message){ LG_DECISION, .decision = *block });
	/* It is listed even if the disk fails, so that a peer cannot make us keep trying. */
	list_rivals(evidence);
	return lg_directory_save(evidence->directory, LG_RIVALS_FILE, lg_buf_span(frames), error);
}

const struct lg_block *lg_evidence_rivals(const struct lg_evidence_file *evidence, size_t *count)
{
	*count = evidence->rival_count;
	return evidence->rivals;
}
