#!/usr/bin/env bats
# The procedures of ledgerkit-operations(7), each as the page gives it.

load ../support/helpers
load ../support/trials

# votes I...
votes() {
	local number

	for number; do ctl "$number" wait --voting --height 1 --timeout "$PATIENCE"; done
}

# Writes net/ with ledger-genesis, for four addresses of this machine.
found_network() {
	local number founders=()

	claim_ports
	NET=$PWD/net
	BOB=$(ledger-keygen bob.key)
	for number in 1 2 3 4; do
		founders+=(--validator "$(ledger-keygen "$number.key")@127.0.0.1$number:$PORT")
	done
	ledger-genesis "${founders[@]}" --fund "$(ledger-keygen alice.key)=1000" --dir net
	mv alice.key net
}

@test "a network on four machines" {
	found_network
	for number in 1 2 3 4; do
		mv "$number.key" "net/node$number/validator.key"
		ledger-node --config "$(node_config $number)" --check-config
		start_node $number -H "127.0.0.1$number" -r 0 --grace-millis 100
	done
	votes 1 2 3 4
	pay 3
	wait_until holds '.balance == "1.00000000"' ctl 4 balance "$BOB" --json
	holds "[.links[].id] | unique == [\"127.0.0.12:$PORT\", \"127.0.0.13:$PORT\", \"127.0.0.14:$PORT\"]" \
		ctl 1 peers --json
	ledger-probe 127.0.0.1{1,2,3,4}:"$PORT"
}

@test "a backup of a node under load is restored, and sits out one height before it votes" {
	start_network 4
	start_load
	for number in 1 2 3; do
		goes_on 4
		ledger-node --config "$(node_config 4)" --backup "backup$number"
		ledger-node --genesis "$GENESIS" --data "backup$number" --check
	done
	goes_on 4
	crash load
	crash node4
	mv "$NET/node4" old

	cp -aT backup3 "$NET/node4"
	start_node 4
	wait_until holds '.role == "sitting-out"' api 4 /health
	cmp old/rest.crt "$NET/node4/rest.crt"
	cmp old/node-id.key "$NET/node4/node-id.key"
	pay 1
	votes 4
	wait_until have_one_tip 1 4
}

@test "a key added to a directory made by --into stalls a network that needs it, until --sign-now" {
	start_network 2
	ledger-fetch "$(node_address 1)" >chain.frames
	stop node2
	rm -r "$NET/node2/ledger"
	ledger-replay --genesis "$GENESIS" --into "$NET/node2" chain.frames
	start_node 2
	transfers 0 1 | ctl 1 submit
	wait_for_log node2 'sitting out height 2.*--sign-now'
	wait_until holds '.roleRemedy | test("--sign-now")' api 2 /health
	ctl 2 why | grep -e --sign-now
	[ "$(height_of 1)" = 1 ]

	stop node2
	start_node 2 --sign-now
	transfers 0 1 | ctl 2 submit --wait
}

@test "a validator is moved with its sign state, and votes at once" {
	start_network 2
	ctl 2 stop
	wait_for_exit node2
	mv "$NET/node2" "$NET/node3"
	ctl 1 peer-remove "$(node_address 2)"
	ctl 1 peer-add "$(node_address 3)"
	start_node 3 -p $((PORT + 2))
	votes 3
	pay 1
	in_no_log 'sitting out|signed two|in use elsewhere'
}

@test "a key that runs in two places is noticed, and its node stops signing" {
	start_network 3
	stop node3
	cp -r "$NET/node2" "$NET/node4"
	stop node1
	# Node 2 proposes height 2. Each copy does so, alone, with a transfer of its own.
	transfers 0 1 | ctl 2 submit
	jq '.peer = []' "$(node_config 2)" >"$(node_config 4)"
	start_node 4 -p $((PORT + 3)) -r $((PORT + 103))
	ctl 4 transfer --key "$NET/bob.key" --to "$ALICE" --amount 2 --nonce 0
	for copy in 2 4; do wait_until holds .hasProposal api $copy /ledger/round; done
	ctl 4 peer-add "$(node_address 2)"
	wait_for_log node2 'in use elsewhere'
	wait_until holds '.role == "key-used-elsewhere"' api 2 /health
	wait_until holds ".offences[0] | .validator == \"$(jq -r '.validators[1]' "$GENESIS")\" and
		.height == 2 and .blockHashes[0] != .blockHashes[1]" api 2 /ledger/evidence
}

@test "a damaged sign state keeps the node from voting, until it is set aside" {
	start_network 1
	stop node1
	state=$(ledger_file 1 sign.state)
	truncate -s -1 "$state"
	start_node 1
	wait_until holds '.role == "promotion-failed" and (.roleReason | test("sign.state"))' api 1 /health
	stop node1
	mv "$state" damaged
	start_node 1 --sign-now
	pay 1
}

