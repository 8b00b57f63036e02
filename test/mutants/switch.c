/*
 * Linked into a unit test in place of cmocka's runner, so that run.py can steer it:
 *
 *   with no MUTANT_TEST   it prints "test NAME" for each test, and runs none
 *   MUTANT_TEST           the one test to run
 *   MUTANT_MS             the processor time after which it is killed
 *   MUTANT                the mutant to switch on; with none it prints "reached N" for each
 */
#include "mutants/switch.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "support/unit.h"

#define MAX_MUTANTS 65536
#define MAX_MEMORY (1024UL << 20)
/* For a mutant that waits for ever and uses no processor time. */
#define MAX_WALL_SECONDS 120

static long chosen = -1;
static atomic_bool reached[MAX_MUTANTS];

bool mutant_is(int number)
{
	if (chosen < 0 && !reached[number]) {
		reached[number] = true;
		dprintf(STDOUT_FILENO, "\nreached %d\n", number);
	}
	return number == chosen;
}

bool mutant_force(int number, bool forced, bool condition)
{
	return condition != forced && mutant_is(number) ? forced : condition;
}

static long setting(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text != NULL ? strtol(text, NULL, 10) : otherwise;
}

__attribute__((constructor)) static void choose_and_limit(void)
{
	long ms = setting("MUTANT_MS", 0);

	chosen = setting("MUTANT", -1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value = { ms / 1000, ms % 1000 * 1000 } },
		  NULL);
	alarm(MAX_WALL_SECONDS);
}

/* The linker's --wrap gives the two their names. */
typedef int group_runner(const char *group, const struct CMUnitTest *tests, size_t count,
			 CMFixtureFunction set_up, CMFixtureFunction tear_down);
group_runner run_group __asm__("__real__cmocka_run_group_tests");
group_runner run_chosen_test __asm__("__wrap__cmocka_run_group_tests");

int run_chosen_test(const char *group, const struct CMUnitTest *tests, size_t count,
		    CMFixtureFunction set_up, CMFixtureFunction tear_down)
{
	const char *name = getenv("MUTANT_TEST");
	int failed = 0;

	for (size_t i = 0; i < count; i++) {
		if (name == NULL)
			printf("\ntest %s\n", tests[i].name);
		else if (strcmp(name, tests[i].name) == 0)
			failed += run_group(group, &tests[i], 1, set_up, tear_down);
	}
	return failed;
}
