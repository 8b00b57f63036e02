#!/usr/bin/env bats
# ledger-ctl and ledger-replay: the brakes on payments that look wrong, and payments that wait or collide.
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/helpers

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	start_network 1
}

# Each test has an account of its own, with 100 coins.
setup() {
	common_setup
	ME=$(ledger-keygen me.key) DEAD=02$(printf %062d 0)
	ctl 1 transfer --key "$NET/alice.key" --to "$ME" --amount 100 --wait
}

# signed NONCE COUNT AMOUNT [FEE] [TO]
signed() {
	ledger-tx transfer --genesis "$GENESIS" --key me.key --nonce "$1" --count "$2" --amount "$3" \
		--fee "${4:-0}" --to "${5:-$BOB}" 2>/dev/null
}

send() {
	ctl 1 transfer --key me.key "$@"
}

# account_is NONCE BALANCE: with nothing of it waiting.
account_is() {
	holds ".nonce == $1 and .balance == \"$2\"" ctl 1 balance "$ME" --json && [ "$(ctl 1 nonce "$ME")" = "$1" ]
}

@test "--strict sends nothing to a dead key, for a wild fee, or of a batch that the balance does not cover" {
	run -1 send --strict --to "$DEAD" --amount 1
	run -1 send --strict --to "$BOB" --amount 0.001 --fee 50
	[[ $output == *"are the two swapped?"*"nothing was signed" ]]
	{ signed 0 1 1 && signed 1 1 1 0 "$DEAD"; } >dead
	{ signed 0 1 1 && signed 1 1 1 50; } >wild
	signed 0 3 40 >large
	for batch in dead wild large; do
		run -1 ctl 1 submit --strict <(head -c 166 $batch && tail -c +167 $batch)
		[[ $output == *"warning: "*"nothing was sent" ]]
	done
	run -3 ctl 1 submit --strict <(signed 0 2 1 | head -c -1)
	run -1 ctl 1 submit --dry-run large
	[[ $output == *"is 100.00000000, but its transfers here need 120.00000000"* ]]
	account_is 0 100.00000000

	# What already waits counts, and what is committed does not.
	signed 2 1 60 | ctl 1 submit
	run -1 ctl 1 submit --strict <(signed 0 2 30)
	[[ $output == *"already wait 60.00000000"* ]]
	for _ in 1 2; do signed 0 2 20 | ctl 1 submit --strict --wait; done
	wait_until account_is 3 0.00000000
}

# answering TEXT COMMAND: runs it on a terminal, at which TEXT is typed.
answering() {
	echo "$1" | SHELL=/bin/sh script -qefc "$2" /dev/null
}

@test "on a terminal it asks, and points out a recipient that the chain has never seen" {
	new=$(ledger-keygen new.key) command="ledger-ctl --data $NET/node1 transfer --key me.key --wait --amount 1"
	run -1 answering '' "$command --to $DEAD"
	[[ $output == *"are lost"*"Go on all the same? [y/N]"*"nothing was signed"* ]]
	run -0 answering y "$command --to $DEAD"
	signed 1 1 1 0 "$new" >frames
	run -0 answering '' "ledger-ctl --data $NET/node1 submit --wait <frames"
	[[ $output == *"the chain has never seen $new"* && $output != *"Go on"* ]]
	run -0 answering '' "$command --to $new"
	[[ $output != *warning* ]]
	run -0 answering '' "$command --to $(ledger-keygen newer.key)"
	[[ $output == *"never seen"* ]]
	run -0 send --to "$(ledger-keygen newest.key)" --amount 1 --wait
	[[ $output != *warning* ]]
	account_is 5 95.00000000
}

