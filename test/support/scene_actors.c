/* A scene's scripted peers: what they say, and what they have heard. */
#include "base/memory.h"
#include "support/scene.h"
#include "wire/signing.h"

static void serve(struct actor *actor)
{
	struct lg_block_request request = last_packet(actor, LG_FRAME_BLOCK_REQUEST).request;
	int64_t count = LG_MIN(request.max, actor->serves_up_to - request.from + 1);

	block_at(actor->serves_up_to);
	say_batch(actor, &scene->blocks[LG_MIN(request.from, SCENE_BLOCKS)],
		  (size_t)LG_MAX(count, 0));
}

static void record(struct lg_puppet *puppet, struct lg_end *end, const struct lg_frame *frame)
{
	struct actor *actor = LG_CONTAINER_OF(puppet, struct actor, puppet);
	struct lg_buf buf = { 0 };

	actor->end = end;
	lg_put_frame(&buf, frame);
	LG_GROW(actor->heard, actor->heard_capacity, actor->heard_count + 1);
	actor->heard[actor->heard_count++] = lg_blob_take(&buf);
	if (frame->type == LG_FRAME_BLOCK_REQUEST && actor->serves_up_to > 0)
		serve(actor);
	if (actor->reacts != NULL)
		actor->reacts(actor, frame);
}

static struct actor *new_actor(enum lg_protocol protocol)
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

void say_request(struct actor *actor, int64_t from, int32_t most)
{
	struct lg_buf buf = { 0 };

	lg_put_block_request_frame(&buf, (uint64_t)from, &(struct lg_block_request){ from, most });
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

struct lg_peer_id id_of(const struct actor *actor)
{
	return lg_peer_id_of(&actor->puppet.party.address);
}

uint32_t score_of(const struct actor *actor)
{
	size_t count;
	struct lg_stream_report *streams =
		lg_gateway_streams(scene->node.gateway, scene->world->now_ms, &count);
	struct lg_peer_id id = id_of(actor);
	uint32_t points = UINT32_MAX;

	for (size_t i = 0; i < count; i++)
		if (lg_peer_id_equal(&streams[i].id, &id))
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
	struct lg_peer_id id = id_of(actor);

	return lg_driver_standing(scene->node.driver, &id, scene->world->now_ms);
}
