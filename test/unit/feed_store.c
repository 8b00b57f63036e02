/* Stores on a disk that loses power, and replication between them. */
#include <sodium.h>

#include "feed/puller.h"
#include "feed/server.h"
#include "sim/disk.h"
#include "support/feeds.h"
#include "support/unit.h"

#define MILLION 1000000

static struct lg_sim_disk *disk;
static struct lg_feed_store *stores[3];
static struct lg_feed_signer signer;
static struct lg_error error;

static int set_up(void **fixture)
{
	static const char *const names[] = { "a", "b", "c" };

	(void)fixture;
	signer = test_feed_signer(LG_ED25519, 1);
	disk = lg_sim_disk_new(1);
	for (size_t i = 0; i < LG_COUNT(stores); i++)
		stores[i] = test_feed_store(lg_sim_disk_table(disk), names[i]);
	return 0;
}

static int tear_down(void **fixture)
{
	(void)fixture;
	for (size_t i = 0; i < LG_COUNT(stores); i++)
		lg_feed_store_close(stores[i]);
	lg_sim_disk_free(disk);
	return 0;
}

static uint64_t head_of(const struct lg_feed_store *store)
{
	return lg_feed_store_summary(store)->head.self.seqno;
}

/* Two stores that are given the same timestamps get the same entries. */
static void write_notes(struct lg_feed_store *store, uint64_t count, uint64_t timestamp)
{
	struct lg_feed_writer writer = { test_cap, &signer, .alg = LG_BLAKE2B };
	struct lg_feed_payload payload;

	lg_feed_store_trail(store, &writer.trail);
	for (uint64_t i = 0; i < count && lg_feed_store_check(store, &error); i++) {
		struct lg_feed_entry entry =
			test_note(&writer, timestamp + i, LG_FEED_ORDINARY, &payload);

		lg_feed_store_take(store, &entry, &payload, LG_FROM_AUTHOR, &error);
	}
}

static uint64_t count_held(struct lg_feed_store *store, bool with_content)
{
	struct lg_feed_entry entry = { 0 };
	uint64_t count = 0, size;

	while (lg_feed_store_next(store, entry.self.seqno + 1, &entry))
		count += !with_content || lg_feed_store_blob(store, &entry.content_hash.digest,
							     &size) == LG_BLOB_HELD;
	return count;
}

/* Returns the newest entry that a sync has let out. */
static struct lg_feed_link write_until_death(struct lg_feed_store *store)
{
	struct lg_feed_link released = { 0 };

	for (uint64_t round = 0; store != NULL && round < 4; round++) {
		write_notes(store, 4, 10 * round);
		if (lg_feed_store_sync(store, &error))
			released = lg_feed_store_summary(store)->head.self;
	}
	return released;
}

TEST(a_crash_at_any_write_never_makes_a_writer_fork)
{
	bool died = true;

	for (uint64_t trial = 0; died; trial++) {
		struct lg_sim_disk *own = lg_sim_disk_new(trial);
		struct lg_feed_entry entry;

		lg_sim_disk_die(own, LG_CALL_ANY, trial / 6);
		struct lg_feed_store *store = test_feed_store(lg_sim_disk_table(own), "feed");
		struct lg_feed_link released = write_until_death(store);

		died = lg_sim_disk_is_dead(own);
		lg_sim_disk_power_cut(own, (enum lg_power_cut)(trial % 3));
		lg_feed_store_close(store);
		store = test_feed_store(lg_sim_disk_table(own), "feed");
		assert_non_null(store);
		write_notes(store, 3, 1000);
		assert_true(lg_feed_store_sync(store, &error));
		assert_int_equal(lg_feed_store_summary(store)->fork, 0);
		assert_int_equal(count_held(store, true), head_of(store));
		assert_true(released.seqno == 0 ||
			    (lg_feed_store_get(store, released.seqno, &entry) &&
			     lg_feed_link_equal(&entry.self, &released)));
		lg_feed_store_close(store);
		lg_sim_disk_free(own);
	}
}

static struct lg_feed_message decoded(struct lg_buf *bytes)
{
	struct lg_frame frame = lg_frame_of(lg_buf_span(bytes));
	struct lg_feed_message message;

	assert_true(lg_feed_message_decode(&frame, &message, &error));
	bytes->len = 0;
	return message;
}

static uint64_t entries_sent;

static struct lg_pull_result pull(struct lg_feed_store *into, struct lg_feed_store *from,
				  struct lg_feed_selection selection)
{
	struct lg_feed_set served = { &from, 1, LG_FEED_MAX_INLINE };
	struct lg_feed_server *server = lg_feed_server_new(&served);
	struct lg_feed_message message;
	struct lg_buf bytes = { 0 };
	uint64_t last_request = 0;

	selection.author = signer.key;
	selection.from = LG_MAX(selection.from, 1);
	struct lg_feed_puller *puller = lg_feed_puller_new(into, &selection, &last_request);

	entries_sent = 0;
	while (lg_feed_puller_step(puller, &bytes) != LG_PULL_FINISHED) {
		if (bytes.len > 0) {
			message = decoded(&bytes);
			assert_true(message.type == LG_FRAME_FEED_FORK
					    ? lg_feed_store_take_proof(from, message.fork, &error)
					    : lg_feed_server_receive(server, &message, &error));
		}
		while (lg_feed_server_next(server, &bytes)) {
			message = decoded(&bytes);
			entries_sent += message.type == LG_FRAME_FEED_ENTRY;
			assert_true(lg_feed_puller_receive(puller, &message, &error));
		}
	}
	struct lg_pull_result result = *lg_feed_puller_result(puller);

