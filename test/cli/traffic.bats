#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables

load ../support/helpers
load ../support/frames

has_transfers() {
	ledger-decode --json --transactions --type transfer "$1" | all_hold "length == $2"
}

@test "following two nodes through the arbiter, killing either loses and repeats no block" {
	start_network 4
	nonce=0
	for victim in 1 2; do
		spawn arbiter bash -c 'exec ledger-arbiter <(ledger-fetch -f "$1") <(ledger-fetch -f "$2") >merged' \
			- "$(node_address 1)" "$(node_address 2)"
		for step in 1 2 3 4; do
			transfers $nonce 1 | send_to 3
			nonce=$((nonce + 1))
			((step != 2)) || crash node$victim
			wait_until has_transfers merged $nonce
		done
		stop arbiter
		ledger-replay --genesis "$GENESIS" --json merged | all_hold '.[0] | .repeats == 0 and .height > 4'
		((victim == 2)) || { start_node 1 && wait_until is_voting 1; }
	done
}

has_seen() {
	ledger-decode --json "$@" capture | all_hold 'length > 0'
}

@test "a capture of a stalled network encodes back, and names the two validators that died" {
	start_network 4
	spawn fetch ledger-fetch --traffic --output capture "$(node_address 1)" "$(node_address 2)"
	wait_until bash -c '(($(ledger-decode --type status capture | grep -c " to ") == 2))'
	transfers 0 1 | send_to 1
	wait_until has_committed 1 transfer 1
	wait_until have_one_tip 1 2 3 4
	crash node3
	crash node4
	stalled=$(($(probed 1 height) + 1))
	mapfile -t keys < <(jq -r '.validators[]' "$GENESIS")
	transfers 1 1 | send_to 1
	for key in "${keys[@]:0:2}"; do
		wait_until has_seen --type prevote --heights $stalled --account "$key"
	done
	signal fetch TERM
	wait_for_exit fetch || true

	ledger-decode --json capture | ledger-encode | cmp - capture
	ledger-decode --timeline --heights $stalled capture | tee drawn
	grep -q "^height $stalled: no decision seen" drawn
	[ "$(sed -n 's/.*never came: //p' drawn | sort)" = "$(printf '%s\n' "${keys[@]:2}" | sort)" ]
	ledger-fetch "$(node_address 1)" >chain
	ledger-replay --consensus --genesis "$GENESIS" chain capture | tee explained
	grep -q "^height $stalled: still undecided" explained
	[ "$(sed -n 's/.*did not vote: //p' explained)" = "$(printf '%s\n' "${keys[@]:2}")" ]
}
