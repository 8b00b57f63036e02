#include "spork/spork.h"

#include "base/memory.h"
#include "wire/frame.h"

#define GOVERNED_FLAG 1
/* The two empty fields of an entry without a co-signer, which its hash leaves out. */
#define NO_COSIGNER_SIZE 4

enum lg_spork_type lg_spork_type_of(struct lg_span body)
{
	return lg_spork_type_numbered(lg_read_u16(&(struct lg_reader){ .rest = body }));
}

/* The log */

static struct lg_spork_entry read_entry(struct lg_reader *reader)
{
	struct lg_spork_entry entry = { .time = lg_read_i64(reader) };

	entry.signer = lg_read_sized(reader);
	lg_read_into(reader, &entry.digest, sizeof entry.digest);
	entry.signature = lg_read_sized(reader);
	entry.cosigner = lg_read_sized(reader);
	entry.cosignature = lg_read_sized(reader);
	if (entry.cosigner.len == 0 || entry.cosignature.len == 0)
		entry.cosigner.len = entry.cosignature.len = 0;
	return entry;
}

static void put_entry(struct lg_buf *out, const struct lg_spork_entry *entry)
{
	lg_put_i64(out, entry->time);
	lg_put_sized(out, entry->signer);
	lg_put_span(out, LG_SPAN_OF(entry->digest));
	lg_put_sized(out, entry->signature);
	lg_put_sized(out, entry->cosigner);
	lg_put_sized(out, entry->cosignature);
}

bool lg_spork_next_entry(struct lg_span *log, struct lg_spork_entry *entry)
{
	struct lg_reader reader = { .rest = *log };

	if (log->len == 0)
		return false;
	*entry = read_entry(&reader);
	*log = reader.rest;
	return !reader.ran_out;
}

/* `fields` runs from the type through the previous data. */
static struct lg_hash digest_of(struct lg_span fields, struct lg_span log)
{
	struct lg_hash log_hash;
	struct lg_span so_far = lg_span_text("");
	struct lg_spork_entry entry;

	for (struct lg_span before = log; lg_spork_next_entry(&log, &entry); before = log) {
		size_t len =
			before.len - log.len - (entry.cosigner.len == 0 ? NO_COSIGNER_SIZE : 0);

		log_hash = lg_hash_of_parts((struct lg_span[]){ so_far, { before.p, len } }, 2);
		so_far = LG_SPAN_OF(log_hash);
	}
	return lg_hash_of_parts((struct lg_span[]){ fields, so_far }, 2);
}

/* Parsing */

static void put_header(struct lg_buf *out, const struct lg_spork *spork)
{
	lg_put_u16(out, lg_spork_specs[spork->type].number);
	lg_put_u16(out, spork->flags);
	lg_put_zeros(out, 4);
	lg_put_i64(out, spork->time);
	lg_put_i64(out, spork->previous_time);
	lg_put_zeros(out, 8);
}

static bool take_data(const struct lg_spork *spork, const char *what, struct lg_reader *reader,
		      struct lg_buf *out, size_t *size, struct lg_error *error)
{
	size_t start = out->len;
	bool holds = lg_spork_data_take(spork->type, reader, out, error);

	*size = out->len - start;
	return holds || lg_fail_in(error, "its %s", what);
}

/* Appends the canonical body. Of the data it fills in only the sizes, since `out` may move. */
static bool take_body(struct lg_spork *spork, struct lg_span body, struct lg_buf *out,
		      struct lg_error *error)
{
	struct lg_reader reader = { .rest = lg_span_after(body, 2) };

	spork->flags = lg_read_u16(&reader);
	lg_read_span(&reader, 4);
	spork->time = lg_read_i64(&reader);
	spork->previous_time = lg_read_i64(&reader);
	lg_read_span(&reader, 8);
	put_header(out, spork);
	if (!take_data(spork, "data", &reader, out, &spork->data.len, error) ||
	    !take_data(spork, "previous data", &reader, out, &spork->previous_data.len, error))
		return false;
	lg_put_sized(out, lg_read_sized(&reader));
	lg_put_sized(out, lg_read_sized(&reader));
	spork->log_count = lg_read_u32(&reader);
	if (spork->log_count > LG_SPORK_MAX_LOG)
		return lg_fail(error, LG_EINVALID, "its log has more than %d entries",
			       LG_SPORK_MAX_LOG);
	lg_put_u32(out, (uint32_t)spork->log_count);
	for (size_t i = 0; i < spork->log_count && !reader.ran_out; i++) {
		struct lg_spork_entry entry = read_entry(&reader);

		put_entry(out, &entry);
	}
	if (reader.ran_out)
		return lg_fail(error, LG_EINVALID, "it ends early");
	return reader.rest.len == 0 ||
	       lg_fail(error, LG_EINVALID, "%zu bytes follow its end", reader.rest.len);
}

static struct lg_span signed_fields(const struct lg_spork *spork)
{
	return (struct lg_span){ spork->body.p, LG_SPORK_HEADER_SIZE + spork->data.len +
							spork->previous_data.len };
}

