#include "support/scene.h"

#include <sodium.h>

#include "base/memory.h"
#include "wire/signing.h"

#define GENESIS_TIME 1700000000000

struct scene *scene;

static void told(struct lg_world_watcher *watcher, const struct lg_party *party,
		 enum lg_level level, const char *text)
{
	(void)watcher, (void)party, (void)level;
	lg_put_format(&scene->log, "%s\n", text);
}

static void make_keys(struct lg_signer *signers, size_t count)
{
	for (struct lg_signer *signer = signers; signer < signers + count; signer++) {
		lg_rng_fill(&scene->world->rng, signer->seed, sizeof signer->seed);
		lg_signer_from_seed(signer, signer->seed);
	}
}

static void found_chain(void)
{
	struct lg_policy minting = { .maximum_supply = INT64_MAX,
				     .grants = scene->grants,
				     .grant_count = SCENE_PAYERS };
	struct lg_error error;

	make_keys(scene->validators, SCENE_VALIDATORS);
	make_keys(scene->payers, SCENE_PAYERS);
	make_keys(&scene->pauper, 1);
	scene->genesis = (struct lg_genesis){ .time = GENESIS_TIME,
					      .round_ms = LG_ROUND_MIN_MS,
					      .validator_count = SCENE_VALIDATORS };
	for (size_t i = 0; i < SCENE_VALIDATORS; i++)
		scene->genesis.validators[i] = scene->validators[i].key;
	for (size_t i = 0; i < SCENE_PAYERS; i++)
		scene->grants[i] =
			(struct lg_mint_grant){ lg_account_address(&scene->payers[i].key), 1,
						SCENE_FUNDS };
	scene->chain_id = lg_genesis_chain_id(&scene->genesis);
	scene->model = lg_chain_new(
		&(struct lg_chain_options){ &scene->genesis, &minting, .cache = scene->cache },
		&error);
}

int scene_open(void **fixture)
{
	*fixture = scene = LG_NEW(struct scene);
	scene->world = lg_world_new(1, GENESIS_TIME);
	scene->watcher.told = told;
	scene->world->watcher = &scene->watcher;
	scene->cache = lg_sigcache_new(LG_SIGCACHE_DEFAULT_ENTRIES);
	if (sodium_init() < 0)
		return -1;
	found_chain();
	lg_sim_node_init(&scene->node, scene->world, "node",
			 &(struct lg_sim_node_setup){ .chain = { &scene->genesis, &scene->policy,
								 .cache = scene->cache },
						      .options = lg_driver_defaults(),
						      .pool = LG_POOL_DEFAULTS });
	return 0;
}

int scene_close(void **fixture)
{
	for (struct actor *actor = scene->actors; actor < scene->actors + scene->actor_count;
	     actor++) {
		lg_party_hang_up_all(&actor->puppet.party, false);
		forget(actor);
		free(actor->heard);
	}
	lg_sim_node_free(&scene->node);
	for (size_t height = 0; height <= SCENE_BLOCKS; height++)
		lg_buf_free(&scene->encodings[height]);
	lg_chain_free(scene->model);
	lg_sigcache_free(scene->cache);
	lg_world_free(scene->world);
	lg_buf_free(&scene->log);
	free(*fixture);
	return 0;
}

void make_voter(size_t validator)
{
	scene->node.setup.signer = &scene->validators[validator];
	scene->node.setup.options.grace_ms = 1;
	scene->node.setup.options.sign_now = true;
}

void start(void)
{
	struct lg_error error;

	lg_sim_node_stop(&scene->node);
	if (!lg_sim_node_start(&scene->node, &error))
		fail_msg("%s", error.text);
}

void start_at(int64_t height)
{
	start();

	struct actor *courier = stranger(LG_PROTOCOL_LEDGERKIT);

	for (int64_t next = report().height + 1; next <= height; next++)
		say_message(courier, decision(block_at(next)));
	pass(10);
	lg_party_hang_up_all(&courier->puppet.party, true);
	pass(10);
	assert_int_equal(report().height, height);
}

void pass(uint64_t ms)
{
	assert_true(lg_world_run(scene->world, scene->world->now_ms + ms));
}

void give_gateway(struct lg_outbound *outbound)
{
	lg_handover_give(lg_gateway_handover(scene->node.gateway), outbound);
	lg_gateway_exchange(scene->node.gateway, scene->world->now_ms);
	lg_outbound_free(outbound);
}

