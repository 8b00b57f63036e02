#!/usr/bin/env bats
# No history of files and restarts makes a key sign twice; see SIGN STATE in
# ledgerkit-operations(7). The rule's corners are in test/unit/signing.c.

load ../support/helpers
load ../support/trials

has_role() {
	holds ".role == \"$2\"" api "$1" /health
}

hash_at() {
	ctl "$1" block "$2" --json | jq -er .hash
}

# damage FILE OFFSET: changes four bytes in place.
damage() {
	printf XXXX | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# A sole validator at height 3, stopped, with the files that release 0.1.0 would have left it.
leave_as_first_release() {
	make_network 1
	start_node 1 --grace-millis 1 --policy <(echo '{}')
	wait_until is_voting 1
	stop node1
	cp "$(ledger_file 1 sign.state)" idle.state
	start_node 1
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	pay 1
	pay 1
	stop node1
	cp idle.state "$(ledger_file 1 sign.state)"
	rm "$(ledger_file 1 sign.history)"
}

@test "a sole validator whose last block is lost certifies the same block again" {
	start_network 1
	pay 1
	before=$(hash_at 1 2)
	stop node1
	log=$(ledger_file 1 blocks.log)
	truncate -s -20 "$log"

	start_node 1
	wait_for_height 1 2
	[ "$(hash_at 1 2)" = "$before" ]
	pay 1
}

@test "a sole validator signs nothing after --repair, until an observer gives it its blocks" {
	start_network 1
	start_observer 2 --peer "$(node_address 1)"
	for _ in 1 2 3; do pay 1; done
	wait_for_height 2 4
	stop node2
	stop node1
	damage "$(ledger_file 1 blocks.log)" 900
	ledger-node --config "$(node_config 1)" --repair

	start_node 1 --sign-now
	wait_until holds '.role == "promotion-failed" and (.roleReason | test("fetch the missing"))' \
		api 1 /health
	start_observer 2 --peer "$(node_address 1)"
	wait_until has_role 1 voting
	pay 1
	wait_for_height 2 5
	in_no_log 'fork|signed two'
}

@test "a validator that lost its directory and started alone sits out once it meets its past" {
	start_network 4
	pay 4
	wait_until have_one_tip 1 2 3 4
	stop node3
	pay 4
	start_node 3
	stop node4
	rm -r "$NET/node4/ledger"
	jq '.peer = [] | .netport += 5' "$(node_config 4)" >"$NET/node4/alone.json"
	spawn alone ledger-node --config "$NET/node4/alone.json"
	wait_for_log alone 'voting from height 1'
	stop alone
	[ -e "$(ledger_file 4 sign.state)" ]

	for _ in 1 2; do
		start_node 4
		wait_until has_role 4 sitting-out
		stop node4
	done
	start_node 4
	wait_until has_role 4 sitting-out
	pay 1
	wait_until has_role 4 voting
}

@test "a sign state that is older than the log is in doubt, with any flags, and the node says so" {
	start_network 2
	cp "$(ledger_file 2 sign.state)" old.state
	pay 2
	stop node2
	cp old.state "$(ledger_file 2 sign.state)"

	start_node 2 --no-extensions
	wait_for_log node2 'sitting out height 3: the key is in doubt.*--sign-now'
	wait_until holds '(.roleReason | test("in doubt")) and (.roleRemedy | test("--sign-now"))' \
		api 2 /health
	ctl 2 why | grep 'in doubt'
}

@test "a second node with a live key never begins, and the first goes on" {
	start_network 2
	start_observer 3 --key "$NET/node1/validator.key" --grace-millis 600000 \
		--peer "$(node_address 1)" --peer "$(node_address 2)"
	pay_until_noticed() {
		pay 2 && has_role 3 key-used-elsewhere
	}
	wait_until pay_until_noticed
	logged node3 'in use elsewhere'
	[ ! -e "$(ledger_file 3 sign.state)" ]
	pay 1
	has_role 1 voting
}

@test "on an idle chain a second node with a live key knows it by a heartbeat" {
	NODE_FLAGS='--heartbeat-millis 1000' start_network 2
	start_observer 3 --key "$NET/node1/validator.key" --grace-millis 600000 \
		--peer "$(node_address 1)"
	wait_for_log node3 'in use elsewhere.*a heartbeat'
	has_role 1 voting
}

@test "a sole validator of release 0.1.0 goes on signing after the upgrade" {
	leave_as_first_release
	start_node 1
	wait_until has_role 1 voting
	stop node1
	start_node 1
	pay 1
}

@test "a sole validator of release 0.1.0 is in doubt once its log is repaired" {
	leave_as_first_release
	log=$(ledger_file 1 blocks.log)
	damage "$log" $(($(stat -c %s "$log") / 2))
	ledger-node --config "$(node_config 1)" --repair
	start_node 1
	wait_until has_role 1 sitting-out
}

@test "a sole validator of release 0.1.0 is in doubt once its last block is cut off" {
	leave_as_first_release
	truncate -s -20 "$(ledger_file 1 blocks.log)"
	for _ in 1 2; do
		start_node 1
		wait_until has_role 1 sitting-out
		stop node1
	done
}

# grow_to COUNT: the founder elects keys that no node runs, until there are that many validators.
grow_to() {
	local number

	for ((number = 2; number <= $1; number++)); do
		ctl 1 vote --key "$NET/node1/validator.key" --add --wait \
			--candidate "$(ledger-keygen "$number.key")"
	done
	step_clocks 3600 1
	wait_until holds ".validators | length == $1" ctl 1 info --json
}

# Starts a sole founder, and writes rival.frames: a decision of height 2 that it will not have.
make_rival() {
	make_network 1 --round-millis 3600000
	step_clocks 0 1
	start_node 1
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	stop node1
	cp -r "$NET/node1" "$NET/node2"
	start_node 2 -p $((PORT + 1)) -r $((PORT + 101))
	pay 2
	ledger-fetch --heights 2:2 "$(node_address 2)" | ledger-decode --json |
		jq -c '{type: "decision", block: .blocks[0]}' | ledger-encode >rival.frames
	stop node2
	start_node 1
}

@test "a rival block from a third of the present validators is evidence, and halts nothing" {
	make_rival
	grow_to 3
	for _ in 1 2; do send_to 1 <rival.frames; done
	wait_for_log node1 'rivals ours of height 2'
	holds ".height == 2 and .signers == $(jq -c .validators "$GENESIS")" ctl 1 evidence --json
	ctl 1 evidence | grep "rivals the chain's at height 2"
	api 1 /metrics | grep -x 'ledger_rivals 1'
	stop node1
	cmp rival.frames "$(ledger_file 1 rivals.frames)"
	in_no_log 'halted|is penalised'
}

@test "a rival block from more than a third of the present validators halts the node" {
	make_rival
	grow_to 2
	send_to 1 <rival.frames || :
	wait_for_log node1 'halted: fork: two certified blocks at height 2'
}