@test "replay --strict sends nothing of files that look wrong, and stops a pipe at the payment" {
	replay=(ledger-replay --peer "$(node_address 1)")
	signed 0 1 1 >good
	signed 1 2 1 0 "$DEAD" >dead
	signed 1 1 0.1 0.5 >dear
	head -c -1 dear >short
	run -1 "${replay[@]}" --strict good dead dear
	[[ ${#lines[@]} == 3 && $output == *"are lost"*"swapped"*"nothing was sent" ]]
	run -3 "${replay[@]}" --strict good short
	holds '.sent == 0 and .error != null' "${replay[@]}" --strict --json good - <dear
	run -2 ledger-replay --genesis "$GENESIS" --strict good
	account_is 0 100.00000000

	mkfifo pipe
	spawn replay "${replay[@]}" --strict pipe
	exec 4>pipe
	cat good >&4
	wait_until account_is 1 99.00000000
	cat dead >&4
	wait_for_exit replay || status=$?
	exec 4>&-
	((status == 1))
	logged replay 'nothing more was sent'
	account_is 1 99.00000000

	jq '.minimumFee = "0.5"' "$NET/policy.json" >policy.json
	"${replay[@]}" --strict --policy policy.json <dear
	wait_until account_is 2 98.40000000
	run -0 "${replay[@]}" dead
	[[ $output == *"warning: $DEAD"*"has received 2 frames" ]]
	wait_until account_is 3 97.40000000
}

@test "replay asks on a terminal, once for its files, and keeps its link while the user thinks" {
	command="ledger-replay --peer $(node_address 1)"
	{ signed 0 1 1 && signed 1 1 1 0 "$DEAD" && signed 2 1 1 2; } >frames
	run -1 answering n "$command <frames"
	[[ $output == *"are lost"*"swapped"*"[y/N]"*"nothing was sent"* ]]
	account_is 0 100.00000000
	run -1 answering $'y\nn' "cat frames | $command"
	[[ $output == *"[y/N]"*"[y/N]"*"has received 2 frames"*"nothing more was sent"* ]]
	wait_until account_is 2 98.00000000
	run -0 answering y "$command frames"
	wait_until account_is 3 95.00000000

	signed 3 1 1 2 >frames
	# shellcheck disable=SC2094 # the answer waits for the question
	{ wait_until grep -q 'y/N' said && sleep 1.5 && echo y; } |
		SHELL=/bin/sh script -qefc "cat frames | $command --timeout-millis 1000" /dev/null >said
	wait_until account_is 4 92.00000000
}

@test "submit takes transfers in any order, and a refusal for a nonce names the one expected" {
	signed 0 40 1 | ledger-decode --json | tac | ledger-encode >backwards
	ctl 1 submit --wait --json backwards | jq -se 'map(.nonce) == [range(40)]'

	# The later half arrives first, and is kept until the pipe has brought the rest.
	mkfifo pipe
	spawn payer ledger-ctl --data "$NET/node1" submit --wait pipe
	exec 4>pipe
	{ signed 70 20 1 && signed 40 1 1; } >&4
	wait_until account_is 41 59.00000000
	signed 41 29 1 >&4
	exec 4>&-
	wait_for_exit payer
	for nonce in 5 500; do
		run -1 send --to "$BOB" --amount 2 --nonce $nonce
		[[ $output == *"refused: "*"the next free nonce is 90" ]]
	done
}

@test "ten transfers at once all pay, once each, with one key file or with copies and different fees" {
	for number in {1..10}; do
		cp me.key "copy$number.key"
		send --to "$BOB" --amount 1 --fee 0 --wait &
		payers+=($!)
	done
	for number in {1..10}; do
		ctl 1 transfer --key "copy$number.key" --to "$BOB" --amount 1 --fee "0.00$((number % 5))" &
		payers+=($!)
	done
	for payer in "${payers[@]}"; do wait "$payer"; done
	wait_until account_is 20 79.98000000
}

@test "tx, --wait and why name a missing nonce, and cancel says which transfer was committed" {
	run -1 --separate-stderr send --to "$BOB" --amount 7 --fee 0.001 --nonce 1 --wait --timeout 1 --json
	[[ $stderr == *"no progress in 1 s: it waits for a transfer with nonce 0"* ]]
	id=$(jq -r .id <<<"$output")
	ctl 1 tx "$id" | grep '^reason .*waits for a transfer with nonce 0'
	ctl 1 why | grep "waits for a transfer with nonce 0.*$id"
	holds ".heldUp[0].cause == \"nonce\"" ctl 1 why --json

	run -1 ctl 1 cancel "$id" --key "$NET/bob.key"
	run -1 ctl 1 cancel "$id" --key me.key --fee 0.001
	run -1 ctl 1 cancel "$id" --key me.key --fee 50 --strict
	run -1 ctl 1 bump "$id" --key me.key --fee 50 --strict
	run -1 ctl 1 cancel "$id" --key me.key --timeout 1
	[[ $output == *"neither is committed yet"* ]]
	ctl 1 cancel --nonce 0 --key me.key
	run -0 ctl 1 cancel "$id" --key me.key
	[[ $output == *"the cancellation was committed"* ]]
	account_is 2 99.99899999

	id=$(send --to "$BOB" --amount 7 --fee 0 --wait --json | jq -r .id)
	run -1 ctl 1 cancel "$id" --key me.key
	[[ $output == "committed "*"$id"*"too late"* ]]
	account_is 3 92.99899999
}

@test "an observer without the policy takes its peers' fee within the brake, and names a fee that is too low" {
	make_network 1
	jq '.minimumFee = "0.25"' "$NET/policy.json" >policy.json
	start_node 1 --policy policy.json
	start_node 2 --data "$NET/node2" --genesis "$GENESIS" --peer "$(node_address 1)"
	wait_until holds '.peersMinimumFee == "0.25000000"' api 2 /ledger/pool
	holds '.status == "committed" and .fee == "0.25000000"' pay 2 --strict --json
	run -1 ctl 2 transfer --strict --key "$NET/alice.key" --to "$BOB" --amount 0.1
	[[ $output == *"peers ask for a fee of 0.25000000"*"nothing was signed" ]]

	run -1 --separate-stderr pay 2 --fee 0 --timeout 1 --json
	[[ $stderr == *"the fee of nonce 1 is below the 0.25000000"* ]]
	id=$(jq -r .id <<<"$output")
	transfers 2 1 | ctl 2 submit
	holds '[.heldUp[].cause] == ["fee", "fee"]' ctl 2 why --json
	ctl 2 tx "$id" | grep '^reason .*fee of nonce 1'
	ctl 2 cancel "$id" --key "$NET/alice.key" --strict | grep '^committed transfer 0.00000001 .* fee 0.25000000'
}