void close_door(void)
{
	give_gateway(&(struct lg_outbound){ .has_door = true });
}

struct lg_driver_report report(void)
{
	struct lg_driver_report made;

	lg_driver_report(scene->node.driver, scene->world->now_ms, &made);
	return made;
}

bool logged(const char *text)
{
	return strstr(lg_buf_text(&scene->log), text) != NULL;
}

/* The model chain, and the transactions and messages that go with it */

static void reencode(struct lg_block *block, struct lg_buf *storage)
{
	struct lg_buf encoded = { 0 };

	lg_put_block(&encoded, block);
	lg_buf_free(storage);
	*storage = encoded;
	assert_int_equal(lg_block_decode(lg_buf_span(storage), block), LG_VALID);
}

/* By all validators but the absent one. */
static void endorse(struct lg_block *block, struct lg_buf *storage)
{
	const struct lg_validators *validators = lg_chain_tip(scene->model)->validators;
	struct lg_endorsement entries[SCENE_VALIDATORS];
	uint16_t count = 0;

	for (size_t i = 0; i < SCENE_VALIDATORS; i++) {
		struct lg_message precommit =
			ballot(validators->by_key[i], LG_PRECOMMIT, block->header.height, 0, block);

		if (scene->absent != &scene->validators[validators->by_key[i]])
			entries[count++] = (struct lg_endorsement){ precommit.ballot.validator,
								    precommit.ballot.signature };
	}
	block->certificate = (struct lg_certificate){ 0, count, entries };
	reencode(block, storage);
}

const struct lg_block *add_block(const struct lg_tx *txs, size_t count)
{
	int64_t height = lg_chain_tip(scene->model)->height + 1;
	struct lg_block_plan plan = { 0, LG_MAX(scene->genesis.time, scene->block_time), NULL, txs,
				      count };

	assert_in_range(height, 1, SCENE_BLOCKS);

	struct lg_buf *storage = &scene->encodings[height];
	struct lg_block *block = &scene->blocks[height];

	assert_true(lg_chain_build(scene->model, &plan, storage));
	assert_int_equal(lg_block_decode(lg_buf_span(storage), block), LG_VALID);
	endorse(block, storage);
	assert_int_equal(lg_chain_commit(scene->model, block), LG_VALID);
	return block;
}

const struct lg_block *block_at(int64_t height)
{
	const struct lg_signer *filler = &scene->payers[SCENE_PAYERS - 1];
	struct lg_address address = lg_account_address(&filler->key);

	while (lg_chain_tip(scene->model)->height < height) {
		struct lg_tx tx =
			transfer(filler, lg_chain_account(scene->model, &address).nonce, 0);

		add_block(&tx, 1);
	}
	return &scene->blocks[height];
}

struct lg_block endorsed_anew(struct lg_block block, struct lg_buf *storage)
{
	reencode(&block, storage);
	endorse(&block, storage);
	return block;
}

struct lg_block fork_at(int64_t height, bool has_other_parent, struct lg_buf *storage)
{
	struct lg_block block = *block_at(height);

	block.header.time++;
	block.header.parent.bytes[0] ^= has_other_parent;
	return endorsed_anew(block, storage);
}

struct lg_tx transfer(const struct lg_signer *from, int64_t nonce, int64_t fee)
{
	struct lg_tx tx = { LG_TX_TRANSFER, .transfer = { .recipient = scene->grants[0].recipient,
							  .amount = 1,
							  .fee = fee,
							  .nonce = nonce } };

	lg_transfer_sign(&tx.transfer, &scene->chain_id, from);
	return tx;
}

struct lg_message ballot(size_t validator, enum lg_ballot_type type, int64_t height, int32_t view,
			 const struct lg_block *block)
{
	struct lg_message message = { LG_BALLOT, .ballot = { type, height, .view = view } };

	if (block != NULL)
		message.ballot.block_hash = block->hash;
	lg_ballot_sign(&message.ballot, &scene->chain_id, &scene->validators[validator]);
	return message;
}

struct lg_message proposal(const struct lg_block *block)
{
	const struct lg_header *header = &block->header;
	struct lg_message message = { LG_PROPOSAL, .proposal = { header->height, header->view, -1,
								 .block = *block } };

