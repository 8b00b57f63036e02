#!/usr/bin/env bats
# Trials of real processes. Under make soak they run at full length, and print what they measure.

load ../support/helpers
load ../support/mock
load ../support/signer
load ../support/trials

# The most that a node of these small networks may ever hold, in KiB: see ledgerkit-operations(7).
MEMORY_BOUND=$((256 * 1024))

# scaled SHORT FULL
scaled() {
	if [[ -n ${SOAK:-} ]]; then echo "$2"; else echo "$1"; fi
}

measured() {
	[[ -z ${SOAK:-} ]] || echo "# $*" >&3
}

# agree_and_are_whole I...: once at rest they have one tip, no evidence, and a log that verifies.
agree_and_are_whole() {
	local number

	crash load
	wait_until have_one_tip "$@"
	for number; do
		holds '.offences == []' api "$number" /ledger/evidence
		stop "node$number"
		ledger-node --config "$(node_config "$number")" --check
	done
	in_no_log 'signed two|in use elsewhere|is penalised|halted|sitting out'
}

@test "validators that are killed under load lose no block, never sign twice, and vote again" {
	make_network 4
	use_signer 2 && use_signer 4
	start_made_network 4
	start_load
	RANDOM=7 slowest=0
	for ((kill = 0; kill < $(scaled 3 200); kill++)); do
		victim=$((RANDOM % 4 + 1))
		sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
		height=$(height_of $victim)
		# A signer is killed too, be it the victim's or not. It may be down already.
		signal_signer $((kill % 2 * 2 + 2)) KILL || :
		crash node$victim
		killed=${EPOCHREALTIME/./}
		start_node $victim
		kept=$(sed -n 's/.* is at height \([0-9]*\) .*/\1/p' "$(log_of node$victim)")
		((kept >= height))
		ctl $victim wait --voting --height "$(height_of 9)" --timeout "$PATIENCE"
		took=$(((${EPOCHREALTIME/./} - killed) / 1000))
		slowest=$((took > slowest ? took : slowest))
	done
	measured "$kill kills in $(height_of 9) heights; the slowest return to voting took $slowest ms"
	goes_on 9
	agree_and_are_whole 1 2 3 4
}

@test "a node that was stopped under load regains the tip unaided, and is not penalised" {
	start_network 4
	start_load
	signal node2 STOP
	sleep "$(scaled 3 60)"
	goes_on 9
	signal node2 CONT
	ctl 2 wait --voting --height "$(height_of 9)" --timeout "$PATIENCE"
	agree_and_are_whole 1 2 3 4
}

has_penalised() {
	(($(api 1 /metrics | sed -n 's/^ledger_penalties_total //p') >= $1))
}

@test "under floods, and with a peer that never reads, heights go on and memory stays bounded" {
	start_network 4
	start_load
	mock=(mock-peer --dial "$(node_address 1)" --chain-id "$(probed 1 chainId)")
	spawn deaf "${mock[@]}" --read-limit 1 --window 1024
	for ((round = 1; round <= $(scaled 1 20); round++)); do
		for flood in junk transfers ballots requests; do
			spawn $flood "${mock[@]}" --flood $flood --protocol hedgehog-ledger/0.0.1 --as "$ALICE"
		done
		wait_until has_penalised $((2 * round))
		goes_on 1
		for flood in junk transfers ballots requests; do crash $flood 2>/dev/null || :; done
	done
	measured "the flooded validator's peak was $(memory_of node1 VmHWM) KiB"
	is_sanitized || (($(memory_of node1 VmHWM) < MEMORY_BOUND))
	holds '.signing' api 1 /ledger
	run -1 grep -E "peer 127.0.0.1:($(seq -s '|' "$PORT" $((PORT + 8)))) is penalised" "$(log_of node1)"
}

@test "a peer that claims height 2^62 and serves nothing delays promotion only for a while" {
	make_network 1
	start_mock boaster --chain-id "$(ledger-genesis --show "$GENESIS" --json | jq -r .chainId)" \
		--claim $((1 << 62)) --answer none
	started=$SECONDS
	start_node 1 --peer "$(address_of boaster)"
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	measured "promotion took $((SECONDS - started)) s"
	logged node1 'did not answer a request for blocks'
}

descriptors_of() {
	find "/proc/$(pid_of "$1")/fd" -mindepth 1 | wc -l
}

# reconnect COUNT: each probe makes four connections.
reconnect() {
	local peers=() made

	for _ in {1..10}; do peers+=("$(node_address 1)"); done
	for ((made = 0; made < $1; made += 40)); do ledger-probe "${peers[@]}" >/dev/null; done
	wait_until holds '.links == []' api 1 /ledger/peers
}

@test "reconnections leave descriptors and memory where they began" {
	start_network 1
	reconnect "$(scaled 80 1000)"
	descriptors=$(descriptors_of node1) memory=$(memory_of node1 VmRSS)
	reconnect "$(scaled 200 10000)"
	measured "from $descriptors descriptors and $memory KiB to $(descriptors_of node1) and $(memory_of node1 VmRSS)"
	(($(descriptors_of node1) <= descriptors + 1))
	is_sanitized || (($(memory_of node1 VmRSS) < memory + 2048))
}

# In hundredths of a second.
cpu_time_of() {
	awk '{ print $14 + $15 }' "/proc/$(pid_of "$1")/stat"
}

@test "an idle validator uses next to no CPU, and its quiet links stay up" {
	start_network 2
	seconds=$(scaled 2 90) before=$(cpu_time_of node1)
	sleep "$seconds"
	used=$(($(cpu_time_of node1) - before))
	measured "$((used * 10)) ms of CPU in $seconds s"
	((used <= 2 + seconds))
	in_no_log 'lost the link'
}

@test "the wall clock steps an hour either way, on one node and then on all" {
	step_clocks 0 1 2 3 4
	start_network 4
	for step in 3600 -3600; do
		step_clocks $step 1
		for _ in $(seq "$(scaled 1 4)"); do pay 2; done
	done
	wait_for_log node1 'wall clock stepped back by 7200 s'
	step_clocks 3600 1 2 3 4
	pay 2
	holds ".time > $(date +%s)000 + 3000000" api 2 "/ledger/block/$(height_of 2)"

	# Blocks may not be dated before the tip, nor far ahead of the clock.
	step_clocks 0 1 2 3 4
	wait_for_log node2 'the tip is dated 3[56].. s ahead'
	step_clocks 3600 1 2 3 4
	pay 2
	wait_until have_one_tip 1 2 3 4
}
