#!/usr/bin/env bats
# A start that replays a real chain for seconds. test/cli/service.bats has the quick cases.

load ../support/helpers

replay_slowly() {
	spawn node1 env LEDGER_CPU=portable taskset -c "$(taskset -cp $$ | grep -oE '[0-9]+$')" \
		ledger-node --config "$(node_config 1)"
	wait_until holds '.status == "starting" and .replayedHeight > 0 and .storedHeight > .replayedHeight' \
		api 1 /health
}

@test "a replay without the index shows its heights, stops at a signal, and then runs to its end" {
	[[ -n ${SOAK:-} ]] || skip "it needs a long chain, which only make soak makes"
	make_network 1 --tx-rate 100000
	start_node 1 --pool-depth 100000 --pool-capacity 100000
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	transfers 0 100000 | send_to 1
	wait_until holds '.nonce == 100000' api 1 "/ledger/account/$ALICE"
	height=$(probed 1 height)
	stop node1
	rm "$(ledger_file 1 index.db)"*

	replay_slowly
	wait_for_log node1 "starting: replaying the block log, at height [0-9]+ of $height"
	stop node1
	run -1 logged node1 'ready: '
	replay_slowly
	holds ".height == $height" api 1 /ledger
}
