/*
 * Keeps a cursor for each open request, and reads the next reply from the stores only when it is
 * asked for, so a slow asker costs no memory.
 */
#include "feed/server.h"

#include "base/containers.h"
#include "base/memory.h"

/* Refusals that may wait to be sent. An asker who causes more is not reading its replies. */
#define MAX_REFUSALS 64

enum stage { UNUSED, SEND_ENTRIES, SEND_BLOB, SEND_DONE };

struct request {
	enum stage stage;
	uint64_t id;
	enum lg_feed_done_code code;
	struct lg_feed_store *store; /* NULL if what was asked for is not here */
	uint64_t cursor;	     /* the next seqno or offset */

	uint64_t from, last, flags;
	bool is_referral; /* it named a node, and gets only entry 1 of the journal */

	struct lg_digest digest;
	uint64_t size;
};

struct lg_feed_server {
	const struct lg_feed_set *served;
	struct request requests[LG_FEED_MAX_REQUESTS];
	size_t turn;
	uint64_t refusals[MAX_REFUSALS];
	size_t refusal_count;

	struct lg_map forks_told; /* by author */
	struct lg_lru wants;
	bool has_new_wants;
	uint64_t revision_seen;
};

struct lg_feed_server *lg_feed_server_new(const struct lg_feed_set *served)
{
	struct lg_feed_server *server = LG_NEW(struct lg_feed_server);

	server->served = served;
	server->forks_told = LG_MAP(struct lg_feed_key, uint64_t);
	server->wants = LG_LRU(struct lg_digest, bool, LG_FEED_MAX_WANTS);
	return server;
}

void lg_feed_server_free(struct lg_feed_server *server)
{
	lg_map_free(&server->forks_told);
	lg_lru_free(&server->wants);
	free(server);
}

struct lg_feed_store *lg_feed_set_find(const struct lg_feed_set *served,
				       const struct lg_feed_key *author)
{
	for (size_t i = 0; i < served->count; i++)
		if (lg_feed_key_equal(&lg_feed_store_summary(served->stores[i])->author, author))
			return served->stores[i];
	return NULL;
}

static struct lg_feed_store *find_journal(const struct lg_feed_set *served,
					  const struct lg_feed_key *node)
{
	for (size_t i = 0; i < served->count; i++) {
		const struct lg_same_as *voucher = lg_feed_store_voucher(served->stores[i]);

		if (voucher != NULL && voucher->is_journal &&
		    lg_feed_key_equal(&voucher->key, node))
			return served->stores[i];
	}
	return NULL;
}

static struct lg_feed_store *find_blob(const struct lg_feed_set *served,
				       const struct lg_digest *digest, uint64_t *size)
{
	for (size_t i = 0; i < served->count; i++)
		if (lg_feed_store_blob(served->stores[i], digest, size) == LG_BLOB_HELD)
			return served->stores[i];
	return NULL;
}

static uint64_t head_of(const struct lg_feed_store *store)
{
	return lg_feed_store_summary(store)->head.self.seqno;
}

/* Requests */

static void select_entries(struct request *request, uint64_t from, uint64_t last, uint64_t flags)
{
	request->stage = SEND_ENTRIES;
	request->from = from;
	request->last = last;
	request->flags = flags;
	request->cursor = flags & LG_FEED_WITH_POOLS ? 1 : from;
}

static void open_range(const struct lg_feed_set *served, const struct lg_feed_range *range,
		       struct request *request)
{
	request->store = lg_feed_set_find(served, &range->author);
	if (request->store != NULL) {
		uint64_t head = head_of(request->store);

		select_entries(request, range->from,
			       range->to != 0 ? LG_MIN(range->to, head) : head, range->flags);
		request->code = range->to > head ? LG_FEED_NOT_HELD : LG_FEED_COMPLETE;
	} else if (range->from == 1) {
		/* A request by a node's key gets entry 1 of its journal, which has the real key. */
		request->store = find_journal(served, &range->author);
		request->is_referral = true;
		if (request->store != NULL)
			select_entries(request, 1, 1, 0);
	}
}

static void open_by_id(const struct lg_feed_set *served, const struct lg_feed_message *message,
		       struct request *request)
{
	struct lg_feed_entry entry;

	for (size_t i = 0; i < served->count && request->store == NULL; i++) {
		if (lg_feed_store_find(served->stores[i], &message->by_id.id, &entry)) {
			request->store = served->stores[i];
			request->code = LG_FEED_COMPLETE;
			select_entries(request, entry.self.seqno, entry.self.seqno,
				       message->by_id.flags);
		}
	}
}

