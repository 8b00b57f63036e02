/*
 * A probe has three parts. A survey finds the protocol names that a peer offers. A visit awaits its
 * status and, once all peers have sent theirs, asks for its block at the tips of those below it.
 * In a crawl it also starts a visit to each peer that is published.
 * The comparison then says who is behind or on a fork.
 */
#include "client/probe.h"

#include "base/memory.h"
#include "client/client.h"
#include "os/thread.h"
#include "wire/packet.h"

/* The survey: each handshake offers the names not yet found, until the peer takes none. */

/* Protocols of upstream that we can detect, but never use on a link. */
static const char *const foreign_names[] = { "hedgehog-proxy/0.0.1" };

struct survey {
	uv_loop_t *loop;
	const struct lg_host *host;
	uint32_t timeout_ms;

	struct lg_quic *quic;
	const char *untried[LG_QUIC_MAX_PROTOCOLS];
	size_t untried_count;
	struct lg_survey_result *result;
};

static void shake_hands(struct survey *survey);

static void on_handshake(void *context, struct lg_quic_conn *conn)
{
	struct survey *survey = context;
	struct lg_survey_result *result = survey->result;
	const char *name = lg_quic_protocol(conn);
	size_t kept = 0;

	result->protocols[result->count++] = name;
	result->rtt_us = LG_MIN(result->rtt_us, lg_quic_rtt_us(conn));
	for (size_t i = 0; i < survey->untried_count; i++)
		if (survey->untried[i] != name)
			survey->untried[kept++] = survey->untried[i];
	survey->untried_count = kept;
	lg_quic_close(conn, "");
}

static void on_handshake_closed(void *owner, enum lg_quic_cause cause, const char *why)
{
	struct survey *survey = owner;
	struct lg_survey_result *result = survey->result;

	lg_quic_free(survey->quic);
	if (cause == LG_QUIC_CLOSED_HERE && survey->untried_count > 0) {
		shake_hands(survey);
		return;
	}
	if (cause == LG_QUIC_NO_PROTOCOL)
		why = result->count == 0 ? "it speaks QUIC, but none of Hedgehog's protocols"
					 : NULL;
	if (cause != LG_QUIC_CLOSED_HERE && why != NULL && result->error.code == LG_OK)
		lg_error_set(&result->error, LG_EUNREACHABLE, "%s", why);
	free(survey);
}

static void shake_hands(struct survey *survey)
{
	static const struct lg_quic_events events = { .opened = on_handshake,
						      .closed = on_handshake_closed };
	const struct lg_quic_options options = { .events = &events,
						 .context = survey,
						 .protocols = survey->untried,
						 .protocol_count = survey->untried_count,
						 .handshake_ms = survey->timeout_ms };

	survey->quic = lg_quic_new(survey->loop, &options);
	lg_quic_dial(survey->quic, survey->host, survey);
}

/* It frees itself when the last handshake is over. */
static void start_survey(uv_loop_t *loop, struct lg_probe *probe, uint32_t timeout_ms)
{
	struct survey *survey = LG_NEW(struct survey);

	*survey = (struct survey){ loop, &probe->host, timeout_ms, .result = &probe->survey };
	probe->survey.rtt_us = UINT64_MAX;
	for (size_t i = 0; i < LG_PROTOCOLS; i++)
		survey->untried[survey->untried_count++] = lg_protocol_names[i];
	for (size_t i = 0; i < LG_COUNT(foreign_names); i++)
		survey->untried[survey->untried_count++] = foreign_names[i];
	shake_hands(survey);
}

/* The visit */

struct visit {
	struct tour *tour;
	struct lg_probe *probe;
	struct lg_client *client; /* NULL once it is over */
	bool is_awaited;	  /* for its status */
	bool awaits_links;
};

struct tour {
	uv_loop_t loop;
	struct lg_probe *probes;
	struct visit *visits;
	struct lg_crawl *crawl; /* or NULL */
	uint32_t timeout_ms;
	size_t count, awaited;
};

static void leave(struct visit *visit)
{
	lg_client_free(visit->client);
	visit->client = NULL;
}

/* A peer that has sent its status has no deadline while it waits for the others to send theirs. */
static uint64_t deadline_of(const struct visit *visit)
{
	if (!visit->is_awaited && visit->tour->awaited > 0)
		return LG_NEVER;
	return lg_client_progress_ms(visit->client) + visit->tour->timeout_ms / 2;
}

static void begin_wait(struct visit *visit)
{
	lg_client_begin_wait(visit->client);
	lg_client_alarm(visit->client, deadline_of(visit));
}

