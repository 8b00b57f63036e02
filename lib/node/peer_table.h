/* The peers that a node knows of, and when to dial each. It opens no socket and reads no clock. */
#pragma once

#include "api/api.h"
#include "base/containers.h"

#define LG_PEER_TABLE_MAX 1000
/* How many links the node keeps to peers that the operator did not name. */
#define LG_PEER_MAX_DISCOVERED 32

/* The peers that the operator has named. */
struct lg_peer_list {
	struct lg_pinned_host *items;
	size_t count;
};

/* In order of standing: a full table forgets the lowest first. */
enum lg_peer_source {
	LG_PEER_FROM_STRANGER, /* in the list of a peer that the operator did not name */
	LG_PEER_FROM_HELLO,    /* it lasts as long as its connection */
	LG_PEER_FROM_LIST,     /* of a configured peer; this and the next are dialled */
	LG_PEER_FROM_OPERATOR,
};

struct lg_peer {
	struct lg_known_peer known;
	enum lg_peer_source source;
	size_t connections; /* open or being dialled; it is not forgotten while it has any */
	bool is_dialled;
	uint64_t dial_ms;
	struct lg_list_node in_table;
};

/* Start one as LG_PEER_TABLE. */
struct lg_peer_table {
	struct lg_list peers;
	struct lg_map by_host;
};

#define LG_PEER_TABLE ((struct lg_peer_table){ .by_host = LG_MAP(struct lg_host, void *) })

void lg_peer_table_free(struct lg_peer_table *table);

/* NULL if it is not known. */
struct lg_peer *lg_peer_named(const struct lg_peer_table *table, const struct lg_host *host);
/* The same, or else the one whose name was last reached at that address. */
struct lg_peer *lg_peer_find(const struct lg_peer_table *table, const struct lg_host *host);
/*
 * Adds it, or raises its standing. What the operator names is looked for by that name alone. NULL
 * if no peer of a lower standing can make room.
 */
struct lg_peer *lg_peer_learn(struct lg_peer_table *table, const struct lg_host *host,
			      enum lg_peer_source source);
void lg_peer_forget(struct lg_peer_table *table, struct lg_peer *peer);

/* A peer to dial now, or NULL and in *wake_ms when there may be one. */
struct lg_peer *lg_peer_next_due(const struct lg_peer_table *table, uint64_t now_ms,
				 uint64_t *wake_ms);
/* Our dial failed, or its link ended after `lasted_ms`: backs off. */
void lg_peer_dial_ended(struct lg_peer *peer, uint64_t lasted_ms, uint64_t now_ms);
/* One of its connections is gone. Forgets a peer that there is no more reason to know. */
void lg_peer_release(struct lg_peer_table *table, struct lg_peer *peer);
