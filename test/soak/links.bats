#!/usr/bin/env bats
# Real nodes over bad links, beside slow peers, and on two versions of ngtcp2.
# shellcheck disable=SC2030,SC2031 # each test sets NET for itself

load ../support/helpers
load ../support/frames
load ../support/mock

CROWDED=$DATA/ledger/chain-crowded
BAD=(--loss 20 --duplicates 5 --delay-millis 100 --jitter-millis 20 --largest 1232)
HEIGHTS=$((${SOAK:-0} ? 30 : 2))

# pay_in_turn I...: each payment makes a height, which those nodes must reach.
pay_in_turn() {
	local nonce number

	for ((nonce = 0; nonce < HEIGHTS; nonce++)); do
		transfers $nonce 1 | send_to "$1"
		for number; do wait_until has_committed "$number" transfer $((nonce + 1)); done
	done
}

@test "the largest blocks reach a node over a link that loses a fifth" {
	claim_ports
	export NET=$PWD
	ledger-replay --genesis "$CROWDED/genesis.json" --into source "$CROWDED/blocks.frames"
	start_node 1 --data source --genesis "$CROWDED/genesis.json" --no-discovery
	start_bad_link link "$PORT" "${BAD[@]}"
	start_node 2 --data copy --genesis "$CROWDED/genesis.json" --no-discovery --peer "$(address_of link)"
	PATIENCE=$((3 * PATIENCE)) wait_until cmp source/ledger/*/blocks.log copy/ledger/*/blocks.log
}

@test "heights go on when both validators are needed, and their link loses a fifth" {
	make_network 2
	start_bad_link to1 "$PORT" "${BAD[@]}"
	start_bad_link to2 $((PORT + 1)) "${BAD[@]}"
	start_node 1 --no-discovery --peer "$(address_of to2)"
	start_node 2 --no-discovery --peer "$(address_of to1)"
	wait_for_height 1 1
	pay_in_turn 1 2
	run -1 logged node1 "linked to $(node_address 2)"
}

cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$(pid_of "$1")/stat"
}

@test "peers with a tiny window, that stop reading or that drip, hold up no vote and cause no spin" {
	start_network 2
	address=$(node_address 1)
	spawn tiny mock-peer --dial "$address" --window 1024 --flood requests --rate 5
	spawn stuck mock-peer --dial "$address" --window 1024 --read-limit 600 --flood requests --count 5
	spawn drip mock-peer --dial "$address" --drip
	wait_until tally tiny '.blocks > 0'
	wait_until tally stuck '.bytes == 600'
	before=$(cpu_ticks node1) began=$SECONDS
	pay_in_turn 1 2
	wait_until tally tiny '.batches >= 15'
	# A loop that spins would take a hundred ticks a second.
	(($(cpu_ticks node1) - before < 30 * (SECONDS - began + 1)))
	is_running stuck
	is_running drip
}

@test "nodes built on ngtcp2 0.12 and on 1.x make one network" {
	[[ -n ${OTHER_BUILD:-} ]] || skip "needs a second build; see .ci/run ngtcp2"
	make_network 2
	start_node 1
	PATH=$OTHER_BUILD/bin:$PATH start_node 2
	wait_for_height 1 1
	pay_in_turn 1 2
	PATH=$OTHER_BUILD/bin:$PATH has_committed 1 transfer "$HEIGHTS"
}

# Runs in a network namespace of its own.
on_four_addresses() {
	local addresses=(192.0.2.1 198.51.100.1 2001:db8:1::1 2001:db8:2::1) number other peers

	ip link set lo up
	for other in "${addresses[@]}"; do ip address add "$other" dev lo; done
	for number in 1 2 3 4; do
		peers=()
		for other in 1 2 3 4; do
			((other == number)) || peers+=(--peer "$(bracketed "${addresses[other - 1]}"):$((PORT + other - 1))")
		done
		ledger-node --config "$NET/node$number/node.json" --no-discovery \
			-H "${addresses[number - 1]}" "${peers[@]}" &
	done
	wait
}

bracketed() {
	if [[ $1 == *:* ]]; then echo "[$1]"; else echo "$1"; fi
}

inside() {
	nsenter --target "$(pid_of hosts)" --user --net --preserve-credentials "$@"
}

knows_as() {
	inside ledger-ctl --data "$NET/node$1" --json peers | jq -rs '[.. | .id? // empty] | unique[]' | tee ids
	grep -qx "$2" ids
}

@test "validators on four addresses, two of them IPv6, agree and know each other by the right ids" {
	unshare --map-root-user --net ip address add ::2 dev lo || skip "cannot make a network namespace"
	make_network 4
	export -f on_four_addresses bracketed
	spawn hosts unshare --map-root-user --net --pid --fork --kill-child bash -c on_four_addresses
	wait_for_log hosts 'ready: '
	for number in 1 2 3 4; do wait_until inside ledger-ctl --data "$NET/node$number" block 1; done
	wait_until knows_as 1 198.51.100.1
	wait_until knows_as 2 192.0.2.1
	wait_until knows_as 3 20010db800020000/64
	wait_until knows_as 4 20010db800010000/64
	crash hosts
}
