#include "api/attendance.h"

#include "api/health.h"
#include "base/memory.h"
#include "os/thread.h"

#define NS_PER_MS 1000000
#define FLAG(outcome) (1U << (outcome))

struct seat {
	struct lg_validator_record record;
	uint64_t alive_ms;   /* its last sign of life */
	int64_t silent_from; /* the first height that may yet turn out to be missed */
	uint8_t outcomes[LG_RECENT_HEIGHTS]; /* flags, in a ring by height */
};

struct lg_attendance {
	struct lg_driver_watcher watcher;
	const struct lg_driver *driver;
	const struct lg_genesis *genesis;
	uint64_t max_silence_ms;
	int64_t start_height;
	struct lg_histogram commits, syncs;

	struct lg_mutex mutex; /* for the rest */
	struct lg_tip tip;     /* a copy, whose certificate is not to be read */
	uint64_t committed_ms; /* of that tip */
	bool is_live;	       /* no sync has brought the block in hand */
	struct seat *seats;    /* in the order of the tip's validators */
	struct lg_motion *motions;
	size_t motion_count, motion_capacity;
};

static uint8_t *outcomes_at(struct seat *seat, int64_t height)
{
	return &seat->outcomes[height % LG_RECENT_HEIGHTS];
}

static bool has(struct seat *seat, int64_t height, enum lg_outcome outcome)
{
	return (*outcomes_at(seat, height) & FLAG(outcome)) != 0;
}

/* Any vote replaces the one that was noted before. */
static void note(const struct lg_attendance *attendance, struct seat *seat, int64_t height,
		 enum lg_outcome outcome)
{
	uint8_t *flags = outcomes_at(seat, height);

	if (has(seat, height, outcome))
		return;
	for (enum lg_outcome old = LG_VOTE_MADE; outcome >= LG_VOTE_MADE && old < LG_OUTCOMES;
	     old++) {
		seat->record.recent[old] -= has(seat, height, old);
		*flags &= (uint8_t)~FLAG(old);
	}
	*flags |= (uint8_t)FLAG(outcome);
	seat->record.recent[outcome]++;
	seat->record.total[outcome] += attendance->is_live;
}

/* The height takes the place of the oldest in the ring. */
static void open_height(const struct lg_attendance *attendance, struct seat *seat, int64_t height)
{
	for (enum lg_outcome outcome = 0; outcome < LG_OUTCOMES; outcome++)
		seat->record.recent[outcome] -= has(seat, height, outcome);
	*outcomes_at(seat, height) = 0;
	note(attendance, seat, height, LG_VOTE_LEFT_OUT);
}

static void see_alive(struct seat *seat, uint64_t then_ms, int64_t height)
{
	if (then_ms == LG_NEVER || then_ms <= seat->alive_ms)
		return;
	seat->alive_ms = then_ms;
	seat->silent_from = height;
}

static void note_signers(struct lg_attendance *attendance, const struct lg_certificate *certificate,
			 int64_t height, uint64_t signed_ms)
{
	for (size_t i = 0; i < certificate->count; i++) {
		int place = lg_validators_index(attendance->tip.validators,
						&certificate->entries[i].signer);

		if (place < 0 || height <= attendance->start_height)
			continue;
		note(attendance, &attendance->seats[place], height, LG_VOTE_MADE);
		see_alive(&attendance->seats[place], signed_ms, height);
	}
}

static void note_proposers(struct lg_attendance *attendance, const struct lg_header *header)
{
	const struct lg_validators *validators = attendance->tip.validators;
	/* Each counts once in a height, so the last turn of each is enough. */
	int32_t view = LG_MAX(header->view - (int32_t)validators->count + 1, 0);

	for (int64_t turn = view; turn <= header->view; turn++) {
		const struct lg_key *key =
			lg_validators_proposer(validators, header->height, (int32_t)turn);

		note(attendance, &attendance->seats[key - validators->keys], header->height,
		     turn == header->view ? LG_PROPOSAL_MADE : LG_PROPOSAL_MISSED);
	}
}

static void judge_silence(struct lg_attendance *attendance, struct seat *seat, int64_t height,
			  uint64_t began_ms, uint64_t now_ms)
{
	see_alive(seat, lg_driver_listening_ms(attendance->driver), height);
	see_alive(seat, lg_driver_heard_ms(attendance->driver, &seat->record.key), height);
	if (!attendance->is_live) {
		seat->silent_from = height + 1;
		return;
	}

	bool slept_through_turn =
		has(seat, height, LG_PROPOSAL_MISSED) && seat->alive_ms < began_ms;

	if (!slept_through_turn && now_ms <= seat->alive_ms + attendance->max_silence_ms)
		return;
	seat->silent_from = LG_MAX(seat->silent_from, height - LG_RECENT_HEIGHTS + 1);
	for (; seat->silent_from <= height; seat->silent_from++)
		if (has(seat, seat->silent_from, LG_VOTE_LEFT_OUT))
			note(attendance, seat, seat->silent_from, LG_VOTE_MISSED);
}

/* Those who stay in the list keep their records. */
static void seat_validators(struct lg_attendance *attendance, const struct lg_tip *tip)
{
	const struct lg_validators *old = attendance->tip.validators;
	struct seat *seats = lg_alloc(tip->validators->count, sizeof *seats);

	for (size_t i = 0; i < tip->validators->count; i++) {
		const struct lg_key *key = &tip->validators->keys[i];
		int place = old != NULL ? lg_validators_index(old, key) : -1;

		if (place >= 0)
			seats[i] = attendance->seats[place];
		seats[i].record.key = *key;
	}
	free(attendance->seats);
	attendance->seats = seats;
}