static void open_blob(const struct lg_feed_set *served, const struct lg_feed_message *message,
		      struct request *request)
{
	request->store = find_blob(served, &message->get.digest, &request->size);
	if (request->store == NULL)
		return;
	request->digest = message->get.digest;
	request->cursor = message->get.offset;
	request->code = request->size > message->get.max_size ? LG_FEED_REFUSED : LG_FEED_COMPLETE;
	request->stage = request->code == LG_FEED_COMPLETE ? SEND_BLOB : SEND_DONE;
}

/* An id of 0 finds an unused request. */
static struct request *find_request(struct lg_feed_server *server, uint64_t id)
{
	for (size_t i = 0; i < LG_COUNT(server->requests); i++)
		if (server->requests[i].id == id)
			return &server->requests[i];
	return NULL;
}

static bool open_request(struct lg_feed_server *server, const struct lg_feed_message *message,
			 struct lg_error *error)
{
	struct request *request = find_request(server, 0);

	if (message->request == 0 || find_request(server, message->request) != NULL)
		return lg_fail(error, LG_EINVALID, "a feed request's number is 0, or is in use");
	if (request == NULL && server->refusal_count == MAX_REFUSALS)
		return lg_fail(error, LG_EINVALID, "it keeps more than %d feed requests open",
			       LG_FEED_MAX_REQUESTS);
	if (request == NULL) {
		server->refusals[server->refusal_count++] = message->request;
		return true;
	}
	*request = (struct request){ SEND_DONE, message->request, .code = LG_FEED_NOT_HELD };
	if (message->type == LG_FRAME_FEED_REQUEST_RANGE)
		open_range(server->served, &message->range, request);
	else if (message->type == LG_FRAME_FEED_REQUEST_BY_ID)
		open_by_id(server->served, message, request);
	else
		open_blob(server->served, message, request);
	return true;
}

static void cancel(struct lg_feed_server *server, uint64_t id)
{
	struct request *request = find_request(server, id);

	if (id != 0 && request != NULL) {
		request->stage = SEND_DONE;
		request->code = LG_FEED_CANCELLED;
	}
}

bool lg_feed_server_receive(struct lg_feed_server *server, const struct lg_feed_message *message,
			    struct lg_error *error)
{
	switch (message->type) {
	case LG_FRAME_FEED_REQUEST_RANGE:
	case LG_FRAME_FEED_REQUEST_BY_ID:
	case LG_FRAME_BLOB_GET:
		return open_request(server, message, error);
	case LG_FRAME_FEED_CANCEL:
		cancel(server, message->request);
		return true;
	case LG_FRAME_BLOB_WANT:
		for (size_t i = 0; i < message->list.count; i++)
			lg_lru_put(&server->wants, &message->list.blobs[i].digest);
		server->has_new_wants = true;
		return true;
	default:
		return true;
	}
}

/* Replies */

void lg_put_stored_entry(struct lg_buf *out, struct lg_feed_store *store, uint64_t request,
			 const struct lg_feed_entry *entry, size_t attachment_bytes)
{
	struct lg_owned_payload owned;
	struct lg_feed_content content;

	lg_feed_store_payload(store, entry, attachment_bytes, &owned, &content);
	lg_put_entry_frame(out, request, entry, &owned.payload);
	lg_owned_payload_free(&owned);
}

static void put_done(struct lg_buf *out, uint64_t id, enum lg_feed_done_code code, uint64_t head)
{
	lg_put_feed_frame(
		out, &(struct lg_feed_message){ LG_FRAME_FEED_DONE, id, .done = { code, head } });
}

static bool send_done(struct request *request, struct lg_buf *out)
{
	bool is_of_feed = request->from != 0 && !request->is_referral;

	put_done(out, request->id, request->code, is_of_feed ? head_of(request->store) : 0);
	*request = (struct request){ 0 };
	return true;
}

static bool send_proof(struct lg_feed_server *server, const struct request *request,
		       struct lg_buf *out)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(request->store);

	if (feed->fork == 0 || request->is_referral)
		return false;

	uint64_t *told = lg_map_put(&server->forks_told, &feed->author);

	if (*told == feed->fork)
		return false;
	*told = feed->fork;
	lg_put_fork_frame(out, feed->proof);
	return true;
}

