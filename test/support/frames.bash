# Frames for the tests of the stream tools: "load ../support/frames" after helpers.

export BASIC=$DATA/ledger/chain-basic FULL=$DATA/ledger/chain-full

# edit JQ-ARGUMENT...: passes the frames on stdin through jq.
edit() {
	ledger-decode --json | jq -c "$@" | ledger-encode
}

# blocks [JQ-FILTER]: the basic chain, a frame for each block, as the filter leaves it.
blocks() {
	ledger-decode --json --blocks "$BASIC/blocks.frames" | jq -c "${1:-.}" | ledger-encode
}

# is_basic_chain FILE
is_basic_chain() {
	ledger-decode --frames "$BASIC/blocks.log" | cmp - "$1"
}

# marked GAP-MICROS: puts a mark before each frame on stdin, from two peers in turn.
marked() {
	# shellcheck disable=SC2016 # jq's variables
	edit -s --argjson gap "$1" 'to_entries[] | {type: "mark", direction: "received", dropped: 0,
		timeMicros: (1790000000000000 + .key * $gap), peer: "192.0.2.\(.key % 2 + 1):52883"},
		.value'
}

# all_hold JQ-FILTER: fails unless it is true of the array of JSON values on stdin.
all_hold() {
	jq -es "$@" >/dev/null
}

# peak_kib NAME: the most memory that the process has held.
peak_kib() {
	awk '/^VmHWM/ { print $2 }' "/proc/$(pid_of "$1")/status"
}

written_by() {
	awk '/^wchar/ { print $2 }' "/proc/$(pid_of "$1")/io"
}

# is_blocked NAME: whether it has written something, and now writes no more.
is_blocked() {
	local before
	before=$(written_by "$1")

	sleep 0.2
	((before > 0 && before == $(written_by "$1")))
}