static void count_motions(struct lg_attendance *attendance, const struct lg_chain *chain)
{
	const struct lg_cast_vote *last = NULL;

	attendance->motion_count = 0;
	for (size_t i = 0; i < lg_chain_tip(chain)->vote_count; i++) {
		const struct lg_cast_vote *vote = lg_chain_vote(chain, i);

		if (last == NULL || memcmp(vote, last, offsetof(struct lg_cast_vote, voter)) != 0) {
			LG_GROW(attendance->motions, attendance->motion_capacity,
				attendance->motion_count + 1);
			attendance->motions[attendance->motion_count++] = (struct lg_motion){
				vote->candidate, vote->action == LG_VOTE_ADD ? "add" : "remove", 0
			};
		}
		attendance->motions[attendance->motion_count - 1].votes++;
		last = vote;
	}
}

static void follow_tip(struct lg_attendance *attendance)
{
	const struct lg_chain *chain = lg_driver_chain(attendance->driver);
	const struct lg_tip *tip = lg_chain_tip(chain);

	if (tip->validators != attendance->tip.validators)
		seat_validators(attendance, tip);
	if (tip->vote_count != attendance->tip.vote_count || tip->round != attendance->tip.round)
		count_motions(attendance, chain);
	attendance->tip = *tip;
}

static void on_commit(struct lg_driver_watcher *watcher, const struct lg_block *block,
		      uint64_t began_ms, uint64_t now_ms)
{
	struct lg_attendance *attendance = LG_CONTAINER_OF(watcher, struct lg_attendance, watcher);
	size_t count = attendance->tip.validators->count;
	int64_t height = block->header.height;

	lg_mutex_lock(&attendance->mutex);
	attendance->is_live = began_ms != LG_NEVER;
	if (attendance->is_live)
		lg_histogram_add_since(&attendance->commits, began_ms * NS_PER_MS);
	for (size_t i = 0; i < count; i++)
		open_height(attendance, &attendance->seats[i], height);
	note_signers(attendance, &block->last_commit, height - 1, attendance->committed_ms);
	note_signers(attendance, &block->certificate, height, now_ms);
	note_proposers(attendance, &block->header);
	for (size_t i = 0; i < count; i++)
		judge_silence(attendance, &attendance->seats[i], height, began_ms, now_ms);
	attendance->committed_ms = now_ms;
	follow_tip(attendance);
	lg_mutex_unlock(&attendance->mutex);
}

static void on_sync(struct lg_driver_watcher *watcher, uint64_t began_ms)
{
	lg_histogram_add_since(&LG_CONTAINER_OF(watcher, struct lg_attendance, watcher)->syncs,
			       began_ms * NS_PER_MS);
}

struct lg_attendance *lg_attendance_new(struct lg_driver *driver)
{
	struct lg_attendance *attendance = LG_NEW(struct lg_attendance);
	struct lg_driver_report report;

	lg_driver_report(driver, 0, &report);
	attendance->watcher = (struct lg_driver_watcher){ on_commit, on_sync };
	attendance->driver = driver;
	attendance->genesis = lg_chain_genesis(lg_driver_chain(driver));
	attendance->max_silence_ms = lg_health_max_silence_ms(&report);
	attendance->start_height = report.height;
	lg_mutex_init(&attendance->mutex);
	follow_tip(attendance);
	lg_driver_watch(driver, &attendance->watcher);
	return attendance;
}

void lg_attendance_free(struct lg_attendance *attendance)
{
	if (attendance == NULL)
		return;
	lg_mutex_free(&attendance->mutex);
	free(attendance->seats);
	free(attendance->motions);
	free(attendance);
}

struct lg_attendance_report lg_attendance_report(struct lg_attendance *attendance, int64_t wall_ms)
{
	const struct lg_genesis *genesis = attendance->genesis;
	const struct lg_tip *tip = &attendance->tip;

	lg_mutex_lock(&attendance->mutex);

	int64_t time = LG_MAX(wall_ms, tip->time);
	struct lg_attendance_report report = {
		.height = tip->height,
		.recent_heights = LG_MIN(tip->height - attendance->start_height, LG_RECENT_HEIGHTS),
		.validators = lg_alloc(tip->validators->count, sizeof *report.validators),
		.validator_count = tip->validators->count,
		.quorum = lg_validators_quorum(tip->validators),
		.round = tip->vote_count > 0 ? tip->round : lg_genesis_round(genesis, time),
		.motions = lg_memdup(attendance->motions,
				     attendance->motion_count * sizeof *report.motions),
		.motion_count = attendance->motion_count,
		.commits = &attendance->commits,
		.syncs = &attendance->syncs,
	};

	for (size_t i = 0; i < report.validator_count; i++)
		report.validators[i] = attendance->seats[i].record;
	lg_mutex_unlock(&attendance->mutex);
	if (report.round == lg_genesis_round(genesis, time))
		report.round_left_ms =
			genesis->round_ms - (time - genesis->time) % genesis->round_ms;
	return report;
}

void lg_attendance_report_free(struct lg_attendance_report *report)
{
	free(report->validators);
	free(report->motions);
}
