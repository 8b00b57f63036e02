#include "support/talker.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/unit.h"

#define PATIENCE_MS 120000
#define PIECE_SIZE (64 * LG_KIB)
/* A prime, so that no shift by a power of two goes unseen. */
#define PATTERN_PERIOD 251

static const uint8_t *pattern_from(size_t offset)
{
	static uint8_t pattern[PIECE_SIZE + PATTERN_PERIOD];

	if (pattern[1] == 0)
		for (size_t i = 0; i < sizeof pattern; i++)
			pattern[i] = (uint8_t)(i % PATTERN_PERIOD);
	return pattern + offset % PATTERN_PERIOD;
}

static void on_opened(void *context, struct lg_quic_conn *conn)
{
	struct talker *talker = context;

	lg_quic_set_owner(conn, talker);
	talker->conn = conn;
	talker->opened++;
}

static size_t on_received(void *owner, struct lg_span bytes)
{
	struct talker *talker = owner;
	size_t len = LG_MIN(bytes.len, talker->appetite - talker->received);

	talker->most_offered = LG_MAX(talker->most_offered, bytes.len);
	for (size_t at = 0; at < len; at += PIECE_SIZE)
		assert_int_equal(0, memcmp(bytes.p + at, pattern_from(talker->received + at),
					   LG_MIN(len - at, PIECE_SIZE)));
	talker->received += len;
	return len;
}

static struct lg_blob *on_next(void *owner)
{
	struct talker *talker = owner;
	struct lg_span piece = { pattern_from(talker->sent),
				 LG_MIN(talker->to_send - talker->sent, PIECE_SIZE) };

	talker->sent += piece.len;
	return piece.len == 0 ? NULL : lg_blob_new(piece);
}

static void on_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct talker *talker = owner;

	talker->conn = NULL;
	talker->closed++;
	talker->cause = cause;
	snprintf(talker->why, sizeof talker->why, "%s", why);
}

static void start(struct talker *talker)
{
	static const struct lg_quic_events events = { on_opened, on_received, on_next, on_closed };
	static const char *const protocols[] = { "test/1" };
	struct lg_quic_options *options = &talker->options;

	if (talker->quic != NULL)
		return;
	options->events = &events;
	options->context = talker;
	if (options->protocol_count == 0) {
		options->protocols = protocols;
		options->protocol_count = LG_COUNT(protocols);
	}
	if (options->handshake_ms == 0)
		options->handshake_ms = PATIENCE_MS;
	if (talker->appetite == 0)
		talker->appetite = SIZE_MAX;
	talker->quic = lg_quic_new(uv_default_loop(), options);
}

size_t trial_length(size_t brief, size_t full)
{
	return getenv("SOAK") != NULL ? full : brief;
}

struct lg_endpoint endpoint_at(const char *ip, uint16_t port)
{
	struct lg_endpoint endpoint;
	struct lg_host host;
	struct lg_error error;

	assert_true(lg_host_parse(ip, port, &host, &error));
	assert_true(lg_host_literal(&host, &endpoint));
	return endpoint;
}

void talker_listen(struct talker *talker, const char *address)
{
	struct lg_addresses local = { { endpoint_at(address, 0) }, 1 };
	struct lg_error error;

	start(talker);
	if (!lg_quic_listen(talker->quic, &local, &error))
		fail_msg("%s", error.text);
	talker->address = local.items[0];
}

void talker_dial_name(struct talker *talker, const char *name, uint16_t port)
{
	struct lg_host host;
	struct lg_error error;

	start(talker);
	assert_true(lg_host_parse(name, port, &host, &error));
	lg_quic_dial(talker->quic, &host, talker);
}

void talker_dial(struct talker *talker, const struct lg_endpoint *peer)
{
	talker_dial_name(talker, lg_endpoint_ip_text(peer).text, peer->port);
}

void talker_send(struct talker *talker, size_t len)
{
	talker->to_send += len;
	if (talker->conn != NULL)
		lg_quic_wake(talker->conn);
}

void talker_expect_end(const struct talker *talker, enum lg_quic_cause cause, const char *why)
{
	RUN_UNTIL(talker->closed > 0);
	assert_string_equal(talker->why, why);
	assert_int_equal(talker->cause, cause);
}

void talker_stop(struct talker *talker)
{
	lg_quic_free(talker->quic);
	talker->quic = NULL;
	for (int round = 0; round < 2; round++)
		uv_run(uv_default_loop(), UV_RUN_NOWAIT);
}

void talkers_connect(struct talker *dialler, struct talker *listener, const struct lg_endpoint *via)
{
	dialler->sent = dialler->received = listener->sent = listener->received = 0;
	dialler->to_send = 1;
	listener->to_send = 0;
	talker_dial(dialler, via);
	RUN_UNTIL(listener->received == 1);
}

void talkers_exchange(struct talker *one, struct talker *other, size_t len)
{
	talker_send(one, len);
	talker_send(other, len);
	RUN_UNTIL((one->received == other->to_send && other->received == one->to_send) ||
		  one->conn == NULL || other->conn == NULL);
	assert_int_equal(one->received, other->to_send);
	assert_int_equal(other->received, one->to_send);
}

static void on_alarm(uv_timer_t *alarm)
{
	uv_stop(alarm->loop);
}

/* Events come before the loop waits, so the caller must get its say at short intervals. */
static void run_once_within(uint64_t ms)
{
	static uv_timer_t alarm;

	if (alarm.loop == NULL)
		uv_timer_init(uv_default_loop(), &alarm);
	uv_timer_start(&alarm, on_alarm, ms, 0);
	uv_run(uv_default_loop(), UV_RUN_ONCE);
	uv_timer_stop(&alarm);
}

bool loop_goes_on(uint64_t started_ms)
{
	run_once_within(2);
	return uv_now(uv_default_loop()) - started_ms < PATIENCE_MS;
}

size_t run_for(uint64_t ms)
{
	uv_loop_t *loop = uv_default_loop();
	size_t rounds = 0;

	uv_update_time(loop);
	for (uint64_t end_ms = uv_now(loop) + ms; uv_now(loop) < end_ms; rounds++)
		run_once_within(end_ms - uv_now(loop));
	return rounds;
}