/* The highest tip of the same chain that lies below the last sample, or 0. */
static int64_t next_sample_height(const struct visit *visit)
{
	const struct lg_probe *probe = visit->probe;
	int64_t next = 0;

	if (probe->sample_count == LG_PROBE_MAX_SAMPLES)
		return 0;
	for (size_t i = 0; i < visit->tour->count; i++) {
		const struct lg_status *other = &visit->tour->visits[i].probe->status;

		if (lg_hash_equal(&other->chain_id, &probe->status.chain_id) &&
		    other->height < probe->samples[probe->sample_count - 1].height)
			next = LG_MAX(next, other->height);
	}
	return next;
}

static void ask_for_sample(struct visit *visit)
{
	int64_t height = next_sample_height(visit);

	if (height > 0)
		lg_client_request(visit->client, (uint64_t)height, height, 1);
	else
		leave(visit);
}

static void stop_awaiting(struct visit *visit)
{
	struct tour *tour = visit->tour;

	if (!visit->is_awaited)
		return;
	visit->is_awaited = false;
	if (--tour->awaited > 0)
		return;
	for (size_t i = 0; i < tour->count; i++) {
		if (tour->visits[i].client != NULL) {
			begin_wait(&tour->visits[i]);
			ask_for_sample(&tour->visits[i]);
		}
	}
}

static void give_up(struct visit *visit)
{
	leave(visit);
	stop_awaiting(visit);
}

static void add_sample(struct lg_probe *probe, int64_t height, const struct lg_hash *hash)
{
	probe->samples[probe->sample_count++] = (struct lg_probe_sample){ height, *hash };
}

/* The advice on policy and the links may come before or after the status. */
static void stop_if_all_told(struct visit *visit)
{
	if (visit->probe->has_status && !visit->awaits_links &&
	    (!lg_hash_is_zero(&visit->probe->policy.digest) ||
	     !lg_link_has(lg_client_link(visit->client), LG_FEATURE_POLICY)))
		stop_awaiting(visit);
}

static void take_status(struct visit *visit, const struct lg_frame *frame)
{
	struct lg_probe *probe = visit->probe;

	if (!lg_rule_holds(lg_status_decode(frame->body, &probe->status), &probe->survey.error)) {
		lg_error_locate(&probe->survey.error, "its status is malformed");
		give_up(visit);
		return;
	}
	probe->has_status = true;
	add_sample(probe, probe->status.height, &probe->status.tip_hash);
	stop_if_all_told(visit);
}

static void take_batch(struct visit *visit, const struct lg_frame *frame)
{
	struct lg_packet packet;

	if (lg_packet_decode(frame, &packet) != LG_VALID || packet.batch.count == 0 ||
	    packet.batch.blocks[0].header.height != (int64_t)packet.request_id) {
		leave(visit);
		return;
	}
	add_sample(visit->probe, (int64_t)packet.request_id, &packet.batch.blocks[0].hash);
	ask_for_sample(visit);
}

static void take_policy(struct visit *visit, const struct lg_frame *frame)
{
	visit->probe->policy = lg_policy_advice_decode(frame->body);
	stop_if_all_told(visit);
}

size_t lg_probe_find(const struct lg_probe *probes, size_t count, const struct lg_listed_link *link)
{
	struct lg_host host = lg_host_of(&link->address);

	for (size_t i = 0; i < count; i++)
		if ((lg_is_node_key(&link->node_key) &&
		     lg_key_equal(&link->node_key, &probes[i].node_key)) ||
		    (link->address.port != 0 &&
		     (lg_endpoint_equal(&link->address, &probes[i].reached) ||
		      memcmp(&host, &probes[i].host, sizeof host) == 0)))
			return i;
	return count;
}

static void start_visit(struct tour *tour);

static void follow_links(struct tour *tour, const struct lg_probe *from)
{
	for (size_t i = 0; i < from->details.link_count; i++) {
		const struct lg_listed_link *link = &from->details.links[i];

		if (!lg_endpoint_is_meaningful(&link->address, &from->reached) ||
		    lg_probe_find(tour->probes, tour->count, link) < tour->count)
			continue;
		if (from->hops >= tour->crawl->max_hops || tour->count >= tour->crawl->max_count) {
			tour->crawl->met_bound = true;
			return;
		}
		tour->probes[tour->count] = (struct lg_probe){ .host = lg_host_of(&link->address),
							       .hops = from->hops + 1 };
		start_visit(tour);
	}
}

static void end_wait_for_links(struct visit *visit)
{
	visit->awaits_links = false;
	if (visit->tour->crawl != NULL)
		follow_links(visit->tour, visit->probe);
	stop_if_all_told(visit);
}

static bool gives_details(struct visit *visit)
{
	return lg_link_has(lg_client_link(visit->client), LG_FEATURE_DETAILS);
}

