#!/usr/bin/env bats
# ledger-replay --consensus, on recorded traffic.
# shellcheck disable=SC2154 # bats sets stderr

load ../support/helpers

CHAIN=$DATA/ledger/chain-basic

explain() {
	ledger-replay --consensus --genesis "$CHAIN/genesis.json" "$@"
}

# only FILTER: the recorded frames for which the jq filter holds.
only() {
	ledger-decode --json "$CHAIN/traffic.frames" | jq -c "select($1)" | ledger-encode
}

@test "every height of a whole capture is decided, with the chain's own hashes" {
	explain --json "$CHAIN/traffic.frames" | jq -r 'select(.decided).hash' >explained
	ledger-decode --json --blocks "$CHAIN/blocks.frames" | jq -r .hash | cmp - explained
	run -0 explain "$CHAIN/traffic.frames"
	[[ ${lines[0]} == "height 1: decided in view 0 "*"by 3 of 4 validators; seen as precommits" ]]
}

@test "validators who fell silent are named" {
	mapfile -t keys < <(jq -r '.validators[]' "$CHAIN/genesis.json")
	only ".height == 1 and (.type == \"proposal\" or .validator == \"${keys[0]}\")" >stalled
	run -0 explain stalled
	[[ ${lines[0]} == "height 1: still undecided in view 0 "*"only 1 prevotes came, and 3 are"* ]]
	[ "${lines[1]}" = "  did not vote: ${keys[1]}" ]
	[ "$(explain --json stalled | jq -r '.missing[]')" = "$(printf '%s\n' "${keys[@]:1}")" ]
}

@test "a capture that starts late needs the blocks before it, and ignores those after" {
	only '.height == 30 and .type != "decision"' >late
	run -1 explain late
	[[ $output == *"goes on to height 30, but block 1 is missing"* ]]
	run -0 explain "$CHAIN/blocks.frames" late
	[[ ${lines[-1]} == "height 30: decided "*"seen as precommits" ]]
	[[ ${lines[0]} == "height 30: "* ]]
}

@test "forged ballots in a capture do not hide the real ones" {
	only '.height == 1 and .type == "prevote"' | ledger-decode --json |
		jq -c '.view = range(1; 40)' | ledger-encode >forged
	[ "$(explain forged "$CHAIN/traffic.frames")" = "$(explain "$CHAIN/traffic.frames")" ]
	run -0 explain forged
	[[ $output == *"warning: no message in the input is valid at height 1"* ]]
}

@test "a flood of forged ballots neither stalls it nor hides the real ones" {
	# These signatures are out of range, and so cheap to refuse.
	only '.height == 1 and .type == "prevote"' | ledger-decode --json |
		jq -cs '.[0] | .signature = "f" * 128' | ledger-encode >forged
	for _ in {1..14}; do cat forged forged >twice && mv twice forged; done
	(ulimit -t 30 && explain forged "$CHAIN/traffic.frames") >explained
	explain "$CHAIN/traffic.frames" | cmp - explained
}

@test "a capture's clock may be anything, and the heights are decided all the same" {
	ledger-decode --json --blocks "$CHAIN/blocks.frames" | jq -r .hash >hashes
	proposal=$(only '.height == 1 and .type == "proposal"' | ledger-decode --json | jq -c 'del(.block.hash)')
	for time in -9223372036854775808 0 9223372036854775807; do
		echo '{"type":"mark","timeMicros":'$time',"direction":"received","dropped":0,"peer":"p"}' |
			ledger-encode >mark
		ledger-encode <<<"${proposal/1790000005000/$time}" >proposal
		for first in mark proposal; do
			explain --json $first "$CHAIN/traffic.frames" >explained
			jq -r 'select(.decided).hash' explained | cmp - hashes
		done
	done
}

@test "a capture cut short is explained as far as it goes" {
	head -c 20000 "$CHAIN/traffic.frames" >part
	run -3 --separate-stderr explain part
	[[ ${lines[0]} == "height 1: decided"* ]]
	run -1 explain "$CHAIN/blocks.frames"
	[[ $output == *"holds no ballot, proposal or decision" ]]
}

@test "messages that overtake the end of the height before are held for their own" {
	{
		only '.height == 1 and .type == "proposal"'
		only '.height == 2 and .type != "decision"'
		only '.height == 1 and .type == "precommit"'
	} >overtaken
	run -0 explain overtaken
	[[ ${lines[-1]} == "height 2: decided "*"seen as precommits" ]]
}

@test "a capture that contradicts the trusted block is explained up to that block" {
	other=$(ledger-decode --json --blocks "$CHAIN/blocks.frames" | jq -rs '.[0].hash')
	run -1 --separate-stderr explain --trusted "3:$other" "$CHAIN/traffic.frames"
	[[ ${lines[-1]} == "height 2: decided"* ]]
	[[ $stderr == *"a node would halt here: "*"height 3 differs from the trusted block"* ]]
}

@test "blocks that wait for their turn take no memory" {
	ledger-decode --json "$CHAIN/blocks.frames" | jq -cs '.[0] | .blocks |= [.[0] | del(.hash)]' >one
	# About 100 MB of blocks, for heights that the capture never reaches.
	jq -c '.blocks[0].transactions |= [limit(500; repeat(.[0]))] | .blocks[0].height = range(1000; 2000)' \
		one | ledger-encode >ahead
	(cap_memory 48 && explain ahead "$CHAIN/traffic.frames") >explained
	explain "$CHAIN/traffic.frames" | cmp - explained
}
