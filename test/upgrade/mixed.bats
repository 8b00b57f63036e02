#!/usr/bin/env bats
# Programs of an earlier release beside today's. run.sh sets $RELEASE to its version, and
# $RELEASE_BIN to its programs.
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/trials
load ../support/addresses

# Each runs a command or a helper with the programs of one side.
old() {
	PATH=$RELEASE_BIN:$PATH "$@"
}

new() {
	"$@"
}

# runs SIDE I: whether that is the program which the node's process runs.
runs() {
	[ "/proc/$(pid_of "node$2")/exe" -ef "$("$1" command -v ledger-node)" ]
}

# start_new I HEIGHT: as ledgerkit-operations(7) says to upgrade a validator.
start_new() {
	start_node "$1"
	runs new "$1"
	ctl "$1" wait --voting --height "$2" --timeout "$PATIENCE"
}

# are_sound I...: these validators agree, each votes, and none has seen another sign twice.
are_sound() {
	local number

	wait_until have_one_tip "$@"
	for number; do
		wait_until ctl "$number" health
		holds '.role == "voting"' api "$number" /health
		[ -z "$(ctl "$number" evidence --json)" ]
	done
	in_no_log 'signed two|is penalised| error '
}

@test "the two sides are different programs" {
	[[ $(old ledger-node --version) == *" $RELEASE"* ]]
	[ ! "$(old command -v ledger-node)" -ef "$(new command -v ledger-node)" ]
}

# While one of four is away no block can be made without each of the others, so every step also
# shows that those upgraded before it vote. The observer that carries the load stays old.
# A validator may sit out one height on the way, as ledgerkit-operations(7) explains.
@test "a loaded network of four is upgraded one validator at a time, after a stop or a kill" {
	old start_network 4
	old start_load
	for number in 1 2 3 4; do
		runs old $number
		ctl $number wait --voting --height "$(height_of 9)" --timeout "$PATIENCE"
		if ((number % 2)); then stop node$number; else crash node$number; fi
		goes_on 9
		start_new $number "$(height_of 9)"
	done
	stop node1
	paid=$(committed 9 transfer)
	goes_on 9
	start_new 1 "$(height_of 9)"
	crash load
	are_sound 1 2 3 4
	wait_until have_one_tip 1 9
	(($(committed 4 transfer) > paid && paid > 0))
	ledger-fetch "$(node_address 4)" >chain
	[ "$(old ledger-replay --genesis "$GENESIS" --json chain | jq .stateRoot)" = \
		"$(new ledger-replay --genesis "$GENESIS" --json chain | jq .stateRoot)" ]
}

# Here nobody else can end a doubt, so a sign state that the new release misreads stalls the chain.
upgrade_all_at_once() {
	local number height numbers
	mapfile -t numbers < <(seq "$1")

	old start_network "$1"
	old pay 1
	wait_until have_one_tip "${numbers[@]}"
	height=$(height_of 1)
	for number in "${numbers[@]}"; do stop "node$number"; done
	for number in "${numbers[@]}"; do spawn_node "$number"; done
	for number in "${numbers[@]}"; do
		ctl "$number" wait --voting --height "$height" --timeout "$PATIENCE"
		runs new "$number"
	done
	pay 1
	holds '.balance == "1000002.00000000"' ctl 1 balance "$BOB" --json
	are_sound "${numbers[@]}"
	in_no_log 'sitting out|in doubt|--sign-now'
}

@test "a sole validator is upgraded, and goes on unaided" {
	upgrade_all_at_once 1
}

@test "two validators that need each other are upgraded together, and go on unaided" {
	upgrade_all_at_once 2
}

# Uses every tool that talks to a node, on a network of two that keeps journals.
use_tools() {
	local id height author

	ledger-probe --json "$(node_address 1)" >probe
	holds '.state == "ok" and .protocols[0] == "ledgerkit/1"' cat probe
	spawn capture ledger-fetch --traffic --output capture "$(node_address 2)"
	wait_until bash -c 'ledger-decode --type status capture | grep -q status'

	id=$(pay 1 --json | jq -rs 'last.id')
	transfers 1 20 | send_to 2
	wait_until has_committed 1 transfer 21
	transfers 21 5 | ctl 1 submit --wait
	holds '.balance == "1000026.00000000"' ctl 1 balance "$BOB" --json
	holds ".id == \"$id\"" ctl 1 tx "$id" --json
	wait_until holds '.kind == "transfer"' ctl 1 history "$BOB" --json
	holds '.height == 1' ctl 1 block 1 --json
	for question in info pool orphans round peers why evidence; do
		ctl 1 $question
		ctl 1 $question --json | jq .
	done
	wait_until ctl 1 health

	ctl 1 info --json | jq -r '.validators[]' >validators
	ctl 1 receipt "$id" >paid
	holds .valid ledger-replay --receipt paid --validators validators --json

	height=$(height_of 1)
	wait_for_height 2 "$height"
	fetch=(ledger-fetch --genesis "$GENESIS" --heights ":$height")
	"${fetch[@]}" "$(node_address 1)" >from-peer
	"${fetch[@]}" "$NET/node1" | cmp - from-peer
	"${fetch[@]}" --data "$NET/node1" "$(<"$NET/node1/rest.url")" | cmp - from-peer
	ledger-arbiter --genesis "$GENESIS" from-peer <("${fetch[@]}" "$(node_address 2)") >merged
	holds ".height == $height" ledger-replay --genesis "$GENESIS" --json merged

	author=$(ledger-keygen --show "$NET/node1/$(jq -r .key "$(node_config 1)")")
	ledger-feed pull --genesis "$GENESIS" --author "$author" --feed journal "$(node_address 1)"
	ledger-feed verify --genesis "$GENESIS" --open --author "$author" journal

	wait_until bash -c 'ledger-decode --type precommit capture | grep -q precommit'
	signal capture TERM
	wait_for_exit capture || :
	ledger-decode --json capture | ledger-encode | cmp - capture
	in_no_log 'is penalised'
	ctl 2 stop
	wait_for_exit node2
}

@test "two new nodes at one address both follow an old one, which gossips to only one" {
	make_network 1
	make_addresses
	old start_at 1 1 --status-millis 1000
	runs old 1
	both_follow_a_keyless_peer
}

@test "old tools work with new nodes" {
	NODE_FLAGS=--journal new start_network 2
	runs new 1
	old use_tools
}

@test "new tools work with old nodes" {
	NODE_FLAGS=--journal old start_network 2
	runs old 1
	new use_tools
}