static void take_details(struct visit *visit, const struct lg_frame *frame)
{
	if (lg_details_decode(frame->body, &visit->probe->details) != LG_VALID)
		visit->probe->details = (struct lg_details){ 0 };
	end_wait_for_links(visit);
}

static void take_peer_list(struct visit *visit, const struct lg_frame *frame)
{
	struct lg_details *details = &visit->probe->details;
	struct lg_endpoint peers[LG_PEERS_MAX];
	size_t count;

	if (lg_peers_decode(frame->body, peers, &count) != LG_VALID)
		return;
	details->link_count = LG_MIN(count, LG_DETAILS_MAX_LINKS);
	for (size_t i = 0; i < details->link_count; i++)
		details->links[i] = (struct lg_listed_link){ .dialled = true, .address = peers[i] };
	end_wait_for_links(visit);
}

/* A peer without details sends its list unasked, if it has one, and so before it answers a ping. */
static void ask_for_links(struct visit *visit)
{
	struct lg_buf frame = { 0 };

	visit->awaits_links = gives_details(visit) || visit->tour->crawl != NULL;
	if (gives_details(visit)) {
		lg_put_frame(&frame, &(struct lg_frame){ .type = LG_FRAME_ASK_DETAILS });
		lg_client_send(visit->client, &frame);
	} else if (visit->awaits_links) {
		lg_link_confirm(lg_client_link(visit->client));
		lg_client_wake(visit->client);
	}
}

static void on_ready(void *context)
{
	struct visit *visit = context;

	visit->probe->node_key = *lg_link_peer_key(lg_client_link(visit->client));
	visit->probe->reached = lg_client_peer(visit->client);
	ask_for_links(visit);
	begin_wait(visit);
}

static void on_frame(void *context, const struct lg_link_frame *in)
{
	struct visit *visit = context;
	bool is_list =
		in->frame.type == LG_FRAME_PEER_LIST || in->frame.type == LG_FRAME_PUBLISH_PEERS;

	if (in->frame.type == LG_FRAME_STATUS && !visit->probe->has_status)
		take_status(visit, &in->frame);
	else if (in->frame.type == LG_FRAME_POLICY)
		take_policy(visit, &in->frame);
	else if (in->frame.type == LG_FRAME_BLOCK_BATCH)
		take_batch(visit, &in->frame);
	else if (in->frame.type == LG_FRAME_DETAILS && visit->awaits_links)
		take_details(visit, &in->frame);
	else if (is_list && visit->awaits_links && !gives_details(visit))
		take_peer_list(visit, &in->frame);
	else if (visit->awaits_links && lg_link_is_confirmed(lg_client_link(visit->client)))
		end_wait_for_links(visit);
}

static void on_turn(void *context)
{
	struct visit *visit = context;

	if (uv_now(&visit->tour->loop) >= deadline_of(visit))
		give_up(visit);
	else
		lg_client_alarm(visit->client, deadline_of(visit));
}

static void on_closed(void *context, enum lg_quic_cause cause, const struct lg_error *error)
{
	struct visit *visit = context;

	if (!visit->probe->has_status && cause != LG_QUIC_NO_PROTOCOL)
		visit->probe->survey.error = *error;
	give_up(visit);
}

/* Of the next probe in the array. */
static void start_visit(struct tour *tour)
{
	static const struct lg_client_events events = {
		.ready = on_ready, .frame = on_frame, .turn = on_turn, .closed = on_closed
	};
	struct lg_probe *probe = &tour->probes[tour->count];
	struct visit *visit = &tour->visits[tour->count++];
	const struct lg_client_options options = {
		.host = probe->host,
		.pin = probe->pin,
		.events = &events,
		.context = visit,
		.features = LG_FEATURE_POLICY | LG_FEATURE_DETAILS |
			    (tour->crawl != NULL ? LG_FEATURE_PEER_LIST : 0),
		.timeout_ms = tour->timeout_ms,
	};

	tour->awaited++;
	*visit = (struct visit){ tour, probe, lg_client_dial(&tour->loop, &options),
				 .is_awaited = true };
	start_survey(&tour->loop, probe, tour->timeout_ms);
}

/* The comparison */

static const struct lg_hash *chain_of(const struct lg_probe *probe)
{
	return probe->has_status ? &probe->status.chain_id : NULL;
}

