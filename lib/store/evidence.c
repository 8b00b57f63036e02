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
};

static struct slot slot_of(const struct lg_message *message)
{
	bool is_ballot = message->kind == LG_BALLOT;

	return (struct slot){
		.signer = is_ballot ? message->ballot.validator : message->proposal.sender,
		.height = lg_message_height(message),
		.view = is_ballot ? message->ballot.view : message->proposal.view,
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
	return message->kind != LG_DECISION;
}

static bool take_offence(struct lg_span *frames, struct lg_offence *offence)
{
	return take_message(frames, &offence->first) && take_message(frames, &offence->second);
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

struct lg_evidence_file *lg_evidence_open(const struct lg_directory *directory,
					  struct lg_error *error)
{
	struct lg_evidence_file *evidence = LG_NEW(struct lg_evidence_file);

	evidence->directory = directory;
	if (!lg_directory_load(directory, LG_EVIDENCE_FILE, LG_EVIDENCE_MAX_SIZE, &evidence->frames,
			       error) &&
	    error->code != LG_EMISSING) {
		lg_evidence_close(evidence);
		return NULL;
	}
	list_stored(evidence);
	return evidence;
}

void lg_evidence_close(struct lg_evidence_file *evidence)
{
	if (evidence == NULL)
		return;
	lg_buf_free(&evidence->frames);
	free(evidence->entries);
	free(evidence);
}

static bool is_wanted(const struct lg_evidence_file *evidence, const struct slot *slot)
{
	size_t of_signer = 0;

	for (size_t i = 0; i < evidence->count; i++) {
		const struct slot *known = &evidence->entries[i].slot;

		if (memcmp(&known->signer, &slot->signer, sizeof slot->signer) != 0)
			continue;
		if (known->height == slot->height && known->view == slot->view &&
		    strcmp(known->step, slot->step) == 0)
			return false;
		of_signer++;
	}
	return evidence->count < LG_EVIDENCE_MAX_OFFENCES &&
	       of_signer < LG_EVIDENCE_MAX_PER_VALIDATOR;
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

	bool fits = frames->len <= LG_EVIDENCE_MAX_SIZE;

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
