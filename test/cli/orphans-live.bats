#!/usr/bin/env bats
# Orphans and packages on real nodes.

load ../support/helpers

# signed KEY TO NONCE AMOUNT FEE
signed() {
	ledger-tx transfer --genesis "$GENESIS" --key "$1" --to "$2" --nonce "$3" --amount "$4" --fee "$5" 2>/dev/null
}

@test "90 transfers that are sent in reverse all commit" {
	start_network 2
	transfers 0 90 | ledger-decode --json | tac | ledger-encode | send_to 1
	wait_until has_committed 2 transfer 90
}

@test "a spend that comes before its funds is shown as an orphan, and then commits" {
	start_network 2
	carol=$(ledger-keygen carol.key)
	signed carol.key "$BOB" 0 5 0 >spend
	run -1 ctl 1 submit spend
	send_to 1 <spend
	wait_until holds '.waitsFor == {funds: "5.00000000"}' ctl 1 orphans --json
	id=$(ctl 1 orphans --json | jq -r .id)
	holds '.status == "orphan"' ctl 1 tx "$id" --json
	ctl 1 orphans | grep 'waits for 5.00000000 more in funds'
	api 1 /metrics | grep -x 'ledger_orphans 1'

	ctl 2 transfer --key "$NET/alice.key" --to "$carol" --amount 5
	wait_until holds '.status == "committed"' ctl 2 tx "$id" --json
	wait_until holds '.count == 0' api 1 /ledger/orphans
}

pool_has() {
	holds "any(.transactions[]; .id == \"$2\")" api "$1" /ledger/pool
}

@test "with a full pool, a cheap parent gets in only with its child, and both reach the others" {
	NODE_FLAGS='--pool-capacity 10' start_network 3
	stop node3
	ledger-tx transfer --genesis "$GENESIS" --key "$NET/bob.key" --to "$ALICE" --nonce 0 \
		--amount 1 --fee 0.01 --count 10 | ctl 1 submit
	wait_until holds '.count == 10' api 2 /ledger/pool
	signed "$NET/alice.key" "$BOB" 0 1 0.001 >parent
	signed "$NET/alice.key" "$BOB" 1 1 0.1 >child

	run -1 ctl 1 submit parent
	[[ $output == refused*not-queued* ]]
	ids=$(cat parent child | ctl 1 submit --package --json | jq -r 'select(.status == "waiting").id')
	[ "$(wc -w <<<"$ids")" = 2 ]
	for id in $ids; do wait_until pool_has 2 "$id"; done
	start_node 3
	cat parent child | ctl 1 submit --package --wait
	wait_until holds '.nonce == 2' ctl 3 balance "$ALICE" --json
}