/* The hash that most probes have; in a tie, that of the one named first. NULL if none has one. */
static const struct lg_hash *commonest(const struct lg_probe *probes, size_t count,
				       const struct lg_hash *(*hash_of)(const struct lg_probe *))
{
	const struct lg_hash *found = NULL;
	size_t max = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lg_hash *hash = hash_of(&probes[i]);
		size_t peers = 0;

		for (size_t j = 0; j < count && hash != NULL; j++)
			peers += hash_of(&probes[j]) != NULL &&
				 lg_hash_equal(hash_of(&probes[j]), hash);
		if (peers > max) {
			max = peers;
			found = hash;
		}
	}
	return found;
}

static const struct lg_hash *hash_at(const struct lg_probe *probe, int64_t height)
{
	for (size_t i = 0; i < probe->sample_count && probe->standing >= LG_STANDING_FORK; i++)
		if (probe->samples[i].height == height)
			return &probe->samples[i].hash;
	return NULL;
}

static size_t holders(const struct lg_probe *probes, size_t count, int64_t height,
		      const struct lg_hash *hash)
{
	size_t peers = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lg_hash *held = hash_at(&probes[i], height);

		peers += held != NULL && lg_hash_equal(held, hash);
	}
	return peers;
}

static bool is_contested(const struct lg_probe *probes, size_t count,
			 const struct lg_probe_sample *sample)
{
	size_t support = holders(probes, count, sample->height, &sample->hash);

	for (size_t i = 0; i < count; i++) {
		const struct lg_hash *held = hash_at(&probes[i], sample->height);

		if (held != NULL && !lg_hash_equal(held, &sample->hash) &&
		    holders(probes, count, sample->height, held) >= support)
			return true;
	}
	return false;
}

/* Samples run downwards, so the last one that is contested is the lowest. */
static void find_fork(const struct lg_probe *probes, size_t count, struct lg_probe *probe)
{
	for (size_t i = 0; i < probe->sample_count && probe->standing >= LG_STANDING_FORK; i++) {
		if (is_contested(probes, count, &probe->samples[i])) {
			probe->standing = LG_STANDING_FORK;
			probe->fork_height = probe->samples[i].height;
		}
	}
}

static enum lg_standing standing_alone(const struct lg_probe *probe, const struct lg_hash *chain_id)
{
	if (probe->survey.error.code != LG_OK)
		return LG_STANDING_UNREACHABLE;
	if (!probe->has_status)
		return LG_STANDING_NO_STATUS;
	return lg_hash_equal(chain_of(probe), chain_id) ? LG_STANDING_AT_TIP
							: LG_STANDING_OTHER_CHAIN;
}

/* NULL if it told none, or is on another chain. */
static const struct lg_hash *policy_of(const struct lg_probe *probe)
{
	const struct lg_hash *digest = &probe->policy.digest;

	return probe->standing >= LG_STANDING_FORK && !lg_hash_is_zero(digest) ? digest : NULL;
}

static void compare_policies(struct lg_probe *probes, size_t count)
{
	const struct lg_hash *usual = commonest(probes, count, policy_of);

	for (struct lg_probe *probe = probes; probe < probes + count && usual != NULL; probe++)
		probe->has_other_policy =
			policy_of(probe) != NULL && !lg_hash_equal(policy_of(probe), usual);
}

static void compare(struct lg_probe *probes, size_t count, const struct lg_hash *chain_id)
{
	int64_t highest = 0;

	if (chain_id == NULL)
		chain_id = commonest(probes, count, chain_of);
	for (size_t i = 0; i < count; i++)
		probes[i].standing = standing_alone(&probes[i], chain_id);
	for (size_t i = 0; i < count; i++) {
		find_fork(probes, count, &probes[i]);
		if (probes[i].standing == LG_STANDING_AT_TIP)
			highest = LG_MAX(highest, probes[i].status.height);
	}
	for (size_t i = 0; i < count; i++) {
		if (probes[i].standing == LG_STANDING_AT_TIP && probes[i].status.height < highest) {
			probes[i].standing = LG_STANDING_BEHIND;
			probes[i].behind = highest - probes[i].status.height;
		}
	}
}

size_t lg_probe_all(struct lg_probe *probes, size_t count, const struct lg_hash *chain_id,
		    uint32_t timeout_ms, struct lg_crawl *crawl)
{
	size_t room = crawl != NULL ? LG_MAX(crawl->max_count, count) : count;
	struct tour tour = { .probes = probes,
			     .visits = lg_alloc(room, sizeof *tour.visits),
			     .crawl = crawl,
			     .timeout_ms = timeout_ms };

	lg_loop_init(&tour.loop);
	while (tour.count < count)
		start_visit(&tour);
	uv_run(&tour.loop, UV_RUN_DEFAULT);
	uv_loop_close(&tour.loop);
	free(tour.visits);
	compare(probes, tour.count, chain_id);
	compare_policies(probes, tour.count);
	return tour.count;
}
