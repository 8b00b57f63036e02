/* Each datagram waits on a timer of its own, so that jitter reorders them. */
#include "support/relay.h"

#include "base/bytes.h"
#include "base/containers.h"
#include "base/memory.h"
#include "base/rng.h"

struct relay {
	uv_loop_t *loop;
	struct lg_udp *front;
	struct lg_endpoint target;
	const struct relay_faults *faults;
	struct lg_rng rng;
	struct lg_list flows, in_transit;
};

/* One client, which the target sees as one port of the relay. */
struct flow {
	struct lg_list_node node;
	struct relay *relay;
	struct lg_route to_client;
	struct lg_udp *back;
	uint64_t replies;
};

struct packet {
	struct lg_list_node node;
	uv_timer_t timer;
	struct relay *relay;
	struct lg_udp *udp;
	struct lg_route route;
	struct lg_blob *datagram;
};

static void on_packet_closed(uv_handle_t *timer)
{
	struct packet *packet = LG_CONTAINER_OF(timer, struct packet, timer);

	lg_blob_release(packet->datagram);
	free(packet);
}

static void discard(struct packet *packet)
{
	lg_list_remove(&packet->relay->in_transit, &packet->node);
	uv_close((uv_handle_t *)&packet->timer, on_packet_closed);
}

static void on_packet_due(uv_timer_t *timer)
{
	struct packet *packet = LG_CONTAINER_OF(timer, struct packet, timer);

	lg_udp_send(packet->udp, &packet->route, lg_blob_span(packet->datagram),
		    packet->datagram->len);
	discard(packet);
}

static bool happens(struct relay *relay, uint32_t percent)
{
	return lg_rng_below(&relay->rng, 100) < percent;
}

static void forward(struct relay *relay, struct lg_udp *udp, const struct lg_route *route,
		    struct lg_span datagram)
{
	const struct relay_faults *faults = relay->faults;

	if (happens(relay, faults->loss_percent) ||
	    (faults->largest > 0 && datagram.len > faults->largest))
		return;
	for (int copies = happens(relay, faults->duplicate_percent) ? 2 : 1; copies > 0; copies--) {
		struct packet *packet = LG_NEW(struct packet);
		uint64_t jitter_ms = lg_rng_below(&relay->rng, faults->jitter_ms + 1);

		*packet = (struct packet){ .relay = relay,
					   .udp = udp,
					   .route = *route,
					   .datagram = lg_blob_new(datagram) };
		lg_list_append(&relay->in_transit, &packet->node);
		uv_timer_init(relay->loop, &packet->timer);
		uv_timer_start(&packet->timer, on_packet_due, faults->delay_ms + jitter_ms, 0);
	}
}

static void ignore_bounce(void *context, const struct lg_endpoint *remote, int cause,
			  struct lg_span quoted)
{
	(void)context, (void)remote, (void)cause, (void)quoted;
}

static void on_reply(void *context, const struct lg_route *route, struct lg_span datagram)
{
	struct flow *flow = context;
	uint32_t max = flow->relay->faults->replies;
	(void)route;

	if (max == 0 || flow->replies++ < max)
		forward(flow->relay, flow->relay->front, &flow->to_client, datagram);
}

static struct flow *flow_of(struct relay *relay, const struct lg_route *route)
{
	static const struct lg_udp_events events = { on_reply, ignore_bounce };

	LG_LIST_FOR_EACH (struct flow, known, &relay->flows, node)
		if (lg_endpoint_equal(&known->to_client.remote, &route->remote))
			return known;
	struct flow *flow = LG_NEW(struct flow);

	flow->relay = relay;
	flow->to_client = *route;
	flow->back = lg_udp_open(relay->loop, NULL, &relay->target, &events, flow);
	lg_list_append(&relay->flows, &flow->node);
	return flow;
}

static void on_request(void *context, const struct lg_route *route, struct lg_span datagram)
{
	struct relay *relay = context;
	struct lg_udp *back = flow_of(relay, route)->back;

	if (back != NULL)
		forward(relay, back, &(struct lg_route){ lg_udp_local(back), relay->target },
			datagram);
}

struct relay *relay_start(uv_loop_t *loop, struct lg_endpoint *local,
			  const struct lg_endpoint *target, const struct relay_faults *faults)
{
	static const struct lg_udp_events events = { on_request, ignore_bounce };
	struct relay *relay = LG_NEW(struct relay);

	*relay = (struct relay){
		.loop = loop, .target = *target, .faults = faults, .rng = { faults->seed }
	};
	relay->front = lg_udp_open(loop, local, NULL, &events, relay);
	if (relay->front == NULL) {
		free(relay);
		return NULL;
	}
	*local = lg_udp_local(relay->front);
	return relay;
}

void relay_stop(struct relay *relay)
{
	LG_LIST_FOR_EACH (struct packet, packet, &relay->in_transit, node)
		discard(packet);
	LG_LIST_FOR_EACH (struct flow, flow, &relay->flows, node) {
		lg_udp_close(flow->back);
		free(flow);
	}
	lg_udp_close(relay->front);
	free(relay);
}
