/* Virtual time, and a network of reliable streams between parties. One seed gives one run. */
#pragma once

#include "base/bytes.h"
#include "base/containers.h"
#include "base/host.h"
#include "base/rng.h"
#include "gateway/link.h"
#include "wire/endpoint.h"

struct lg_world;
struct lg_party;

/* One party's end of a connection. It stays in place, open or closed, for the world's life. */
struct lg_end {
	struct lg_party *party;
	struct lg_end *other;
	enum lg_protocol protocol;
	struct lg_binding binding;
	bool dialled;
	uint64_t asks_for;	 /* as in struct lg_stream_setup; both ends have it */
	bool is_open, is_closed; /* a listener's opens with the first bytes */
	void *state;		 /* the party's */

	struct lg_list incoming;
	size_t unread_bytes;
	uint64_t last_arrival_ms;
	size_t bytes_per_ms; /* the most that can arrive; 0 for no limit */
	bool is_blocked;     /* by the other end's window */
	struct lg_list_node in_party, in_world;
};

struct lg_party_calls {
	void (*opened)(struct lg_party *party, struct lg_end *end);
	void (*closed)(struct lg_party *party, struct lg_end *end);
	/* Returns how many bytes it took. The rest wait for lg_end_resume. */
	size_t (*receive)(struct lg_party *party, struct lg_end *end, struct lg_span bytes);
	struct lg_blob *(*pull)(struct lg_party *party, struct lg_end *end);
	/* After bytes have arrived, and when lg_party_wake says. */
	void (*run)(struct lg_party *party);
};

/* Embed it in whatever has an address. */
struct lg_party {
	const struct lg_party_calls *calls;
	struct lg_world *world;
	char name[16];
	struct lg_endpoint address;
	struct lg_signer node_key;
	enum lg_protocol best_protocol;
	bool is_listening;
	uint32_t island; /* nothing passes between two islands */
	struct lg_list ends;
	uint64_t wake_ms;
};

struct lg_world_network {
	uint64_t min_delay_ms, max_delay_ms;
	size_t window; /* bytes that may be unread at an end */
};

/* Embed it. Each call may be NULL. */
struct lg_world_watcher {
	/* Sees each frame as it leaves. False loses it, if it is a ledger frame. */
	bool (*sent)(struct lg_world_watcher *watcher, struct lg_end *from, struct lg_blob *frame);
	void (*told)(struct lg_world_watcher *watcher, const struct lg_party *party,
		     enum lg_level level, const char *text);
};

struct lg_event;

struct lg_world {
	uint64_t now_ms;
	int64_t epoch_ms; /* the wall clock when `now_ms` was 0 */
	struct lg_rng rng;
	struct lg_world_network network;
	struct lg_world_watcher *watcher; /* may be NULL */

	struct lg_event *events;
	size_t event_count, event_capacity;
	uint64_t last_order;
	uint32_t party_count;
	struct lg_list ends;
};

/* Its network delays each frame by 1 ms. */
struct lg_world *lg_world_new(uint64_t seed, int64_t epoch_ms);
/* Every party must have hung up first. */
void lg_world_free(struct lg_world *world);

/* Gives the party an address and a node key of its own. It must outlive the world's last run. */
void lg_world_add(struct lg_world *world, struct lg_party *party,
		  const struct lg_party_calls *calls, const char *name);

/* Runs all that is due up to then. False if time stood still because some party never rests. */
LG_MUST_USE bool lg_world_run(struct lg_world *world, uint64_t until_ms);
/* Call it after moving parties between islands. */
void lg_world_reroute(struct lg_world *world);

void lg_party_wake(struct lg_party *party, uint64_t when_ms);
/* The dialler's end, or NULL if the listener cannot be reached. */
struct lg_end *lg_party_dial(struct lg_party *dialler, struct lg_party *listener);
/* The same for a connection that only asks for a status. */
struct lg_end *lg_party_dial_for(struct lg_party *dialler, struct lg_party *listener,
				 uint64_t asks_for);
void lg_party_hang_up_all(struct lg_party *party, bool tells_others);

/* Pulls frames and sends them, while the other end has room. */
void lg_end_flush(struct lg_end *end);
void lg_end_resume(struct lg_end *end);
/* Without `tells_other`, the other end is left holding a dead connection. */
void lg_end_close(struct lg_end *end, bool tells_other);