static void find_fields(struct lg_spork *spork)
{
	spork->body = lg_frame_of(lg_blob_span(spork->canonical)).body;

	struct lg_reader reader = { .rest = lg_span_after(spork->body, LG_SPORK_HEADER_SIZE) };

	spork->data = lg_read_span(&reader, spork->data.len);
	spork->previous_data = lg_read_span(&reader, spork->previous_data.len);
	spork->signature = lg_read_sized(&reader);
	spork->cosignature = lg_read_sized(&reader);
	lg_read_u32(&reader);
	spork->log = reader.rest;
	spork->digest = digest_of(signed_fields(spork), spork->log);
}

static struct lg_blob *frame_to_pass_on(const struct lg_spork *spork, struct lg_span received)
{
	struct lg_buf out = { 0 };
	struct lg_error ignored;
	bool parses =
		lg_span_equal(received, spork->body) ||
		(spork->body.len <= LG_SPORK_MAX_SIZE &&
		 take_body(&(struct lg_spork){ .type = spork->type }, spork->body, &out, &ignored));

	lg_buf_free(&out);
	if (parses)
		return lg_blob_share(spork->canonical);
	lg_put_frame(&out, &(struct lg_frame){ LG_FRAME_PUBLISH_SPORK, received });
	return lg_blob_take(&out);
}

struct lg_spork *lg_spork_parse(struct lg_span body, struct lg_error *error)
{
	struct lg_spork spork = { lg_spork_type_of(body), .owners = 1 };
	struct lg_buf out = { 0 };

	if (spork.type == LG_SPORK_TYPES || body.len > LG_SPORK_MAX_SIZE) {
		lg_error_set(error, LG_EINVALID, "the spork is %s",
			     spork.type == LG_SPORK_TYPES ? "of no known type" : "over 16 MiB");
		return NULL;
	}

	size_t begun = lg_frame_begin(&out, LG_FRAME_PUBLISH_SPORK);

	if (!take_body(&spork, body, &out, error)) {
		lg_error_locate(error, "a malformed %s spork", lg_spork_specs[spork.type].name);
		lg_buf_free(&out);
		return NULL;
	}
	lg_length_end(&out, begun);
	spork.canonical = lg_blob_take(&out);
	find_fields(&spork);
	spork.frame = frame_to_pass_on(&spork, body);
	return lg_memdup(&spork, sizeof spork);
}

struct lg_spork *lg_spork_share(struct lg_spork *spork)
{
	spork->owners++;
	return spork;
}

void lg_spork_release(struct lg_spork *spork)
{
	if (spork == NULL || --spork->owners > 0)
		return;
	lg_blob_release(spork->frame);
	lg_blob_release(spork->canonical);
	free(spork);
}

/* Signing */

/* Appends the signature or, if there is one already, the co-signature, and then the log. */
static struct lg_spork *sign(struct lg_span fields, const struct lg_spork *rest,
			     const struct lg_p521_signer *signer, struct lg_error *error)
{
	struct lg_hash digest = digest_of(fields, rest->log);
	struct lg_buf body = { 0 }, signature = { 0 };

	lg_p521_sign(&signature, signer, &digest);
	lg_put_span(&body, fields);
	if (rest->signature.len > 0)
		lg_put_sized(&body, rest->signature);
	lg_put_sized(&body, lg_buf_span(&signature));
	if (rest->signature.len == 0)
		lg_put_u16(&body, 0);
	lg_put_u32(&body, (uint32_t)rest->log_count);
	lg_put_span(&body, rest->log);

	struct lg_spork *spork = lg_spork_parse(lg_buf_span(&body), error);

	lg_buf_free(&body);
	lg_buf_free(&signature);
	return spork;
}

static void build_on(struct lg_spork *next, const struct lg_spork_plan *plan, struct lg_buf *log)
{
	const struct lg_spork *base = plan->base->spork;

	next->time = LG_MAX(next->time, base->time + (base->time < INT64_MAX));
	next->previous_time = plan->data != NULL ? base->time : base->previous_time;
	next->previous_data = plan->data != NULL ? base->data : base->previous_data;
	next->data = base->data;
	next->log_count = base->log_count + 1;
	lg_put_span(log, base->log);
	put_entry(log, &(struct lg_spork_entry){ base->time, lg_p521_key_span(&plan->base->signer),
						 base->signature,
						 lg_p521_key_span(&plan->base->cosigner),
						 base->cosignature, base->digest });
	next->log = lg_buf_span(log);
}

struct lg_spork *lg_spork_propose(const struct lg_spork_plan *plan,
				  const struct lg_p521_signer *signer, struct lg_error *error)
{
	struct lg_spork next = { plan->type, LG_SPORK_SIGNS_BYTES, .time = plan->time };
	struct lg_buf fields = { 0 }, log = { 0 };

	if (lg_spork_specs[plan->type].is_governed)
		next.flags |= GOVERNED_FLAG;
	if (plan->base != NULL)
		build_on(&next, plan, &log);
	put_header(&fields, &next);
	lg_put_span(&fields, plan->data != NULL ? lg_buf_span(plan->data) : next.data);
	if (plan->base != NULL)
		lg_put_span(&fields, next.previous_data);
	else
		lg_put_spork_empty(&fields, plan->type);

	struct lg_spork *proposal = sign(lg_buf_span(&fields), &next, signer, error);

	lg_buf_free(&fields);
	lg_buf_free(&log);
	return proposal;
}

struct lg_spork *lg_spork_cosign(const struct lg_spork *proposal,
				 const struct lg_p521_signer *signer, struct lg_error *error)
{
	return sign(signed_fields(proposal), proposal, signer, error);
}
