/* What an exchange waits for: an event among many subscribers, and the books on a long chain. */
#include <glob.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "base/text.h"
#include "forge.h"
#include "os/thread.h"
#include "process.h"

#define SUBSCRIBERS 100
#define ROUNDS 31
#define REQUESTS 200

/* Events */

static struct subscriber {
	uv_thread_t thread;
	struct lg_http *http;
	_Atomic bool is_open;
	_Atomic double heard; /* when the last payment's event came */
} subscribers[SUBSCRIBERS];

/* A hundred stacks of the usual size would pass the tests' cap on memory. */
static const uv_thread_options_t small_stack = { UV_THREAD_HAS_STACK_SIZE, LG_MIB };

static _Atomic double written;

static bool take_events(void *context, struct lg_span bytes)
{
	static const char event[] = "event: transaction";
	struct subscriber *subscriber = context;

	if (bytes.len > 0 && memmem(bytes.p, bytes.len, event, strlen(event)) != NULL)
		subscriber->heard = seconds_now();
	if (bytes.len > 0)
		subscriber->is_open = true;
	return true;
}

static void subscribe(void *context)
{
	struct subscriber *subscriber = context;
	struct lg_http_request request = { "GET", "/ledger/events", .take = take_events,
					   .context = subscriber };
	struct lg_http_answer answer = { 0 };
	struct lg_error error;

	if (!lg_http_call(subscriber->http, &request, &answer, &error) && !subscriber->is_open)
		give_up("%s", error.text);
}

/* The block is committed once it is synced, so timing from its write errs on the slow side. */
static void time_writes(void *path)
{
	int watch = inotify_init1(IN_CLOEXEC);
	char events[4096];

	if (inotify_add_watch(watch, path, IN_MODIFY) < 0)
		give_up("cannot watch %s", (const char *)path);
	while (read(watch, events, sizeof events) > 0)
		if (written == 0)
			written = seconds_now();
}

static void go_on_waiting(double began)
{
	if (seconds_now() - began > 60)
		give_up("a subscriber has heard nothing for a minute");
	pause_ms(20);
}

/* The milliseconds until the last subscriber has the event. */
static double time_payment(const char *recipient)
{
	double began = seconds_now(), last = 0;

	written = 0;
	run_to(NULL, ARGS("ledger-ctl", "--data", "books/node1", "transfer", "--key",
			  "books/alice.key", "--to", recipient, "--amount", "1", "--fee", "0"));
	for (size_t i = 0; i < SUBSCRIBERS; i++) {
		while (subscribers[i].heard < began || written == 0)
			go_on_waiting(began);
		last = LG_MAX(last, subscribers[i].heard);
	}
	return (last - written) * 1000;
}

static void time_events(void)
{
	struct lg_signer recipient = forge_signer(0);
	struct samples delays = { 0 };
	uv_thread_t timer;
	glob_t log;

	remove_tree("books");
	run_to(NULL, ARGS("ledger-testnet", "--init-only", "--validators", "1", "--dir", "books"));

	struct node node = start_node(0, "books/node1", "books/genesis.json",
				      ARGS("--key", "books/node1/validator.key", "--policy",
					   "books/policy.json", "--grace-millis", "100"));

	run_to(NULL, ARGS("ledger-ctl", "--data", "books/node1", "wait", "--height", "1",
			  "--timeout", "60"));
	if (glob("books/node1/ledger/*/blocks.log", 0, NULL, &log) != 0)
		give_up("the node has no block log");
	lg_thread_start(&timer, "writes", time_writes, log.gl_pathv[0]);
	for (struct subscriber *one = subscribers; one < subscribers + SUBSCRIBERS; one++) {
		one->http = lg_http_new(&(struct lg_http_options){ .data = "books/node1" });
		if (uv_thread_create_ex(&one->thread, &small_stack, subscribe, one) != 0)
			give_up("cannot make a thread for each subscriber");
	}
	for (size_t i = 0; i < SUBSCRIBERS; i++)
		for (double began = seconds_now(); !subscribers[i].is_open;)
			go_on_waiting(began);
	for (uint64_t round = 0; round <= (ROUNDS - 1) / settings.shrink; round++)
		add_sample(&delays, time_payment(LG_HEX(recipient.key)));
	stop_node(&node);
	for (size_t i = 0; i < SUBSCRIBERS; i++)
		uv_thread_join(&subscribers[i].thread);
	report("event, from its block to the last of 100 subscribers", "ms", delays, AT_MOST, 10);
}

/* Statements. The first new account has the same history in both chains. */

static const struct recipe recipes[] = {
	{ "books-short", .phases = { { 100, 1, true }, { 100, 100, false }, { 1000, 1, true } } },
	{ "books-long", .phases = { { 100, 1, true }, { 100, 100, false }, { 11800, 1, true } } },
};

/* The amount that follows `member` in the answer. */
static const char *ask_amount(const struct node *node, const char *path, const char *member)
{
	struct lg_http_request request = { "GET", .path = path };
	static struct lg_http_answer answer;
	struct lg_error error;

	must(lg_http_call(node->http, &request, &answer, &error) &&
		     lg_http_succeeded(node->http, &answer, &error),
	     &error);

	const char *found = strstr(lg_buf_text(&answer.body), member);

	if (found == NULL)
		give_up("the answer to %s has no %s", path, member);
	found += strlen(member) + strlen("\":\"");
	return text("%.*s", (int)strcspn(found, "\""), found);
}

static double time_books(const struct node *node, const struct forged *chain)
{
	struct lg_signer owner = forge_signer(VALIDATORS + FOUNDING_ACCOUNTS);
	const char *account = text("/ledger/account/%s", LG_HEX(owner.key));
	const char *statement = text("%s/statement?limit=1000", account);
	const char *past = text("%s?height=%" PRId64, account, chain->height - 1);
	const char *balance = ask_amount(node, account, "balance");
	double began = seconds_now();

	if (strcmp(ask_amount(node, statement, "closingBalance"), balance) != 0 ||
	    strcmp(ask_amount(node, past, "balance"), balance) != 0)
		give_up("the books do not end at the balance");
	return seconds_now() - began;
}

/* The nodes are asked by turns, so that other work on the machine slows both alike. */
static double compare_books(const struct node *nodes, const struct forged *chains)
{
	size_t count = REQUESTS / settings.shrink;
	double seconds[2][REQUESTS];

	for (size_t i = 0; i < 2 * count; i++)
		seconds[i % 2][i / 2] = time_books(&nodes[i % 2], &chains[i % 2]);
	return quantile(seconds[1], count, 0.5) / quantile(seconds[0], count, 0.5);
}

void bench_books(void)
{
	struct forged chains[LG_COUNT(recipes)];
	struct node nodes[LG_COUNT(recipes)];
	struct samples ratios = { 0 };

	for (unsigned i = 0; i < LG_COUNT(recipes); i++)
		chains[i] = forge(&recipes[i]);
	for (unsigned i = 0; i < LG_COUNT(recipes); i++) {
		nodes[i] = start_node(i, chains[i].data, chains[i].genesis,
				      ARGS("--restrate", "100000"));
		await_tip(&nodes[i], chains[i].height, &chains[i].tip_hash);
	}
	for (uint64_t run = 0; run < settings.runs; run++)
		add_sample(&ratios, compare_books(nodes, chains));
	for (size_t i = 0; i < LG_COUNT(recipes); i++)
		stop_node(&nodes[i]);
	report("statement and past balance, ten times the blocks", "times", ratios, AT_MOST, 1.5);
	time_events();
}
