/* What the node says unasked: statuses, heartbeats, and what a peer shows that it lacks. */
#include "driver/core.h"
#include "store/ledger.h"

#define STATUS_GAP_MS 1000
/* A tip that is younger than this is still on its way to the peer. */
#define DECISION_IN_FLIGHT_MS 500
#define DECISION_GAP_MS 1000

static void send_to_all(struct lg_driver *driver, struct lg_buf *buf)
{
	struct lg_blob *frame = lg_blob_take(buf);

	lg_roster_send_all(&driver->roster, frame);
	lg_blob_release(frame);
}

static bool tip_is_durable(const struct lg_driver *driver)
{
	return lg_ledger_durable_height(driver->setup.ledger) == driver->tip->height;
}

void lg_announce_update_door(struct lg_driver *driver)
{
	struct lg_door *door = &driver->door;
	bool is_ready = driver->replica != NULL;
	bool has_new_status = tip_is_durable(driver) && door->status.height != driver->tip->height;

	if (door->validators != NULL && door->ready == is_ready &&
	    door->tip == driver->tip->height && !has_new_status)
		return;
	door->blocks = lg_ledger_blocks(driver->setup.ledger);
	door->ready = is_ready;
	door->tip = driver->tip->height;
	door->validators = driver->tip->validators;
	if (tip_is_durable(driver))
		door->status = (struct lg_status){ *lg_chain_id(driver->chain), driver->tip->height,
						   driver->tip->hash };
	driver->outbound.door = *door;
	driver->outbound.has_door = true;
}

void lg_announce_status_if_due(struct lg_driver *driver)
{
	struct lg_announcer *announcer = &driver->announcer;
	struct lg_buf buf = { 0 };

	if (driver->now.ms < lg_announce_deadline(driver))
		return;
	announcer->status_is_due = driver->door.status.height != driver->tip->height;
	announcer->status_allowed_ms = driver->now.ms + STATUS_GAP_MS;
	announcer->periodic_status_ms = driver->now.ms + driver->options->status_ms;
	lg_put_status_frame(&buf, &driver->door.status);
	send_to_all(driver, &buf);
}

uint64_t lg_announce_deadline(const struct lg_driver *driver)
{
	return driver->announcer.status_is_due && driver->replica != NULL
		       ? driver->announcer.status_allowed_ms
		       : LG_NEVER;
}

static void send_heartbeat(struct lg_driver *driver)
{
	struct lg_buf buf = { 0 };
	struct lg_heartbeat heartbeat = {
		.height = driver->tip->height,
		.tip_hash = driver->tip->hash,
		.time = driver->now.wall_ms,
	};

	driver->announcer.heartbeat_ms = driver->now.ms + driver->options->heartbeat_ms;
	lg_sign_guard_sign_heartbeat(driver->sign_guard, &heartbeat);
	if (!lg_pool_take_heartbeat(driver->setup.pool, &heartbeat))
		return;
	lg_driver_heard(driver, &heartbeat.validator);
	lg_put_heartbeat_frame(&buf, &heartbeat);
	send_to_all(driver, &buf);
}

void lg_announce_tick(struct lg_driver *driver)
{
	struct lg_announcer *announcer = &driver->announcer;

	if (lg_engine_signs(lg_replica_engine(driver->replica)) &&
	    driver->now.ms >= announcer->heartbeat_ms)
		send_heartbeat(driver);
	announcer->status_is_due |= driver->now.ms >= announcer->periodic_status_ms;
}

void lg_announce_current(struct lg_driver *driver, uint64_t stream)
{
	struct lg_outgoing current[LG_RESEND_CURRENT_MAX];
	size_t count = lg_engine_current(lg_replica_engine(driver->replica), current);

	for (size_t i = 0; i < count; i++)
		lg_outbound_send(&driver->outbound, stream, current[i].frame);
}

/* NULL if the log cannot be read, which has then been reported. */
static struct lg_blob *load_tip_decision(struct lg_driver *driver)
{
	struct lg_message message = { .kind = LG_DECISION };
	struct lg_buf storage = { 0 }, buf = { 0 };
	struct lg_error error;

	if (lg_ledger_load(driver->setup.ledger, driver->tip->height, &storage, &message.decision,
			   &error))
		lg_put_message_frame(&buf, &message);
	else
		lg_supervisor_failed(driver, &error, NULL);
	lg_buf_free(&storage);
	return buf.len > 0 ? lg_blob_take(&buf) : NULL;
}

static void send_tip_decision(struct lg_driver *driver, struct lg_contact *peer)
{
	struct lg_announcer *announcer = &driver->announcer;

	if (driver->now.ms < driver->tip_since_ms + DECISION_IN_FLIGHT_MS ||
	    driver->now.ms < peer->decision_allowed_ms || !tip_is_durable(driver))
		return;
	peer->decision_allowed_ms = driver->now.ms + DECISION_GAP_MS;
	if (announcer->tip_decision == NULL)
		announcer->tip_decision = load_tip_decision(driver);
	if (announcer->tip_decision != NULL)
		lg_outbound_send(&driver->outbound, peer->view.stream, announcer->tip_decision);
}

void lg_announce_help(struct lg_driver *driver, struct lg_contact *peer, int64_t height)
{
	if (height == driver->tip->height && peer->resent_at != height + 1) {
		peer->resent_at = height + 1;
		lg_announce_current(driver, peer->view.stream);
	} else if (height == driver->tip->height - 1 && height >= 0) {
		send_tip_decision(driver, peer);
	}
}
