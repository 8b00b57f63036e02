/*
 * One simulated node among scripted peers, with a model chain of four validators whose keys the
 * test holds. Frames take 1 ms each way. Whatever goes wrong fails the running test.
 */
#pragma once

#include "gateway/handover.h"
#include "sim/node.h"
#include "sim/puppet.h"
#include "support/unit.h"
#include "wire/packet.h"

#define SCENE_VALIDATORS 4
#define SCENE_PAYERS 4
#define SCENE_ACTORS 72
#define SCENE_BLOCKS 300
#define SCENE_FUNDS (1000 * LG_COIN)

struct actor {
	struct lg_puppet puppet;
	struct lg_end *end;
	struct lg_blob **heard;
	size_t heard_count, heard_capacity;
	int64_t serves_up_to; /* it answers requests from the model chain, if this is above 0 */
	size_t status_asks;   /* it answers each with the height that it serves, if any */
	/* After a frame is recorded. May be NULL. */
	void (*reacts)(struct actor *actor, const struct lg_frame *frame);
};

struct scene {
	struct lg_world *world;
	struct lg_world_watcher watcher;
	struct lg_buf log;
	struct lg_genesis genesis;
	struct lg_hash chain_id;
	struct lg_signer validators[SCENE_VALIDATORS];
	struct lg_signer payers[SCENE_PAYERS]; /* block 1 funds them; the last fills later blocks */
	struct lg_signer pauper;
	struct lg_mint_grant grants[SCENE_PAYERS];
	struct lg_policy policy; /* the node's, which allows no mint */
	struct lg_sigcache *cache;

	struct lg_chain *model;
	/* For the model's next blocks: who is left out of their certificates, and their date. */
	const struct lg_signer *absent;
	int64_t block_time; /* 0 for that of the genesis */
	struct lg_buf encodings[SCENE_BLOCKS + 1];
	struct lg_block blocks[SCENE_BLOCKS + 1]; /* by height */

	struct lg_sim_node
		node; /* an observer with the default options, until the test says else */
	struct actor actors[SCENE_ACTORS];
	size_t actor_count;
};

/* Of the running test. */
extern struct scene *scene;

int scene_open(void **fixture);
int scene_close(void **fixture);
#define SCENE_TEST(name) cmocka_unit_test_setup_teardown(name, scene_open, scene_close)

/* The node */

/* From its next start it has that validator's key, and votes at once. */
void make_voter(size_t validator);
/* Starts the node, or starts it again. */
void start(void);
/* The same, and gives it the model's first blocks. */
void start_at(int64_t height);
void pass(uint64_t ms);
/* Gives the gateway a batch, as the driver would, and lets it act on that at once. */
void give_gateway(struct lg_outbound *outbound);
/* Tells the gateway that there is no ledger, as a driver does when it is freed. */
void close_door(void);
struct lg_driver_report report(void);
bool logged(const char *text);

/* Things to say */

/* The model's block, which is made if need be. */
const struct lg_block *block_at(int64_t height);
/* Makes the model's next block. */
const struct lg_block *add_block(const struct lg_tx *txs, size_t count);
/* The block with a certificate made now, pointing into `storage`. */
struct lg_block endorsed_anew(struct lg_block block, struct lg_buf *storage);
/* Another certified block for a height that the model has, pointing into `storage`. */
struct lg_block fork_at(int64_t height, bool has_other_parent, struct lg_buf *storage);
struct lg_tx transfer(const struct lg_signer *from, int64_t nonce, int64_t fee);
/* For nil if `block` is NULL. */
struct lg_message ballot(size_t validator, enum lg_ballot_type type, int64_t height, int32_t view,
			 const struct lg_block *block);
/* By the proposer of the block's height and view. */
struct lg_message proposal(const struct lg_block *block);
struct lg_message decision(const struct lg_block *block);

/* Peers */

/* One that is not connected yet, and proves no node key. */
struct actor *new_actor(enum lg_protocol protocol);
/* One that has dialled the node and said nothing of the ledger. */
struct actor *stranger(enum lg_protocol protocol);
/* The same after a status of height 0, which has made it a peer. What it heard is forgotten. */
struct actor *peer(enum lg_protocol protocol);
/* One that the node has dialled. */
struct actor *dialled_peer(enum lg_protocol protocol);

/* Each only queues. The first frees the buffer. */
void say(struct actor *actor, struct lg_buf *frame);
void say_status(struct actor *actor, int64_t height);
void say_tx(struct actor *actor, struct lg_tx tx);
void say_message(struct actor *actor, struct lg_message message);
void say_heartbeat(struct actor *actor, size_t validator, int64_t time);
void say_request(struct actor *actor, int64_t from, int32_t max);
/* As the answer to the last request that it heard. */
void say_batch(struct actor *actor, const struct lg_block *blocks, size_t count);
void say_package(struct actor *actor, struct lg_package_frame package);

size_t heard(const struct actor *actor, uint16_t type);
size_t heard_messages(const struct actor *actor, enum lg_message_kind kind);
/* The last frame of that type, of which there must be one. */
struct lg_packet last_packet(const struct actor *actor, uint16_t type);
struct lg_package_frame last_package(const struct actor *actor, uint16_t type);
void forget(struct actor *actor);

/* In whole points, rounded to the nearest. */
uint32_t score_of(const struct actor *actor);
bool is_penalised(const struct actor *actor);
struct lg_peer_name name_of(const struct actor *actor);
struct lg_sync_standing standing_of(const struct actor *actor);
