#include "driver/announcer.h"

#define STATUS_GAP_MS 1000
/* A tip that is younger than this is probably still on its way to the peer. */
#define DECISION_IN_FLIGHT_MS 500
#define DECISION_GAP_MS 1000

struct lg_announcer lg_announcer_of(struct lg_ledger *ledger, struct lg_roster *roster,
				    const struct lg_driver_options *options, uint64_t now_ms)
{
	return (struct lg_announcer){
		.ledger = ledger,
		.tip = lg_chain_tip(lg_ledger_chain(ledger)),
		.roster = roster,
		.options = options,
		.tip_since_ms = now_ms,
		.periodic_status_ms = now_ms + options->status_ms,
	};
}

void lg_announcer_free(struct lg_announcer *announcer)
{
	lg_blob_release(announcer->tip_decision);
}

void lg_announcer_committed(struct lg_announcer *announcer, uint64_t now_ms)
{
	lg_blob_release(announcer->tip_decision);
	announcer->tip_decision = NULL;
	announcer->status_is_due = true;
	announcer->tip_since_ms = now_ms;
}

static bool tip_is_durable(const struct lg_announcer *announcer)
{
	return lg_ledger_durable_height(announcer->ledger) == announcer->tip->height;
}

void lg_announcer_update_door(struct lg_announcer *announcer, bool is_ready)
{
	const struct lg_tip *tip = announcer->tip;
	const struct lg_chain *chain = lg_ledger_chain(announcer->ledger);
	struct lg_door *door = &announcer->door;
	bool is_first = door->validators == NULL;
	bool has_new_status =
		tip_is_durable(announcer) && (is_first || door->status.height != tip->height);

	if (!is_first && !has_new_status && door->ready == is_ready && door->tip == tip->height &&
	    lg_hash_equal(&door->policy.digest, lg_chain_policy_digest(chain)))
		return;
	door->policy = (struct lg_policy_advice){ *lg_chain_policy_digest(chain),
						  lg_chain_policy(chain)->minimum_fee };
	door->blocks = lg_ledger_blocks(announcer->ledger);
	door->ready = is_ready;
	door->tip = tip->height;
	door->validators = tip->validators;
	if (has_new_status)
		door->status = (struct lg_status){ *lg_chain_id(chain), tip->height, tip->hash };
	announcer->roster->outbound->door = *door;
	announcer->roster->outbound->has_door = true;
}

/* To all peers */

static void send_to_all(const struct lg_announcer *announcer, struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);

	lg_roster_send_all(announcer->roster, frame);
	lg_blob_release(frame);
}

uint64_t lg_announcer_deadline(const struct lg_announcer *announcer)
{
	return announcer->status_is_due ? announcer->status_allowed_ms : LG_NEVER;
}

void lg_announcer_send_status(struct lg_announcer *announcer, uint64_t now_ms)
{
	struct lg_buf buf = { 0 };

	if (now_ms < lg_announcer_deadline(announcer))
		return;
	announcer->status_is_due = announcer->door.status.height != announcer->tip->height;
	announcer->status_allowed_ms = now_ms + STATUS_GAP_MS;
	announcer->periodic_status_ms = now_ms + announcer->options->status_ms;
	lg_put_status_frame(&buf, &announcer->door.status);
	send_to_all(announcer, &buf);
}

void lg_announcer_tick(struct lg_announcer *announcer, uint64_t now_ms)
{
	announcer->status_is_due |= now_ms >= announcer->periodic_status_ms;
}

bool lg_announcer_take_heartbeat(struct lg_announcer *announcer, struct lg_now now,
				 struct lg_heartbeat *heartbeat)
{
	if (now.ms < announcer->heartbeat_ms)
		return false;
	announcer->heartbeat_ms = now.ms + announcer->options->heartbeat_ms;
	*heartbeat = (struct lg_heartbeat){
		.height = announcer->tip->height,
		.tip_hash = announcer->tip->hash,
		.time = now.wall_ms,
	};
	return true;
}

bool lg_announcer_send_heartbeat(struct lg_announcer *announcer, struct lg_pool *pool,
				 const struct lg_heartbeat *heartbeat)
{
	struct lg_buf buf = { 0 };

	if (!lg_pool_take_heartbeat(pool, heartbeat))
		return false;
	lg_put_heartbeat_frame(&buf, heartbeat);
	send_to_all(announcer, &buf);
	return true;
}

/* To one peer */

void lg_announcer_resend(const struct lg_announcer *announcer, const struct lg_engine *engine,
			 uint64_t stream)
{
	struct lg_outgoing current[LG_RESEND_CURRENT_MAX];
	size_t count = lg_engine_current(engine, current);

	for (size_t i = 0; i < count; i++)
		lg_outbound_send(announcer->roster->outbound, stream, current[i].frame);
}

static bool load_tip_decision(struct lg_announcer *announcer, struct lg_error *error)
{
	struct lg_message message = { .kind = LG_DECISION };
	struct lg_buf storage = { 0 }, buf = { 0 };
	bool loaded = lg_ledger_load(announcer->ledger, announcer->tip->height, &storage,
				     &message.decision, error);

	if (loaded) {
		lg_put_message_frame(&buf, &message);
		announcer->tip_decision = lg_blob_take(&buf);
	}
	lg_buf_free(&storage);
	return loaded;
}

bool lg_announcer_help(struct lg_announcer *announcer, const struct lg_engine *engine,
		       struct lg_contact *peer, int64_t height, uint64_t now_ms,
		       struct lg_error *error)
{
	int64_t tip = announcer->tip->height;
	bool lacks_tip = height >= 0 && height == tip - 1 &&
			 now_ms >= announcer->tip_since_ms + DECISION_IN_FLIGHT_MS;

	if (height == tip && peer->resent_at != tip + 1) {
		peer->resent_at = tip + 1;
		lg_announcer_resend(announcer, engine, peer->view.stream);
	} else if (lacks_tip && now_ms >= peer->decision_allowed_ms && tip_is_durable(announcer)) {
		peer->decision_allowed_ms = now_ms + DECISION_GAP_MS;
		if (announcer->tip_decision == NULL && !load_tip_decision(announcer, error))
			return false;
		lg_outbound_send(announcer->roster->outbound, peer->view.stream,
				 announcer->tip_decision);
	}
	return true;
}
