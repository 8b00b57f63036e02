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
	size_t start; /* in the frames */
};

/* Either of the two files. Each is replaced whole, so a crash leaves no torn tail in it. */
struct file {
	const char *name;
	struct lg_buf frames;
	struct lg_buf damaged; /* its content on disk, until that has been copied aside */
};

struct lg_evidence_file {
	const struct lg_directory *directory;
	struct file offences_file, rivals_file;
	struct entry *entries;
	size_t count, capacity;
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

/* Takes both frames even if the first is damaged, so that later pairs stay in step. */
static bool take_offence(struct lg_span *frames, struct lg_offence *offence)
{
	bool has_first = take_message(frames, &offence->first);
	bool has_second = take_message(frames, &offence->second);

	return has_first && has_second && offence->first.kind != LG_DECISION &&
	       offence->second.kind != LG_DECISION;
}

static void list(struct lg_evidence_file *evidence, struct slot slot, size_t start)
{
	LG_GROW(evidence->entries, evidence->capacity, evidence->count + 1);
	evidence->entries[evidence->count++] = (struct entry){ slot, start };
}

/* Listed anew each time, because the frames may have moved. */
static void list_rivals(struct lg_evidence_file *evidence)
{
	struct lg_span rest = lg_buf_span(&evidence->rivals_file.frames);
	struct lg_message message;

	evidence->rival_count = 0;
	while (evidence->rival_count < LG_EVIDENCE_MAX_RIVALS && take_message(&rest, &message))
		evidence->rivals[evidence->rival_count++] = message.decision;
}

/* Each takes a record off *stored, and says whether it is one to keep. */
typedef bool record_taker(struct lg_evidence_file *evidence, struct lg_span *stored);

static bool take_stored_offence(struct lg_evidence_file *evidence, struct lg_span *stored)
{
	struct lg_offence offence;

	if (!take_offence(stored, &offence))
		return false;
	list(evidence, slot_of(&offence.first), evidence->offences_file.frames.len);
	return true;
}

static bool take_stored_rival(struct lg_evidence_file *evidence, struct lg_span *stored)
{
	struct lg_message message;

	return take_message(stored, &message) && message.kind == LG_DECISION &&
	       evidence->rival_count++ < LG_EVIDENCE_MAX_RIVALS;
}

/* Reads on past a damaged record, until a frame's header is broken too. */
static bool load(struct lg_evidence_file *evidence, struct file *file, record_taker *take,
		 struct lg_log *log, struct lg_error *error)
{
	struct lg_buf *content = &file->damaged;

	if (!lg_directory_load(evidence->directory, file->name, LG_EVIDENCE_MAX_SIZE, content,
			       error))
		return error->code == LG_EMISSING;

	struct lg_span rest = lg_buf_span(content);
	size_t first_fault = SIZE_MAX;

	for (size_t start = 0, end; start < content->len; start = end) {
		bool is_good = take(evidence, &rest);

		end = content->len - rest.len;
		if (is_good)
			lg_put(&file->frames, content->p + start, end - start);
		else
			first_fault = LG_MIN(first_fault, start);
		if (end == start)
			break;
	}
	if (first_fault == SIZE_MAX) {
		lg_buf_free(content);
		return true;
	}
	char *copy = lg_left_out_name(file->name, lg_buf_span(content));

	lg_log(log, LG_WARN,
	       "%s/%s: damaged at byte %zu; %zu of its %zu bytes are left out, and the file is "
	       "copied to %s before it next changes",
	       evidence->directory->path, file->name, first_fault, content->len - file->frames.len,
	       content->len, copy);
	free(copy);
	return true;
}

static bool save(const struct lg_directory *directory, struct file *file, struct lg_error *error)
{
	if (file->damaged.len > 0) {
		char *copy = lg_left_out_name(file->name, lg_buf_span(&file->damaged));
		bool copied =
			lg_directory_save(directory, copy, lg_buf_span(&file->damaged), error);

		free(copy);
		if (!copied)
			return false;
		lg_buf_free(&file->damaged);
	}
	return lg_directory_save(directory, file->name, lg_buf_span(&file->frames), error);
}

struct lg_evidence_file *lg_evidence_open(const struct lg_directory *directory, struct lg_log *log,
					  struct lg_error *error)
{
	struct lg_evidence_file *evidence = LG_NEW(struct lg_evidence_file);

	evidence->directory = directory;
	evidence->offences_file.name = LG_EVIDENCE_FILE;
	evidence->rivals_file.name = LG_RIVALS_FILE;
	if (!load(evidence, &evidence->offences_file, take_stored_offence, log, error) ||
	    !load(evidence, &evidence->rivals_file, take_stored_rival, log, error)) {
		lg_evidence_close(evidence);
		return NULL;
	}
	list_rivals(evidence);
	return evidence;
}

void lg_evidence_close(struct lg_evidence_file *evidence)
{
	if (evidence == NULL)
		return;
	lg_buf_free(&evidence->offences_file.frames);
	lg_buf_free(&evidence->offences_file.damaged);
	lg_buf_free(&evidence->rivals_file.frames);
	lg_buf_free(&evidence->rivals_file.damaged);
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
	struct lg_buf *frames = &evidence->offences_file.frames;
	size_t start = frames->len;

	if (!is_wanted(evidence, &slot))
		return true;
	lg_put_message_frame(frames, &offence->first);
	lg_put_message_frame(frames, &offence->second);

	/* Otherwise one validator's large proposals could keep out the proof against all others. */
	bool gets_half = offence->first.kind == LG_PROPOSAL && count_of(evidence, &slot.signer) > 0;
	bool fits = frames->len <= LG_EVIDENCE_MAX_SIZE / (gets_half ? 2 : 1);

	if (fits && save(evidence->directory, &evidence->offences_file, error)) {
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
	struct lg_span frames = lg_span_after(lg_buf_span(&evidence->offences_file.frames),
					      evidence->entries[index].start);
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
	lg_put_message_frame(&evidence->rivals_file.frames,
			     &(struct lg_message){ LG_DECISION, .decision = *block });
	/* It is listed even if the disk fails, so that a peer cannot make us keep trying. */
	list_rivals(evidence);
	return save(evidence->directory, &evidence->rivals_file, error);
}

const struct lg_block *lg_evidence_rivals(const struct lg_evidence_file *evidence, size_t *count)
{
	*count = evidence->rival_count;
	return evidence->rivals;
}