@test "a validator is added, and removed again" {
	make_network 1 --round-millis 3600000
	mkdir "$NET/node2"
	key=$(ledger-keygen "$NET/node2/validator.key")
	jq ".netport += 1 | .restport += 1 | .peer = [\"$(node_address 1)\"]" "$(node_config 1)" >"$(node_config 2)"
	step_clocks 0 1 2
	start_node 1
	start_node 2
	votes 1
	ctl 1 vote --key "$NET/node1/validator.key" --candidate "$key" --add --wait
	step_clocks 3600 1 2
	votes 2
	pay 1
	holds '.endorsements == 2' ctl 1 block "$(height_of 1)" --json

	for number in 1 2; do
		ctl $number vote --key "$NET/node$number/validator.key" --candidate "$key" --remove --wait
	done
	step_clocks 7200 1 2
	wait_for_log node2 'no longer a validator'
	wait_until holds '.validators | length == 1' ctl 1 info --json
	stop node2
	pay 1
}

@test "upgrading one node at a time loses no height" {
	start_network 4
	start_load
	for number in 1 2 3 4; do
		ctl $number wait --voting --height "$(height_of 9)" --timeout "$PATIENCE"
		stop node$number
		goes_on 9
		start_node $number
		ctl $number wait --voting --height "$(height_of 9)" --timeout "$PATIENCE"
	done
	crash load
	wait_until have_one_tip 1 2 3 4 9
	ledger-fetch "$(node_address 4)" | ledger-replay --genesis "$GENESIS"
	in_no_log 'sitting out|signed two|is penalised| error '
}

is_halted() {
	holds ".status == \"halted\" and (.reason | test(\"$2\"))" api "$1" /health
}

@test "a full disk halts the node with that reason, and a restart with space recovers" {
	start_network 1 --tx-rate 10000
	transfers 0 200 | ctl 1 submit --wait >/dev/null
	prlimit --pid "$(pid_of node1)" --fsize=$(($(stat -c %s "$(ledger_file 1 blocks.log)") + 100))
	transfers 200 1 | ctl 1 submit || :
	wait_until is_halted 1 'disk is full'
	holds '.halted and .running == false' ctl 1 info --json
	run -1 ctl 1 wait --voting
	stop node1
	start_node 1
	transfers 200 1 | ctl 1 submit --wait
	holds '.nonce == 201' ctl 1 balance "$ALICE" --json
}

@test "a halt for the trusted block outlasts a restart, until it is cleared" {
	start_network 1
	start_observer 2 --peer "$(node_address 1)" --trusted "1:$ALICE$BOB"
	wait_until is_halted 2 trusted
	stop node2
	start_observer 2
	is_halted 2 trusted
	run -2 ledger-node --data "$NET/node2" --genesis "$GENESIS" --clear-halt
	stop node2
	ledger-node --data "$NET/node2" --genesis "$GENESIS" --clear-halt
	start_observer 2 --peer "$(node_address 1)" --trusted "1:$(ctl 1 block 1 --json | jq -r .hash)"
	ctl 2 wait --height 1 --timeout "$PATIENCE"
}

@test "a fork halts a node, which then syncs the branch that was agreed on" {
	start_network 1
	start_observer 3 --peer "$(node_address 1)"
	stop node1
	cp -r "$NET/node1" "$NET/node2"
	start_node 1
	start_node 2 -p $((PORT + 1)) -r $((PORT + 101))
	pay 1
	ctl 3 wait --height 2 --timeout "$PATIENCE"
	stop node1
	for _ in 1 2; do pay 2 --fee 1; done
	ctl 3 peer-add "$(node_address 2)"
	wait_until is_halted 3 fork

	stop node3
	mv "$(ledger_file 3 blocks.log)" other-branch.log
	ledger-node --data "$NET/node3" --genesis "$GENESIS" --clear-halt
	start_observer 3 --peer "$(node_address 2)" --trusted "2:$(ctl 2 block 2 --json | jq -r .hash)"
	wait_until have_one_tip 2 3
	holds '.nonce == 2' ctl 3 balance "$ALICE" --json
}

@test "a damaged log stops the start, and --repair and a sync mend it" {
	start_network 2
	for _ in 1 2 3; do pay 2; done
	stop node2
	log=$(ledger_file 2 blocks.log)
	printf XXXX | dd of="$log" bs=1 seek=$(($(stat -c %s "$log") / 2)) conv=notrunc
	cp "$log" damaged

	run -1 ledger-node --config "$(node_config 2)"
	[[ $output == *blocks.log*byte*height*--repair* ]]
	run -1 ledger-node --config "$(node_config 2)" --check
	cmp "$log" damaged
	ledger-node --config "$(node_config 2)" --repair
	cmp "$log".* damaged
	ledger-node --config "$(node_config 2)" --check
	start_node 2
	pay 1
	wait_until have_one_tip 1 2
}

@test "the node tells systemd when it is ready, and when it stops" {
	make_network 1
	spawn systemd notify-listener manager
	wait_until test -S manager
	NOTIFY_SOCKET=manager start_node 1
	wait_for_log systemd '^READY=1$'
	stop node1
	wait_for_log systemd '^STOPPING=1$'
}

@test "the unit's reload needs only a shell, and has the node read its policy again" {
	start_network 1
	reload=$(grep '^ExecReload=/bin/sh ' "$TOP/share/ledger-node.service")
	MAINPID=$(pid_of node1) PATH=/nowhere /bin/sh -c "${reload#*=}"
	wait_for_log node1 'read the policy again'
}
