/* The node's figures in the text format of Prometheus. */
#include "api/routes.h"
#include "base/memory.h"
#include "base/text.h"
#include "index/index.h"
#include "os/clock.h"
#include "os/disk.h"
#include "wire/address.h"

#define PREFIX "ledger_"
/* A validator can vote for any key, and each would be a series. */
#define MAX_MOTIONS 100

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
		     uint64_t number)
{
	lg_put_format(out, PREFIX "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, value, number);
}

static void labelled_twice(struct lg_buf *out, const char *name, const char *label,
			   const char *value, const char *second_label, const char *second_value,
			   uint64_t number)
{
	lg_put_format(out, PREFIX "%s{%s=\"%s\",%s=\"%s\"} %" PRIu64 "\n", name, label, value,
		      second_label, second_value, number);
}

static void histogram(struct lg_buf *out, const char *name, const struct lg_histogram *times,
		      const char *help)
{
	uint64_t count = 0;

	describe(out, name, "histogram", help);
	for (size_t i = 0; i <= LG_HISTOGRAM_BUCKETS; i++) {
		count += times->counts[i];
		lg_put_format(out, PREFIX "%s_bucket{le=\"", name);
		if (i < LG_HISTOGRAM_BUCKETS)
			lg_put_format(out, "%g", (double)lg_histogram_bound_us(i) / 1e6);
		else
			lg_put_text(out, "+Inf");
		lg_put_format(out, "\"} %" PRIu64 "\n", count);
	}
	lg_put_format(out, PREFIX "%s_sum %.6f\n" PREFIX "%s_count %" PRIu64 "\n", name,
		      (double)times->sum_us / 1e6, name, count);
}

static double seconds_since(const struct lg_node_status *status, uint64_t then_ms)
{
	return (double)(status->now_ms - then_ms) / 1000;
}

static double coins(int64_t units)
{
	return (double)units / (double)LG_COIN;
}

static void put_standing(struct lg_buf *out, const struct lg_node_status *status)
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

static void put_chain(struct lg_buf *out, const struct lg_node_status *status,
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

static void put_consensus(struct lg_buf *out, const struct lg_node_status *status)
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
			 status->health.presence[i] == LG_PRESENT);
	gauge(out, "offences", (double)driver->evidence_count,
	      "Stored proofs that a validator signed twice.");
	gauge(out, "rivals", (double)driver->rival_count,
	      "Stored certified blocks that contradict the chain.");
	counter(out, "engine_restarts_total", driver->replacements,
		"Failures after which the consensus engine was replaced.");
}

static void put_outcomes(struct lg_buf *out, const struct lg_attendance_report *report,
			 const char *name, enum lg_outcome made, enum lg_outcome missed,
			 const char *help)
{
	describe(out, name, "counter", help);
	for (size_t i = 0; i < report->validator_count; i++) {
		const struct lg_validator_record *record = &report->validators[i];

		labelled_twice(out, name, "validator", LG_HEX(record->key), "outcome", "made",
			       record->total[made]);
		labelled_twice(out, name, "validator", LG_HEX(record->key), "outcome", "missed",
			       record->total[missed]);
	}
}

static void put_attendance(struct lg_buf *out, struct lg_attendance *attendance)
{
	struct lg_attendance_report report =
		lg_attendance_report(attendance, lg_clock_now().wall_ms);

	put_outcomes(out, &report, "validator_proposals_total", LG_PROPOSAL_MADE,
		     LG_PROPOSAL_MISSED, "Turns to propose, by whether the block was its own.");
	put_outcomes(out, &report, "validator_votes_total", LG_VOTE_MADE, LG_VOTE_MISSED,
		     "Heights whose precommit is in the chain, or which it missed in silence.");
	gauge(out, "round_left_seconds", (double)report.round_left_ms / 1000,
	      "Time until the election's round ends.");
	describe(out, "election_votes", "gauge", "Votes of this round for a change of validators.");
	for (size_t i = 0; i < LG_MIN(report.motion_count, MAX_MOTIONS); i++)
		labelled_twice(out, "election_votes", "candidate",
			       LG_HEX(report.motions[i].candidate), "action",
			       report.motions[i].action, report.motions[i].votes);
	histogram(out, "commit_seconds", report.commits,
		  "Time from the waking of a height until its block is on disk.");
	histogram(out, "sync_seconds", report.syncs, "Time that a sync from peers took.");
	lg_attendance_report_free(&report);
}

