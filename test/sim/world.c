/* One queue of events drives the world: frames that arrive, and parties that are due to run. */
#include "sim/world.h"

#include <stdio.h>

#include "base/memory.h"
#include "wire/control.h"

#define MAX_EVENTS_PER_INSTANT 2000000

/* With an end, frames are due to arrive at it. Without, the party is due to run. */
struct lg_event {
	uint64_t ms, order;
	struct lg_party *party;
	struct lg_end *end;
};

struct packet {
	struct lg_list_node node;
	struct lg_blob *frame; /* NULL tells that the other end has closed */
	size_t taken;
	uint64_t arrival_ms;
};

/* The queue of events, a binary heap */

static bool is_sooner(const struct lg_event *a, const struct lg_event *b)
{
	return a->ms != b->ms ? a->ms < b->ms : a->order < b->order;
}

static void schedule(struct lg_party *party, struct lg_end *end, uint64_t ms)
{
	struct lg_world *world = party->world;
	struct lg_event event = { ms, ++world->last_order, party, end };
	size_t place = world->event_count++;

	LG_GROW(world->events, world->event_capacity, world->event_count);
	for (; place > 0 && is_sooner(&event, &world->events[(place - 1) / 2]);
	     place = (place - 1) / 2)
		world->events[place] = world->events[(place - 1) / 2];
	world->events[place] = event;
}

static struct lg_event take_soonest(struct lg_world *world)
{
	struct lg_event *events = world->events;
	struct lg_event soonest = events[0], last = events[--world->event_count];
	size_t place = 0;

	for (size_t child = 1; child < world->event_count; place = child, child = 2 * child + 1) {
		child += child + 1 < world->event_count &&
			 is_sooner(&events[child + 1], &events[child]);
		if (!is_sooner(&events[child], &last))
			break;
		events[place] = events[child];
	}
	events[place] = last;
	return soonest;
}

void lg_party_wake(struct lg_party *party, uint64_t when_ms)
{
	when_ms = LG_MAX(when_ms, party->world->now_ms);
	if (when_ms < party->wake_ms) {
		party->wake_ms = when_ms;
		schedule(party, NULL, when_ms);
	}
}

/* Connections */

static struct lg_end *new_end(struct lg_party *party, enum lg_protocol protocol)
{
	struct lg_end *end = LG_NEW(struct lg_end);

	end->party = party;
	end->protocol = protocol;
	lg_list_append(&party->ends, &end->in_party);
	lg_list_append(&party->world->ends, &end->in_world);
	return end;
}

static void open_end(struct lg_end *end)
{
	end->is_open = true;
	end->party->calls->opened(end->party, end);
	lg_party_wake(end->party, 0);
}

struct lg_end *lg_party_dial(struct lg_party *dialler, struct lg_party *listener)
{
	return lg_party_dial_for(dialler, listener, 0);
}

struct lg_end *lg_party_dial_for(struct lg_party *dialler, struct lg_party *listener,
				 uint64_t asks_for)
{
	if (!listener->is_listening || listener->island != dialler->island)
		return NULL;

	enum lg_protocol protocol = LG_MAX(dialler->best_protocol, listener->best_protocol);
	struct lg_end *end = new_end(dialler, protocol);

	end->dialled = true;
	end->other = new_end(listener, protocol);
	end->other->other = end;
	end->other->asks_for = end->asks_for = asks_for;
	lg_store_be(end->binding.bytes, sizeof(uint64_t), dialler->world->ends.count);
	end->other->binding = end->binding;
	open_end(end);
	return end;
}

/* Takes the frame. */
static void post(struct lg_end *to, struct lg_blob *frame)
{
	struct lg_world *world = to->party->world;
	const struct lg_world_network *network = &world->network;

	to->unread_bytes += frame != NULL ? frame->len : 0;
	if (to->is_closed) {
		lg_blob_release(frame);
		return;
	}

	struct packet *packet = LG_NEW(struct packet);
	uint64_t arrival_ms =
		world->now_ms + network->min_delay_ms +
		lg_rng_below(&world->rng, network->max_delay_ms - network->min_delay_ms + 1);

	if (to->bytes_per_ms > 0 && frame != NULL)
		arrival_ms =
			LG_MAX(arrival_ms, to->last_arrival_ms) + frame->len / to->bytes_per_ms;
	if (arrival_ms > to->last_arrival_ms || to->incoming.count == 0) {
		to->last_arrival_ms = arrival_ms;
		schedule(to->party, to, arrival_ms);
	}
	*packet = (struct packet){ .frame = frame, .arrival_ms = to->last_arrival_ms };
	lg_list_append(&to->incoming, &packet->node);
}

static void drop_first_packet(struct lg_end *end)
{
	struct packet *packet = LG_LIST_ITEM(lg_list_pop(&end->incoming), struct packet, node);

	lg_blob_release(packet->frame);
	free(packet);
}