	lg_feed_puller_free(puller, NULL);
	lg_feed_server_free(server);
	lg_buf_free(&bytes);
	return result;
}

TEST(a_pull_resumes_and_fills_in_a_sparse_replica)
{
	write_notes(stores[0], 100, 0);
	assert_int_equal(
		pull(stores[1], stores[0], (struct lg_feed_selection){ .from = 23, .to = 23 })
			.entries,
		12);
	assert_int_equal(count_held(stores[1], true), 2); /* entry 1 may name the feed's voucher */
	assert_false(pull(stores[1], stores[0], (struct lg_feed_selection){ 0 }).is_incomplete);
	assert_int_equal(count_held(stores[1], true), 100);
	write_notes(stores[0], 5, 200);
	assert_int_equal(pull(stores[1], stores[0], (struct lg_feed_selection){ 0 }).entries, 5);
	assert_int_equal(entries_sent, 1 + 5);
	assert_true(pull(stores[1], stores[2], (struct lg_feed_selection){ 0 }).is_incomplete);
}

TEST(removed_content_comes_back_only_when_it_is_asked_for)
{
	struct lg_feed_entry entry;

	write_notes(stores[0], 10, 0);
	pull(stores[1], stores[0], (struct lg_feed_selection){ 0 });
	assert_true(lg_feed_store_get(stores[1], 10, &entry));
	assert_true(lg_feed_store_remove(stores[1], &entry.content_hash.digest));
	pull(stores[1], stores[0], (struct lg_feed_selection){ .from = 10, .to = 10 });
	assert_int_equal(count_held(stores[1], true), 9);
	assert_int_equal(pull(stores[2], stores[1], (struct lg_feed_selection){ 0 }).missing_blobs,
			 1);
	assert_int_equal(pull(stores[1], stores[0],
			      (struct lg_feed_selection){ .source = LG_FROM_RESTORING })
				 .blobs,
			 1);
}

/* The entries between those of the pool are never looked at, so their ids can be made up. */
TEST(entry_a_million_is_pulled_with_52_entries)
{
	struct lg_feed_link made_up = { .id.alg = LG_BLAKE2B };
	struct lg_feed_entry entry, target;
	struct lg_seqnos pool, other;

	lg_lipmaa_pool(MILLION, &pool);
	lg_lipmaa_pool(MILLION / 3, &other);
	for (size_t i = 0, j = 0; i < pool.count;) {
		uint64_t seqno = j < other.count ? LG_MIN(pool.at[i], other.at[j]) : pool.at[i];

		i += pool.at[i] == seqno;
		j += j < other.count && other.at[j] == seqno;
		made_up.seqno = seqno - 1;
		entry = (struct lg_feed_entry){ .content_hash = { made_up.id, 1 } };
		if (seqno > 1)
			entry.backlink = lg_feed_store_get(stores[0], seqno - 1, &target)
						 ? target.self
						 : made_up;
		if (lg_lipmaa(seqno) != seqno - 1 &&
		    lg_feed_store_get(stores[0], lg_lipmaa(seqno), &target))
			entry.lipmaalink = target.self;
		lg_feed_entry_sign(&entry, &test_cap, &signer);
		assert_int_equal(lg_feed_store_take(stores[0], &entry,
						    &(struct lg_feed_payload){ 0 }, LG_FROM_PEER,
						    &error),
				 LG_ENTRY_NEW);
	}
	assert_true(lg_feed_store_get(stores[0], MILLION, &entry));
	assert_int_equal(pull(stores[1], stores[0],
			      (struct lg_feed_selection){ .from = MILLION, .to = MILLION })
				 .entries,
			 52);
	assert_int_equal(
		pull(stores[2], stores[0],
		     (struct lg_feed_selection){ .kind = LG_SELECT_ENTRY, .digest = entry.self.id })
			.entries,
		52);
	assert_true(lg_feed_store_get(stores[1], MILLION, &entry));
}

static void assert_both_learn(uint64_t more_for_server, uint64_t more_for_asker)
{
	write_notes(stores[0], 7, 0);
	write_notes(stores[1], 7, 0);
	write_notes(stores[0], more_for_server, 100);
	write_notes(stores[1], more_for_asker, 200);
	pull(stores[1], stores[0], (struct lg_feed_selection){ 0 });
	pull(stores[2], stores[0], (struct lg_feed_selection){ 0 });
	for (size_t i = 0; i < LG_COUNT(stores); i++)
		assert_in_range(lg_feed_store_summary(stores[i])->fork, 8,
				7 + LG_MIN(more_for_server, more_for_asker));
	assert_int_equal(count_held(stores[0], true), 7 + more_for_server);
	assert_int_equal(count_held(stores[1], true), 7 + more_for_asker);
}

TEST(replicas_of_a_forked_feed_all_end_with_the_proof_and_delete_nothing)
{
	for (uint64_t server = 1; server < 8; server += 3) {
		for (uint64_t asker = 1; asker < 8; asker += 3) {
			tear_down(NULL);
			set_up(NULL);
			assert_both_learn(server, asker);
		}
	}
}

#define WITH_STORES(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STORES(a_crash_at_any_write_never_makes_a_writer_fork),
		WITH_STORES(a_pull_resumes_and_fills_in_a_sparse_replica),
		WITH_STORES(removed_content_comes_back_only_when_it_is_asked_for),
		WITH_STORES(entry_a_million_is_pulled_with_52_entries),
		WITH_STORES(replicas_of_a_forked_feed_all_end_with_the_proof_and_delete_nothing),
	};

	return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