/* Finds the next entry to send: of the first entry's pool, of the range, or of the last's pool. */
static bool find_next(struct request *request, struct lg_feed_entry *entry)
{
	while (request->from <= request->last) {
		uint64_t seqno = request->cursor;

		if (seqno >= request->from && seqno <= request->last) {
			bool found = lg_feed_store_next(request->store, seqno, entry);

			if (!found || entry->self.seqno != seqno)
				request->code = LG_FEED_NOT_HELD;
			if (found && entry->self.seqno <= request->last)
				return true;
			request->cursor = request->last + 1;
			continue;
		}
		if (!(request->flags & LG_FEED_WITH_POOLS))
			return false;
		seqno = lg_lipmaa_pool_from(seqno < request->from ? request->from : request->last,
					    seqno);
		if (seqno == 0 || seqno > head_of(request->store))
			return false;
		if (lg_feed_store_get(request->store, seqno, entry))
			return true;
		if (seqno == request->from)
			request->code = LG_FEED_NOT_HELD;
		request->cursor = seqno + 1;
	}
	return false;
}

static bool send_entry(struct request *request, size_t max_inline, struct lg_buf *out)
{
	const struct lg_feed_summary *feed = lg_feed_store_summary(request->store);
	bool is_live = request->flags & LG_FEED_LIVE;
	struct lg_feed_entry entry;

	if (is_live)
		request->last = feed->head.self.seqno;
	if (find_next(request, &entry) && (feed->fork == 0 || entry.self.seqno < feed->fork)) {
		bool is_asked =
			entry.self.seqno >= request->from && entry.self.seqno <= request->last;

		if (!is_asked || request->flags & LG_FEED_NO_CONTENT)
			lg_put_entry_frame(out, request->id, &entry, NULL);
		else
			lg_put_stored_entry(out, request->store, request->id, &entry,
					    request->flags & LG_FEED_WITH_ATTACHMENTS ? max_inline
										      : 0);
		request->cursor = entry.self.seqno + 1;
		return true;
	}
	if (feed->fork != 0 && !request->is_referral)
		request->code = LG_FEED_FORKED;
	else if (is_live && !lg_feed_entry_ends(&feed->head))
		return false;
	return send_done(request, out);
}

static bool send_chunk(struct request *request, struct lg_buf *out)
{
	struct lg_feed_message message = { LG_FRAME_BLOB_DATA, request->id,
					   .data.offset = request->cursor };
	struct lg_buf chunk = { 0 };
	bool has_chunk = lg_feed_store_slice(request->store, &request->digest, request->cursor,
					     LG_FEED_MAX_CHUNK, &chunk);

	message.data.bytes = lg_buf_span(&chunk);
	if (has_chunk)
		lg_put_feed_frame(out, &message);
	else if (request->cursor < request->size)
		request->code = LG_FEED_NOT_HELD;
	request->cursor += chunk.len;
	lg_buf_free(&chunk);
	return has_chunk || send_done(request, out);
}

static bool serve(struct lg_feed_server *server, struct request *request, struct lg_buf *out)
{
	switch (request->stage) {
	case SEND_ENTRIES:
		return send_proof(server, request, out) ||
		       send_entry(request, server->served->max_inline, out);
	case SEND_BLOB:
		return send_chunk(request, out);
	case SEND_DONE:
		return send_done(request, out);
	default:
		return false;
	}
}

static bool send_haves(struct lg_feed_server *server, struct lg_buf *out)
{
	struct lg_feed_message have = { .type = LG_FRAME_BLOB_HAVE };
	uint64_t revision = 0;

	for (size_t i = 0; i < server->served->count; i++)
		revision += lg_feed_store_summary(server->served->stores[i])->revision;
	if (revision == server->revision_seen && !server->has_new_wants)
		return false;
	for (const void *want = lg_lru_next(&server->wants, NULL);
	     want != NULL && have.list.count < LG_FEED_MAX_LISTED;
	     want = lg_lru_next(&server->wants, want)) {
		struct lg_feed_blob *blob = &have.list.blobs[have.list.count];

		memcpy(&blob->digest, lg_lru_key_of(&server->wants, want), sizeof blob->digest);
		if (find_blob(server->served, &blob->digest, &blob->size) != NULL)
			have.list.count++;
	}
	for (size_t i = 0; i < have.list.count; i++)
		lg_lru_remove(&server->wants, &have.list.blobs[i].digest);
	server->revision_seen = revision;
	server->has_new_wants = have.list.count == LG_FEED_MAX_LISTED;
	if (have.list.count > 0)
		lg_put_feed_frame(out, &have);
	return have.list.count > 0;
}

bool lg_feed_server_next(struct lg_feed_server *server, struct lg_buf *out)
{
	if (server->refusal_count > 0) {
		put_done(out, server->refusals[--server->refusal_count], LG_FEED_REFUSED, 0);
		return true;
	}
	if (send_haves(server, out))
		return true;
	for (size_t tried = 0; tried < LG_COUNT(server->requests); tried++) {
		server->turn = (server->turn + 1) % LG_COUNT(server->requests);
		if (serve(server, &server->requests[server->turn], out))
			return true;
	}
	return false;
}
