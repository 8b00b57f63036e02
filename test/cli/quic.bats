#!/usr/bin/env bats
# Our programs beside a peer that sends QUIC and TLS frames early, repeated and out of place.
# shellcheck disable=SC2154 # $stderr is set by run

load ../support/helpers

peer() {
	if [ ! -e "$TOP/.deps/python/installed" ]; then
		echo "aioquic is missing; make test installs it" && return 1
	fi
	"$TOP/.deps/python/bin/python" -B "$TOP/test/support/quic_peer" "$@"
}

library_is_old() {
	ledger-node --version | grep -Eq '^ngtcp2 (0|1\.[0-3])\.'
}

# A silent connection is no failure here, so the wait for an answer can be short.
sweep() {
	if library_is_old; then
		# It aborts when an id is retired twice, as mixes may do too, and no guard can stop it.
		peer --wait 0.3 --skip new-id-retired-twice "$@"
	elif [[ -n ${SOAK:-} ]]; then
		peer --wait 0.3 --mixes 10000 "$@"
	else
		peer --wait 0.3 --mixes 30 "$@"
	fi
}

show_failures() {
	grep -h -A 30 FAILED results "$@" || :
	grep -h -A 60 Traceback "$@" /dev/null | tail -n 30
	false
}

was_swept() {
	(($(wc -l <results) > 400)) && grep -q ' open$' results && grep -q ' closed 0xa$' results
}

# all_end_in RESULT: every line of the last run does.
all_end_in() {
	((${#lines[@]} > 0)) && ! grep -v " $1\$" <<<"$output"
}

start_listener() {
	claim_ports
	start_node 1 --no-ledger --no-discovery --data data
}

peak_kib() {
	awk '$1 == "VmHWM:" { print $2 }' "/proc/$(pid_of "$1")/status"
}

# Sets DIALLER to a node's command line, which lacks only the peer's address.
make_dialler() {
	claim_ports
	DIALLER=(ledger-node --no-ledger --no-discovery --data data -H 127.0.0.1 -p "$PORT"
		-R 127.0.0.1 -r $((PORT + 100)) --peer)
}

@test "a listening node outlives every frame in every place" {
	start_listener
	sweep --dial "$PORT" >results || show_failures
	was_swept
	run -0 peer --frame ping --dial "$PORT"
	all_end_in open
	stop node1
}

@test "a dialling tool outlives every frame in every place" {
	sweep --listen ledger-fetch >results 2>said || show_failures said
	was_swept
	run -1 grep -F $'\e' said
}

@test "a listener answers any TLS message after the handshake with unexpected_message" {
	start_listener
	run -0 peer --frame tls-key-update --frame tls-ticket --frame tls-unfinished \
		--place overtaking --place early --place open --dial "$PORT"
	all_end_in "closed 0x10a"
	stop node1
}

@test "a dialler drops session tickets, and refuses a KeyUpdate even behind one" {
	run -0 --separate-stderr peer --frame tls-ticket --place early --place repeated --listen ledger-fetch
	all_end_in open
	run -0 --separate-stderr peer --frame tls-key-update --frame tls-ticket-then-key-update \
		--place early --place open --listen ledger-fetch
	all_end_in "closed 0x10a"
	[[ $stderr == *"it sent a TLS message that QUIC forbids after the handshake"* ]]
}

@test "a TLS message that never ends is refused in the handshake, and takes no memory after it" {
	start_listener
	run -0 peer --frame tls-long-hello --place initial --dial "$PORT"
	all_end_in "closed 0xd"
	before=$(peak_kib node1)
	run -0 peer --frame tls-long-ticket --place open --dial "$PORT"
	all_end_in "closed 0x10a"
	is_sanitized || (($(peak_kib node1) - before < 1024))
	run -0 --separate-stderr peer --frame tls-long-ticket --place open --listen ledger-fetch
	all_end_in open
}

@test "a listener may replace its connection id, but not before the handshake is over" {
	run -0 --separate-stderr peer --frame new-id-replacing --place open --listen ledger-fetch
	all_end_in open
	run -0 --separate-stderr peer --frame new-id-replacing --place early --listen ledger-fetch
	[[ $stderr == *"a replacement for its connection id before the handshake was over"* ]]
}

@test "a HANDSHAKE_DONE that comes before our Finished fails the dial" {
	run -0 --separate-stderr peer --frame handshake-done --place early --listen ledger-fetch
	[[ $stderr == *"it sent HANDSHAKE_DONE before the handshake was over"* ]]
}

@test "a dialling node has the same guards as the tools" {
	make_dialler
	for frame in tls-key-update new-id-replacing handshake-done; do
		run -0 --separate-stderr peer --frame $frame --place early --wait 0.5 --stop --listen "${DIALLER[@]}"
		[[ $output != *open ]]
	done
}

@test "a connection id that is retired twice is no error" {
	! library_is_old || skip "it needs ngtcp2 1.4"
	start_listener
	run -0 peer --frame new-id-retired-twice --place open --place repeated --dial "$PORT"
	all_end_in open
	stop node1
}

@test "--version names the library below the release" {
	run -0 ledger-node --version
	[[ ${lines[0]} =~ ^ledger-node\ \(ledgerkit\)\ [0-9.]+$ ]]
	[[ ${lines[1]} =~ ^ngtcp2\ ([0-9.]+)$ ]]
	grep -F " ${BASH_REMATCH[1]}" "$BUILD/built-with"
}

@test "a node warns if, and only if, it is built on an old library and listens beyond loopback" {
	unshare --net --map-root-user ip link set lo up || skip "cannot make a network namespace"
	start_listener
	run -1 logged node1 ngtcp2
	spawn public unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' - \
		ledger-node --no-ledger --no-discovery --data other -H 0.0.0.0 -R 127.0.0.1
	wait_until_ready public
	if library_is_old; then logged public 'warn.*ngtcp2'; else run -1 logged public ngtcp2; fi
}
