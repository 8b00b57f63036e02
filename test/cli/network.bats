#!/usr/bin/env bats
# The life of a network of real processes, under our protocol and under upstream's.

load ../support/helpers
load ../support/trials

LEGACY=$DATA/ledger/chain-full

all_have_committed() {
	local kind=$1 count=$2 number
	shift 2

	for number; do wait_until has_committed "$number" "$kind" "$count"; done
	wait_until have_one_tip "$@"
}

transfers_commit_on_all() {
	transfers 0 300 >payments
	send_to 1 <payments
	# Under upstream's name a node that stalls must drop, and count, what overflows its queue.
	if [[ -n ${NODE_FLAGS:-} ]] && ! holds '.droppedInbound == 0' api 1 /ledger; then
		ctl 1 submit payments >/dev/null
	fi
	all_have_committed transfer 300 1 2 3 4
}

# With node 3 gone, no block is certified without the one that came back.
a_killed_validator_is_missed_and_returns() {
	crash node4
	transfers 300 5 | send_to 2
	all_have_committed transfer 305 1 2 3

	start_node 4
	wait_until is_voting 4
	crash node3
	transfers 305 5 | send_to 1
	all_have_committed transfer 310 1 2 4
	start_node 3
	wait_until is_voting 3
}

an_observer_syncs_from_nothing() {
	start_observer 6 --peer "$(node_address 1)"
	all_have_committed transfer 310 1 6
	stop node6
}

a_claim_is_paid() {
	local wallet address claim text due
	wallet=$(jq '.legacyKeys[0]' "$LEGACY/chain.json")
	address=$(jq -r .text <<<"$wallet")
	claim=(ledger-tx claim --genesis "$GENESIS" --address "$address" --to "$1")
	text=$("${claim[@]}" | sed -n 1p)

	due=$(api 1 "/ledger/account/$address" | jq -er '.claimable | select(tonumber > 0)')
	"${claim[@]}" --signature "$(legacy-wallet "$(jq -r .secret <<<"$wallet")" "$text")" | send_to 2
	all_have_committed claim 1 1 2 3 4
	[[ $(api 3 "/ledger/account/$1" | jq -r .balance) == "$due" ]]
}

# Four of five are a quorum, so with node 1 gone the newcomer's vote is needed.
a_fifth_validator_is_voted_in() {
	local key voter
	key=$(ledger-keygen fifth.key)

	start_observer 5 --key fifth.key --grace-millis 1000 --snapshot "$LEGACY/snapshot.bin" \
		--peer "$(node_address 2)" --peer "$(node_address 3)" --peer "$(node_address 4)"
	for voter in 1 2 3; do
		ledger-tx vote --genesis "$GENESIS" --key "$NET/node$voter/validator.key" --candidate "$key" --add
	done | send_to 1
	all_have_committed vote 3 1 2 3 4 5
	step_clocks 3600 1 2 3 4 5
	wait_until is_voting 5
	crash node1
	transfers 0 1 | send_to 2
	all_have_committed transfer 1 2 3 4 5
}

nobody_was_charged() {
	in_no_log 'is charged|is penalised|signed two'
}

# payments_survive_a_crash PROTOCOL
payments_survive_a_crash() {
	start_network 4
	[ "$(probed 1 'protocols[0]')" = "$1" ]
	transfers_commit_on_all
	a_killed_validator_is_missed_and_returns
	an_observer_syncs_from_nothing
	nobody_was_charged
}

# The nodes' clocks are stepped, so that the test need not wait for the end of a round.
claims_and_votes_count() {
	step_clocks 0 1 2 3 4 5
	start_network 4 --snapshot "$LEGACY/snapshot.bin" --round-millis 3600000
	has_committed 1 mint 2
	a_claim_is_paid "$(ledger-keygen carol.key)"
	a_fifth_validator_is_voted_in
	nobody_was_charged
}

@test "300 transfers commit on all four; a killed validator returns; an observer syncs" {
	payments_survive_a_crash ledgerkit/1
}

@test "the same under --no-extensions" {
	NODE_FLAGS=--no-extensions payments_survive_a_crash hedgehog-ledger/0.0.1
}

@test "a claim is paid, and a fifth validator is voted in" {
	claims_and_votes_count
}

@test "the same claim and election under --no-extensions" {
	NODE_FLAGS=--no-extensions claims_and_votes_count
}
