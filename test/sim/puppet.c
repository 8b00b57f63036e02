/* Each connection has a real link, for pings and grants, and a list of frames still to send. */
#include "sim/puppet.h"

#include "base/memory.h"

struct line {
	struct lg_link *link;
	struct lg_blob **script;
	size_t sent, count, capacity;
};

static struct lg_puppet *puppet_of(struct lg_party *party)
{
	return LG_CONTAINER_OF(party, struct lg_puppet, party);
}

static void opened(struct lg_party *party, struct lg_end *end)
{
	struct line *line = LG_NEW(struct line);
	struct lg_link_options options = { .protocol = end->protocol,
					   .features = puppet_of(party)->features,
					   .binding = end->binding,
					   .dialled = end->dialled };

	if ((options.features & LG_FEATURE_NODE_KEY) != 0)
		options.node_key = &party->node_key;
	line->link = lg_link_new(&options, party->world->now_ms);
	end->state = line;
}

static void closed(struct lg_party *party, struct lg_end *end)
{
	struct line *line = end->state;

	(void)party;
	while (line->sent < line->count)
		lg_blob_release(line->script[line->sent++]);
	lg_link_free(line->link);
	free(line->script);
	free(line);
}

static size_t receive(struct lg_party *party, struct lg_end *end, struct lg_span bytes)
{
	struct lg_puppet *puppet = puppet_of(party);
	struct lg_frame frame = lg_frame_of(bytes);
	struct lg_span rest = bytes;
	struct lg_link_frame in;
	struct lg_error error;

	if (puppet->is_deaf)
		return 0;
	while (lg_link_read(((struct line *)end->state)->link, &rest, party->world->now_ms, &in,
			    &error) == LG_LINK_FRAME)
		continue;
	if (puppet->heard != NULL)
		puppet->heard(puppet, end, &frame);
	return bytes.len;
}

static struct lg_blob *pull(struct lg_party *party, struct lg_end *end)
{
	struct line *line = end->state;
	uint64_t now_ms = party->world->now_ms;
	struct lg_blob *frame = lg_link_pull(line->link, now_ms);

	if (frame != NULL || line->sent == line->count)
		return frame;
	if ((puppet_of(party)->features & LG_FEATURE_NODE_KEY) != 0 &&
	    !lg_link_is_settled(line->link))
		return NULL;
	frame = line->script[line->sent];
	if (puppet_of(party)->keeps_limits) {
		enum lg_kind kind = lg_kind_of(lg_frame_of(lg_blob_span(frame)).type);

		if (kind != LG_KINDS && lg_link_room(line->link, kind, now_ms) == 0) {
			lg_party_wake(party, lg_link_room_ms(line->link, kind, now_ms));
			return NULL;
		}
		lg_link_send(line->link, frame);
		lg_blob_release(frame);
		frame = lg_link_pull(line->link, now_ms);
	}
	if (++line->sent == line->count)
		line->sent = line->count = 0;
	return frame;
}

static void run(struct lg_party *party)
{
	LG_LIST_FOR_EACH (struct lg_end, end, &party->ends, in_party)
		lg_end_flush(end);
}

void lg_puppet_init(struct lg_puppet *puppet, struct lg_world *world, const char *name,
		    enum lg_protocol protocol)
{
	static const struct lg_party_calls calls = { opened, closed, receive, pull, run };

	*puppet = (struct lg_puppet){ .features = LG_FEATURE_GRANTS };
	lg_world_add(world, &puppet->party, &calls, name);
	puppet->party.best_protocol = protocol;
	puppet->party.is_listening = true;
}

struct lg_end *lg_puppet_reach(struct lg_puppet *puppet, struct lg_party *party)
{
	LG_LIST_FOR_EACH (struct lg_end, end, &puppet->party.ends, in_party) {
		if (end->other->party != party || !end->is_open || end->asks_for != 0)
			continue;
		if (!end->other->is_closed)
			return end;
		lg_end_close(end, false);
	}
	return lg_party_dial(&puppet->party, party);
}

void lg_puppet_send(struct lg_end *end, struct lg_span frame)
{
	if (end == NULL || !end->is_open)
		return;

	struct line *line = end->state;

	LG_GROW(line->script, line->capacity, line->count + 1);
	line->script[line->count++] = lg_blob_new(frame);
	lg_party_wake(end->party, 0);
}

size_t lg_puppet_backlog(const struct lg_end *end)
{
	const struct line *line = end->state;

	return end->is_open ? line->count - line->sent : 0;
}