	message.proposal.block.certificate = (struct lg_certificate){ 0 };
	lg_proposal_sign(
		&message.proposal, &scene->chain_id,
		&scene->validators[(header->height - 1 + header->view) % SCENE_VALIDATORS]);
	return message;
}

struct lg_message decision(const struct lg_block *block)
{
	return (struct lg_message){ LG_DECISION, .decision = *block };
}

/* The scripted peers: what they say, and what they have heard */

static void serve(struct actor *actor)
{
	struct lg_block_request request = last_packet(actor, LG_FRAME_BLOCK_REQUEST).request;
	int64_t count = LG_MIN(request.max, actor->serves_up_to - request.from + 1);

	block_at(actor->serves_up_to);
	say_batch(actor, &scene->blocks[LG_MIN(request.from, SCENE_BLOCKS)],
		  (size_t)LG_MAX(count, 0));
}

static void answer_status_ask(struct actor *actor, struct lg_end *end, const struct lg_frame *frame)
{
	struct lg_end *main_end = actor->end;

	assert_true(frame->type == LG_FRAME_PING || frame->type == LG_FRAME_FEATURES);
	if (frame->type != LG_FRAME_PING || lg_ping_decode(frame->body).answer)
		return;
	actor->status_asks++;
	if (actor->serves_up_to == 0)
		return;
	block_at(actor->serves_up_to);
	actor->end = end;
	say_status(actor, actor->serves_up_to);
	actor->end = main_end;
}

static void record(struct lg_puppet *puppet, struct lg_end *end, const struct lg_frame *frame)
{
	struct actor *actor = LG_CONTAINER_OF(puppet, struct actor, puppet);
	struct lg_buf buf = { 0 };

	if (end->asks_for != 0) {
		answer_status_ask(actor, end, frame);
		return;
	}
	actor->end = end;
	lg_put_frame(&buf, frame);
	LG_GROW(actor->heard, actor->heard_capacity, actor->heard_count + 1);
	actor->heard[actor->heard_count++] = lg_blob_take(&buf);
	if (frame->type == LG_FRAME_BLOCK_REQUEST && actor->serves_up_to > 0)
		serve(actor);
	if (actor->reacts != NULL)
		actor->reacts(actor, frame);
}

struct actor *new_actor(enum lg_protocol protocol)
{
	assert_true(scene->actor_count < SCENE_ACTORS);

	struct actor *actor = &scene->actors[scene->actor_count++];

	lg_puppet_init(&actor->puppet, scene->world, "actor", protocol);
	actor->puppet.features |= LG_FEATURE_PACKAGES;
	actor->puppet.heard = record;
	return actor;
}

struct actor *stranger(enum lg_protocol protocol)
{
	struct actor *actor = new_actor(protocol);

	actor->end = lg_puppet_reach(&actor->puppet, &scene->node.party);
	pass(4);
	return actor;
}

struct actor *peer(enum lg_protocol protocol)
{
	struct actor *actor = stranger(protocol);

	say_status(actor, 0);
	pass(4);
	forget(actor);
	return actor;
}

struct actor *dialled_peer(enum lg_protocol protocol)
{
	struct actor *actor = new_actor(protocol);

	actor->end = lg_party_dial(&scene->node.party, &actor->puppet.party)->other;
	pass(4);
	forget(actor);
	return actor;
}

void say(struct actor *actor, struct lg_buf *frame)
{
	lg_puppet_send(actor->end, lg_buf_span(frame));
	lg_buf_free(frame);
}

void say_status(struct actor *actor, int64_t height)
{
	bool is_known = height > 0 && height <= lg_chain_tip(scene->model)->height;
	struct lg_status status = { scene->chain_id, height,
				    is_known ? block_at(height)->hash : scene->chain_id };
	struct lg_buf buf = { 0 };

	lg_put_status_frame(&buf, &status);
	say(actor, &buf);
}

void say_tx(struct actor *actor, struct lg_tx tx)
{
	struct lg_buf buf = { 0 };

	lg_put_tx_frame(&buf, &tx);
	say(actor, &buf);
}

void say_message(struct actor *actor, struct lg_message message)
{
	struct lg_buf buf = { 0 };

	lg_put_message_frame(&buf, &message);
	say(actor, &buf);
}

