# What every bats file loads, with "load ../support/helpers". Each test starts in an empty directory of its
# own, and what it started is stopped after it. A file with its own setup calls common_setup, and
# one with its own teardown or teardown_file calls stop_all. What setup_file starts lasts for the
# whole file.

bats_require_minimum_version 1.5.0

TOP=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
BUILD=${BUILD:-build}
[[ $BUILD == /* ]] || BUILD=$TOP/$BUILD
export TOP BUILD
export DATA=$TOP/test/data
export PATH=$BUILD/bin:$BUILD/test/tools:$PATH
unset LEDGER_CONFIG HEDGEHOG_REST_TOKEN NOTIFY_SOCKET

# Only a failing test waits this many seconds.
PATIENCE=${PATIENCE:-60}

scratch_dir() {
	echo "${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}"
}

common_setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

setup() {
	common_setup
}

teardown() {
	stop_all
}

teardown_file() {
	stop_all
}

# wait_until COMMAND...: runs it until it succeeds. After $PATIENCE seconds it shows why not.
wait_until() {
	local deadline=$((SECONDS + PATIENCE)) said

	until said=$("$@" 2>&1); do
		if ((SECONDS > deadline)); then
			printf 'still not so after %s s: %s\n%s\n' "$PATIENCE" "$*" "$said" >&2
			return 1
		fi
		sleep 0.1
	done
}

# Both filter stdin.
hex() {
	basenc --base16 -w 0 | tr A-F a-f
}

unhex() {
	tr -d '\n' | tr a-f A-F | basenc --base16 -d
}

# shellcheck source=test/support/caps.bash
source "$TOP/test/support/caps.bash"
# shellcheck source=test/support/processes.bash
source "$TOP/test/support/processes.bash"
# shellcheck source=test/support/ports.bash
source "$TOP/test/support/ports.bash"
# shellcheck source=test/support/network.bash
source "$TOP/test/support/network.bash"