static void put_disk(struct lg_buf *out, const struct lg_disk_use *files)
{
	static const struct {
		const char *name, *help;
	} figures[LG_DISK_FIGURES] = {
		{ "file_bytes", "The size of the file." },
		{ "disk_free_bytes", "The room that the node may still use on the file's disk." },
		{ "disk_size_bytes", "The size of the file's disk." },
	};

	for (size_t i = 0; i < LG_COUNT(figures); i++) {
		describe(out, figures[i].name, "gauge", figures[i].help);
		for (const struct lg_disk_use *file = files; file->name != NULL; file++)
			if (file->exists)
				labelled(out, figures[i].name, "file", file->name, file->bytes[i]);
	}
	histogram(out, "disk_sync_seconds", lg_os_disk_syncs(),
		  "Time that the disk took to make a file durable, the index apart.");
}

static void put_frames(struct lg_buf *out, const struct lg_frame_count *count)
{
	describe(out, "frames_total", "counter", "Frames that were read from peers or written.");
	for (; count->type != 0; count++) {
		const char *type = lg_frame_spec(count->type).name;

		labelled_twice(out, "frames_total", "type", type, "direction", "received",
			       count->frames[LG_RECEIVED]);
		labelled_twice(out, "frames_total", "type", type, "direction", "sent",
			       count->frames[LG_SENT]);
	}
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

static void put_network(struct lg_buf *out, const struct lg_gateway_counts *counts)
{
	gauge(out, "peers", (double)counts->peers, "Peers that get gossip.");
	gauge(out, "links", (double)counts->streams, "Open links.");
	gauge(out, "queued_items", (double)counts->queued_items, "Items in the inbound queue.");
	gauge(out, "queued_bytes", (double)counts->queued_bytes, "Bytes in the inbound queue.");
	counter(out, "dropped_inbound_total", counts->dropped_inbound,
		"Items that found no place in the queue.");
	counter(out, "refused_inbound_total", counts->refused_inbound,
		"Items past a peer's allowance.");
	counter(out, "dropped_outbound_total", counts->dropped_outbound,
		"Frames lost to a full send lane.");
	counter(out, "charges_total", counts->charges, "Times that a peer was scored.");
	counter(out, "penalties_total", counts->penalties, "Times that a peer was shut out.");
	counter(out, "served_blocks_total", counts->served_blocks, "Blocks sent on request.");
	counter(out, "received_bytes_total", counts->received_bytes, "Bytes read from peers.");
	counter(out, "sent_bytes_total", counts->sent_bytes, "Bytes written to peers.");
}

static void get_metrics(struct lg_request *request)
{
	const struct lg_api_context *api = request->context;
	const struct lg_api_node *node = &api->node;
	struct lg_buf *out =
		lg_reply(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
	struct lg_node_status status;

	lg_node_status_read(&status, lg_node_of(request)->published);
	put_standing(out, &status);
	if (status.report.has_ledger) {
		put_chain(out, &status, node->index);
		put_consensus(out, &status);
		put_signer(out, &status.report.driver.signer);
		put_attendance(out, api->attendance);
		put_disk(out, node->files);
	}
	put_network(out, lg_gateway_counts(node->gateway));
	put_frames(out, lg_gateway_counts(node->gateway)->by_type);
	counter(out, "capture_dropped_total", node->capture_dropped(node->capture),
		"Frames that the capture lacks, as the disk was slow or full.");
}

const struct lg_http_route lg_api_metrics_routes[] = {
	{ "GET", "/metrics", .steps = { get_metrics } },
	{ 0 },
};
