# Mock peers on loopback: "load ../support/mock" after helpers. See mock-peer --help for what they do.

# start_mock NAME [OPTION...]: listens on a free port, and returns once it does.
start_mock() {
	local name=$1
	shift

	spawn "$name" mock-peer --listen 127.0.0.1 "$@"
	wait_until_ready "$name"
}

# address_of NAME: where a mock or a bad link listens.
address_of() {
	sed -n 's/.*ready: //p' "$(log_of "$1")"
}

# tally NAME JQ-FILTER: applies it to the mock's latest counts. Fails if the result is false.
tally() {
	grep '^{.*}$' "$(log_of "$1")" | tail -n 1 | jq -en "input | $2"
}

# start_bad_link NAME TARGET-PORT [OPTION...]: the same for a relay; see bad-link --help.
start_bad_link() {
	local name=$1 target=$2
	shift 2

	spawn "$name" bad-link --listen 0 --target "$target" "$@"
	wait_until_ready "$name"
}