void say_heartbeat(struct actor *actor, size_t validator, int64_t time)
{
	struct lg_heartbeat heartbeat = { .height = report().height,
					  .tip_hash = report().tip_hash,
					  .time = time };
	struct lg_buf buf = { 0 };

	lg_heartbeat_sign(&heartbeat, &scene->chain_id, &scene->validators[validator]);
	lg_put_heartbeat_frame(&buf, &heartbeat);
	say(actor, &buf);
}

void say_request(struct actor *actor, int64_t from, int32_t max)
{
	struct lg_buf buf = { 0 };

	lg_put_block_request_frame(&buf, (uint64_t)from, &(struct lg_block_request){ from, max });
	say(actor, &buf);
}

void say_batch(struct actor *actor, const struct lg_block *blocks, size_t count)
{
	struct lg_buf buf = { 0 };
	size_t begun =
		lg_batch_frame_begin(&buf, last_packet(actor, LG_FRAME_BLOCK_REQUEST).request_id);

	for (size_t i = 0; i < count; i++)
		lg_batch_frame_add(&buf, begun, blocks[i].bytes);
	say(actor, &buf);
}

void say_package(struct actor *actor, struct lg_package_frame package)
{
	struct lg_buf buf = { 0 };

	lg_put_package_frame(&buf, &package);
	say(actor, &buf);
}

static struct lg_frame frame_at(const struct actor *actor, size_t index)
{
	return lg_frame_of(lg_blob_span(actor->heard[index]));
}

size_t heard(const struct actor *actor, uint16_t type)
{
	size_t count = 0;

	for (size_t i = 0; i < actor->heard_count; i++)
		count += frame_at(actor, i).type == type;
	return count;
}

size_t heard_messages(const struct actor *actor, enum lg_message_kind kind)
{
	size_t count = 0;

	for (size_t i = 0; i < actor->heard_count; i++) {
		struct lg_frame frame = frame_at(actor, i);

		count += frame.type == LG_FRAME_CONSENSUS &&
			 lg_message_frame_outline(&frame).kind == kind;
	}
	return count;
}

static struct lg_frame last_frame(const struct actor *actor, uint16_t type)
{
	for (size_t i = actor->heard_count; i-- > 0;)
		if (frame_at(actor, i).type == type)
			return frame_at(actor, i);
	fail_msg("no %s frame was heard", lg_frame_spec(type).name);
	return (struct lg_frame){ 0 };
}

struct lg_packet last_packet(const struct actor *actor, uint16_t type)
{
	struct lg_frame frame = last_frame(actor, type);
	struct lg_packet packet;

	assert_int_equal(lg_packet_decode(&frame, &packet), LG_VALID);
	return packet;
}

struct lg_package_frame last_package(const struct actor *actor, uint16_t type)
{
	struct lg_frame frame = last_frame(actor, type);
	struct lg_package_frame package;

	assert_int_equal(lg_package_frame_decode(&frame, &package), LG_VALID);
	return package;
}

void forget(struct actor *actor)
{
	while (actor->heard_count > 0)
		lg_blob_release(actor->heard[--actor->heard_count]);
}

struct lg_peer_name name_of(const struct actor *actor)
{
	struct lg_peer_name name = { .id = lg_peer_id_of(&actor->puppet.party.address) };

	if ((actor->puppet.features & LG_FEATURE_NODE_KEY) != 0)
		name.key = actor->puppet.party.node_key.key;
	return name;
}

uint32_t score_of(const struct actor *actor)
{
	size_t count;
	struct lg_stream_report *streams =
		lg_gateway_streams(scene->node.gateway, scene->world->now_ms, &count);
	struct lg_peer_id id = name_of(actor).id;
	uint32_t points = UINT32_MAX;

	for (size_t i = 0; i < count; i++)
		if (lg_peer_id_equal(&streams[i].name.id, &id))
			points = (streams[i].score + 50) / 100;
	free(streams);
	return points;
}

bool is_penalised(const struct actor *actor)
{
	return lg_gateway_penalty_ms(scene->node.gateway, &actor->puppet.party.address,
				     scene->world->now_ms) != 0;
}

struct lg_sync_standing standing_of(const struct actor *actor)
{
	return lg_driver_standing(scene->node.driver, name_of(actor), scene->world->now_ms);
}
