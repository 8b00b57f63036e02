# Load and wrong clocks for a network: "load ../support/trials" after helpers.

height_of() {
	api "$1" /metrics | sed -n 's/^ledger_height //p'
}

# goes_on I: until it has two more blocks.
goes_on() {
	ctl "$1" wait --height $(($(height_of "$1") + 2)) --timeout "$PATIENCE"
}

# Alice pays Bob some twenty times a second, through an observer that links to every validator.
start_load() {
	local number peers=()

	for number in 1 2 3 4; do peers+=(--peer "$(node_address "$number")"); done
	start_observer 9 "${peers[@]}" "$@"
	ctl 9 wait --height 1 --timeout "$PATIENCE"
	# shellcheck disable=SC2016 # the inner shell expands them
	spawn load bash -c 'for ((nonce = 0; ; nonce += 4)); do
		ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" --amount 1 \
			--fee 0 --nonce $nonce --count 4 | ledger-ctl --data "$NET/node9" submit
		sleep 0.2
	done >/dev/null 2>&1'
}

# step_clocks SECONDS I...: their wall clocks are off by that much. Call it before they start, too.
step_clocks() {
	local number

	[[ -e skew.so ]] || cc -shared -fPIC -D_GNU_SOURCE -o skew.so "$TOP/test/support/preload/skew.c"
	for number in "${@:2}"; do echo "$1" >skew.new && mv skew.new "skew$number"; done
}
