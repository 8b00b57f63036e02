/* The node's figures in the text format of Prometheus. */
#include "api/routes.h"
#include "base/text.h"
#include "index/index.h"
#include "wire/address.h"

#define PREFIX "ledger_"

static void describe(struct lg_buf *out, const char *name, const char *type, const char *help)
{
	lg_put_format(out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
		      type);
}

static void gauge(struct lg_buf *out, const char *name, double value, const char *help)
{
	describe(out, name, "gauge", help);
	lg_put_format(out, PREFIX "%s %.16g\n", name, value);
}

static void counter(struct lg_buf *out, const char *name, uint64_t value, const char *help)
{
	describe(out, name, "counter", help);
	lg_put_format(out, PREFIX "%s %" PRIu64 "\n", name, value);
}

/* `value` needs no escaping: it is always one of our own names, or hex. */
static void labelled(struct lg_buf *out, const char *name, const char *label, const char *value,
		     bool holds)
{
	lg_put_format(out, PREFIX "%s{%s=\"%s\"} %d\n", name, label, value, holds);
}

static double seconds_since(const struct lg_api_status *status, uint64_t then_ms)
{
	return (double)(status->now_ms - then_ms) / 1000;
}

static double coins(int64_t units)
{
	return (double)units / (double)LG_COIN;
}

static void put_standing(struct lg_buf *out, const struct lg_api_status *status)
{
	describe(out, "build_info", "gauge", "The release of ledgerkit.");
	labelled(out, "build_info", "version", LG_VERSION, true);
	describe(out, "health", "gauge", "1 for the node's present state.");
	for (enum lg_health_state state = 0; state < LG_HEALTH_STATES; state++)
		labelled(out, "health", "state", lg_health_state_name(state),
			 state == status->health.state);
	describe(out, "role", "gauge", "1 for whether the node votes, or why it does not.");
	for (enum lg_role role = 0; role <= LG_ROLE_STOPPED; role++)
		labelled(out, "role", "role", lg_role_name(role),
			 role == status->report.driver.role);
}

static void put_chain(struct lg_buf *out, const struct lg_api_status *status,
		      const struct lg_index *index)
{
	const struct lg_driver_report *driver = &status->report.driver;

	gauge(out, "uptime_seconds", seconds_since(status, driver->started_ms),
	      "Time since the ledger started.");
	gauge(out, "height", (double)driver->height, "The height of the tip.");
	gauge(out, "best_height", (double)LG_MAX(driver->best_height, driver->height),
	      "The greatest height that this node has or a peer claims.");
	gauge(out, "indexed_height", (double)lg_index_height(index), "The last indexed block.");
	gauge(out, "tip_age_seconds", seconds_since(status, driver->tip_since_ms),
	      "Time since the tip moved. It grows on an idle chain.");
	gauge(out, "supply_coins", coins(status->report.supply), "The coins that exist.");
	gauge(out, "pool_transactions", (double)driver->pool_count, "Transactions that wait.");
	gauge(out, "relay_floor_coins", coins(driver->relay_floor),
	      "The least fee with which a transfer enters the pool.");
	gauge(out, "orphans", (double)driver->orphans.count,
	      "Transfers that cannot enter the pool yet.");
	gauge(out, "orphan_bytes", (double)driver->orphans.bytes, "The size of those.");
	gauge(out, "protected_orphans", (double)driver->orphans.protected_count,
	      "Orphans that a peer's tokens keep from eviction.");
	gauge(out, "protected_orphan_bytes", (double)driver->orphans.protected_bytes,
	      "The size of those.");
	counter(out, "synced_blocks_total", driver->synced_blocks, "Blocks obtained by sync.");
}

static void put_consensus(struct lg_buf *out, const struct lg_api_status *status)
{
	const struct lg_node_report *report = &status->report;
	const struct lg_driver_report *driver = &report->driver;

	gauge(out, "view", report->position.view, "The view of the height in progress.");
	gauge(out, "is_validator", driver->is_validator, "1 if the node's key is a validator's.");
	gauge(out, "validators", (double)driver->validator_count,
	      "The size of the validator list.");
	gauge(out, "validators_needed", (double)status->health.quorum, "The size of a quorum.");
	describe(out, "validator_present", "gauge", "1 if the validator has been heard lately.");
	for (size_t i = 0; i < driver->validator_count; i++)
		labelled(out, "validator_present", "validator", LG_HEX(report->validators[i]),
			 status->health.present[i]);
	gauge(out, "offences", (double)driver->evidence_count,
	      "Stored proofs that a validator signed twice.");
	gauge(out, "rivals", (double)driver->rival_count,
	      "Stored certified blocks that contradict the chain.");
	counter(out, "engine_restarts_total", driver->replacements,
		"Failures after which the consensus engine was replaced.");
}

static void put_signer(struct lg_buf *out, const struct lg_signer_report *signer)
{
	gauge(out, "signer_down", signer->is_down,
	      "1 while the node has a signer that does not answer.");
	counter(out, "signer_failures_total", signer->failures,
		"Times that the signer ended, was late or answered wrongly.");
	counter(out, "signer_refusals_total", signer->refusals,
		"Messages that the signer's record did not allow.");
}

static void put_network(struct lg_buf *out, struct lg_gateway_counts counts)
{
	gauge(out, "peers", (double)counts.peers, "Peers that get gossip.");
	gauge(out, "links", (double)counts.streams, "Open links.");
	gauge(out, "queued_items", (double)counts.queued_items, "Items in the inbound queue.");
	gauge(out, "queued_bytes", (double)counts.queued_bytes, "Bytes in the inbound queue.");
	counter(out, "dropped_inbound_total", counts.dropped_inbound,
		"Items that found no place in the queue.");
	counter(out, "refused_inbound_total", counts.refused_inbound,
		"Items past a peer's allowance.");
	counter(out, "dropped_outbound_total", counts.dropped_outbound,
		"Frames lost to a full send lane.");
	counter(out, "charges_total", counts.charges, "Times that a peer was scored.");
	counter(out, "penalties_total", counts.penalties, "Times that a peer was shut out.");
	counter(out, "served_blocks_total", counts.served_blocks, "Blocks sent on request.");
	counter(out, "received_bytes_total", counts.received_bytes, "Bytes read from peers.");
	counter(out, "sent_bytes_total", counts.sent_bytes, "Bytes written to peers.");
}

static void get_metrics(struct lg_request *request, struct lg_reply *reply)
{
	const struct lg_api_node *node = lg_node_of(request);
	struct lg_api_status status;

	lg_api_read_status(request, &status);
	reply->status = MHD_HTTP_OK;
	reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
	put_standing(&reply->body, &status);
	if (status.report.has_ledger) {
		put_chain(&reply->body, &status, node->index);
		put_consensus(&reply->body, &status);
		put_signer(&reply->body, &status.report.driver.signer);
	}
	put_network(&reply->body, lg_gateway_counts(node->gateway));
	counter(&reply->body, "capture_dropped_total", node->capture_drops(node->self),
		"Frames that the capture lacks, as the disk was slow or full.");
}

const struct lg_http_route lg_api_metrics_routes[] = {
	{ "GET", "/metrics", .handle = get_metrics },
	{ 0 },
};
