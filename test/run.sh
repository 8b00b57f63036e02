#!/usr/bin/env bash
# run.sh SUITE...: runs bats files and cmocka programs side by side, from the top of the tree.
# $TEST_JOBS run at a time, each for at most $TEST_SECONDS, and no process may take over 512 MiB.
# Their reports stay in $BUILD/reports.
set -uo pipefail

export BUILD=${BUILD:-build}
# Most suites spend their time waiting, so there are more jobs than cores.
jobs=${TEST_JOBS:-$((3 * $(nproc)))}
limit_seconds=${TEST_SECONDS:-900}
reports=$BUILD/reports

# shellcheck source=test/support/caps.bash
source test/support/caps.bash
cap_heap 512

declare -A suite_of started_at
passed=0 failed=0 skipped=0

report_of() {
	local name=${1##*test/}

	echo "$reports/${name//\//-}.tap"
}

start() {
	local command=(env CMOCKA_MESSAGE_OUTPUT=TAP "$1")

	[[ $1 != *.bats ]] || command=(bats --tap --timing --print-output-on-failure "$1")
	# timeout makes a process group, and passes signals on to all of it.
	env -u MAKEFLAGS -u MAKELEVEL timeout -k 10 "$limit_seconds" "${command[@]}" \
		>"$(report_of "$1")" 2>&1 </dev/null &
	suite_of[$!]=$1
	started_at[$!]=$SECONDS
}

# tally SUITE EXIT-STATUS SECONDS
tally() {
	local report good bad skips verdict=ok
	report=$(report_of "$1")

	skips=$(grep -aEic '^(not )?ok .*# skip' "$report")
	good=$(grep -aEiv '# skip' "$report" | grep -ac '^ok ')
	bad=$(grep -aEiv '# skip' "$report" | grep -ac '^not ok ')
	# A suite that crashed, leaked, ran out of time or ran nothing has failed too.
	if ((bad == 0 && ($2 != 0 || good + skips == 0))); then
		echo "not ok: exit status $2 after $good tests" >>"$report"
		bad=1
	fi
	((bad == 0)) || verdict=FAILED
	printf '%-6s %-40s %4d tests %4d s\n' $verdict "${1#"$BUILD"/}" $((good + bad + skips)) "$3"
	((bad == 0)) || grep -av '^ok ' "$report" | sed 's/^/    /'
	((passed += good, failed += bad, skipped += skips))
}

# Waits until at most that many suites are running.
wait_for_room() {
	local pid

	while ((${#suite_of[@]} > $1)); do
		sleep 0.1
		for pid in "${!suite_of[@]}"; do
			kill -0 "$pid" 2>/dev/null && continue
			wait "$pid"
			tally "${suite_of[$pid]}" $? $((SECONDS - started_at[$pid]))
			unset "suite_of[$pid]"
		done
	done
}

trap 'kill "${!suite_of[@]}" 2>/dev/null; wait; exit 130' INT TERM HUP
mkdir -p "$reports"
suite_of=()
for suite; do
	wait_for_room $((jobs - 1))
	start "$suite"
done
wait_for_room 0

((skipped == 0)) || skips=", $skipped skipped"
echo "$passed passed, $failed failed${skips:-}"
((failed == 0 && passed > 0))