void lg_end_close(struct lg_end *end, bool tells_other)
{
	if (end->is_closed)
		return;
	end->is_closed = true;
	lg_list_remove(&end->party->ends, &end->in_party);
	while (end->incoming.count > 0)
		drop_first_packet(end);
	if (tells_other)
		post(end->other, NULL);
	if (end->is_open)
		end->party->calls->closed(end->party, end);
	end->is_open = false;
	lg_party_wake(end->party, 0);
}

void lg_party_hang_up_all(struct lg_party *party, bool tells_others)
{
	LG_LIST_FOR_EACH (struct lg_end, end, &party->ends, in_party)
		lg_end_close(end, tells_others);
}

/* A real stream loses nothing, so the two sides' counts of tokens must not drift apart. */
static void refund_token(struct lg_end *sender, enum lg_kind kind)
{
	struct lg_buf buf = { 0 };

	if (sender->protocol != LG_PROTOCOL_LEDGERKIT || kind == LG_KINDS)
		return;
	lg_put_grant_frame(&buf, (struct lg_grant){ (uint8_t)kind, 1 });
	post(sender, lg_blob_take(&buf));
}

void lg_end_flush(struct lg_end *end)
{
	struct lg_world *world = end->party->world;
	struct lg_world_watcher *watcher = world->watcher;
	struct lg_blob *frame;

	while (end->is_open) {
		end->is_blocked = end->other->unread_bytes >= world->network.window;
		if (end->is_blocked || (frame = end->party->calls->pull(end->party, end)) == NULL)
			return;

		uint16_t type = (uint16_t)lg_load_be(frame->bytes + 2, 2);

		if (watcher != NULL && watcher->sent != NULL &&
		    !watcher->sent(watcher, end, frame) &&
		    lg_frame_spec(type).family == LG_FAMILY_LEDGER) {
			refund_token(end, lg_kind_of(type));
			lg_blob_release(frame);
		} else {
			post(end->other, frame);
		}
	}
}

static void deliver(struct lg_end *end)
{
	struct lg_party *party = end->party;
	struct packet *packet;

	while (party->island == end->other->party->island &&
	       (packet = LG_LIST_ITEM(end->incoming.first, struct packet, node)) != NULL &&
	       packet->arrival_ms <= party->world->now_ms) {
		if (packet->frame == NULL) {
			lg_end_close(end, false);
			return;
		}
		if (!end->is_open)
			open_end(end);

		size_t taken = party->calls->receive(
			party, end, lg_span_after(lg_blob_span(packet->frame), packet->taken));

		lg_party_wake(party, 0);
		end->unread_bytes -= taken;
		packet->taken += taken;
		if (packet->taken < packet->frame->len)
			break;
		drop_first_packet(end);
	}
	if (end->other->is_blocked)
		lg_end_flush(end->other);
}

void lg_end_resume(struct lg_end *end)
{
	schedule(end->party, end, end->party->world->now_ms);
}

/* The world */

struct lg_world *lg_world_new(uint64_t seed, int64_t epoch_ms)
{
	struct lg_world *world = LG_NEW(struct lg_world);

	world->epoch_ms = epoch_ms;
	world->rng.state = seed;
	world->network = (struct lg_world_network){ 1, 1, LG_MIB };
	return world;
}

void lg_world_free(struct lg_world *world)
{
	LG_LIST_FOR_EACH (struct lg_end, end, &world->ends, in_world)
		free(end);
	free(world->events);
	free(world);
}

void lg_world_add(struct lg_world *world, struct lg_party *party,
		  const struct lg_party_calls *calls, const char *name)
{
	*party = (struct lg_party){ .calls = calls,
				    .world = world,
				    .address = { { [10] = 0xff, 0xff, 10 }, LG_DEFAULT_PORT },
				    .wake_ms = LG_NEVER };
	lg_store_be(party->address.ip + 13, 3, ++world->party_count);

	uint8_t seed[sizeof party->node_key.seed] = { 0 };

	memcpy(seed, party->address.ip, sizeof party->address.ip);
	lg_signer_from_seed(&party->node_key, seed);
	snprintf(party->name, sizeof party->name, "%s", name);
}

void lg_world_reroute(struct lg_world *world)
{
	LG_LIST_FOR_EACH (struct lg_end, end, &world->ends, in_world)
		if (end->incoming.count > 0)
			lg_end_resume(end);
}

bool lg_world_run(struct lg_world *world, uint64_t until_ms)
{
	uint64_t events_this_instant = 0;

	while (world->event_count > 0 && world->events[0].ms <= until_ms) {
		struct lg_event event = take_soonest(world);

		events_this_instant = event.ms == world->now_ms ? events_this_instant + 1 : 0;
		if (events_this_instant > MAX_EVENTS_PER_INSTANT)
			return false;
		world->now_ms = event.ms;
		if (event.end != NULL) {
			deliver(event.end);
		} else if (event.ms == event.party->wake_ms) {
			event.party->wake_ms = LG_NEVER;
			event.party->calls->run(event.party);
		}
	}
	world->now_ms = LG_MAX(world->now_ms, until_ms);
	return true;
}
