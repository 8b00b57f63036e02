#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables

load ../support/helpers
load ../support/frames
load ../support/mock
load netty

CROWDED=$DATA/ledger/chain-crowded

setup() {
	common_setup
	claim_ports
	export NET=$PWD
}

# node IP CHAIN [OPTION...]
node() {
	spawn node1 ledger-node -H "$1" -p "$PORT" -r $((PORT + 100)) --data node1 --no-discovery \
		--genesis "$2/genesis.json" "${@:3}"
	wait_until_ready node1
}

has_log_of() {
	ledger-decode --json --blocks node1/ledger/*/blocks.log |
		cmp - <(ledger-decode --json --blocks "$1/blocks.frames")
}

# The fetch has 2 s, which is all that upstream allows a handshake.
tools_dial() {
	netty_holding "$1" "$BASIC" 60
	ledger-probe --json --timeout-millis 10000 "$NETTY" | all_hold --arg all "$ALL" '.[0] |
		.height == 60 and (.protocols | join(",")) == $all'
	logged netty '^retry'
	ledger-fetch --timeout-millis 2000 --genesis "$BASIC/genesis.json" "$NETTY" >chain
	is_basic_chain chain
	spawn fetch ledger-fetch --traffic --output capture "$NETTY"
	wait_for_log netty 'status: 0'
	wait_until bash -c 'ledger-decode capture | grep "publish-spork.*bytes=10000000"'
	logged netty 'ping answered: LISTENER'
	ends_with_no_charge
}

node_dials() {
	netty_holding "$1" "$CROWDED" 3
	node "$1" "$CROWDED" --peer "$NETTY"
	wait_until has_log_of "$CROWDED"
	logged netty "protocol: $LEDGER"
	wait_for_log netty 'status: 3'
	ends_with_no_charge
}

netty_dials_and_syncs() {
	ledger-replay --genesis "$BASIC/genesis.json" --into node1 "$BASIC/blocks.frames"
	node "$1" "$BASIC"
	netty_holding "$1" "$BASIC" 0 dial="$PORT"
	wait_for_log netty 'synced: 60'
	logged netty "protocol: $LEDGER"
	logged netty 'ping answered: DIALLER'
	wait_for_log netty 'ping answered: SECOND'
	ends_with_no_charge
}

netty_dials_and_serves() {
	node "$1" "$BASIC"
	netty_holding "$1" "$BASIC" 60 dial="$PORT"
	wait_until has_log_of "$BASIC"
	ends_with_no_charge
}

@test "IPv4: a probe, a fetch and a capture of Netty" { tools_dial 127.0.0.1; }
@test "IPv6: a probe, a fetch and a capture of Netty" { tools_dial ::1; }
@test "IPv4: a node dials Netty and syncs the largest blocks" { node_dials 127.0.0.1; }
@test "IPv6: a node dials Netty and syncs the largest blocks" { node_dials ::1; }
@test "IPv4: Netty dials a node, opens its second stream and syncs" { netty_dials_and_syncs 127.0.0.1; }
@test "IPv6: Netty dials a node, opens its second stream and syncs" { netty_dials_and_syncs ::1; }
@test "IPv4: Netty dials a node, which syncs from it" { netty_dials_and_serves 127.0.0.1; }
@test "IPv6: Netty dials a node, which syncs from it" { netty_dials_and_serves ::1; }

@test "a burst of transfers stays within upstream's buckets" {
	netty_holding 127.0.0.1 "$BASIC" 60
	ledger-keygen key
	ledger-tx transfer --genesis "$BASIC/genesis.json" --key key --to "$(ledger-keygen other)" \
		--amount 1 --fee 0 --nonce 0 --count 600 | ledger-replay --peer "$NETTY"
	wait_until tally netty '.transactions == 600'
	ends_with_no_charge
}

@test "Netty without a ledger is a result for a probe, and a clear error for a fetch" {
	netty_holding 127.0.0.1 "$BASIC" 0 protocols=hedgehog/0.0.4,gridspork/0.0.4
	ledger-probe --json "$NETTY" | all_hold '.[0] | .state == "no-status" and (.protocols | length) == 2'
	run -1 ledger-fetch --output chain "$NETTY"
	[[ $output == *"$NETTY: it runs no ledger"* ]]
}

@test "Netty without a ledger links to a node, and with no name in common does not" {
	node 127.0.0.1 "$BASIC"
	netty_holding 127.0.0.1 "$BASIC" 0 protocols=hedgehog/0.0.9,hedgehog/0.0.4 dial="$PORT"
	wait_for_log netty 'ping answered: DIALLER'
	logged netty 'protocol: hedgehog/0.0.4'
	ends_with_no_charge
	netty_holding 127.0.0.1 "$BASIC" 0 protocols=other/1 dial="$PORT"
	# Netty shows this as a timeout, as it does when another Netty refuses it.
	wait_for_log netty '^failed: '
	run -1 logged netty 'protocol: '
}

@test "a capture outlasts the stall timers, and shows all that Netty sends unasked" {
	netty_holding ::1 "$BASIC" 60
	spawn fetch ledger-fetch --traffic --output capture "$NETTY"
	wait_until bash -c 'ledger-decode --json capture | grep \"gridnode\"'
	ledger-decode --json capture | jq -es 'any(.type == "publish-peers")'
	has_logged netty 'ping answered: LISTENER' 8
	run -1 logged netty '^closed'
	ends_with_no_charge
}

@test "when Netty ends the stream inside a frame, a node hangs up and dials again" {
	netty_holding 127.0.0.1 "$BASIC" 0 cut=true haste=30
	node 127.0.0.1 "$BASIC" --peer "$NETTY"
	wait_until has_logged netty "protocol: $LEDGER" 2
	logged node1 'it ended the stream'
	logged netty '^closed'
}

# charges REGEX MOCK-OPTION...
charges() {
	spawn mock mock-peer --dial "$NETTY" --protocol "$LEDGER" --chain "$BASIC/blocks.frames" "${@:2}"
	wait_for_log netty "^charge: .*$1"
	crash mock || :
}

@test "Netty does charge a peer that gives it cause" {
	netty_holding 127.0.0.1 "$BASIC" 0
	charges 'an empty bucket' --flood statuses --count 20
	charges 'one of the ballots' --flood ballots --count 1
	charges 'one of the transactions' --flood transfers --count 1
	charges 'the chain' --chain-id "$(printf '1%.0s' {1..128})"
	charges 'a block is wrong' --height 60 --claim 99 --answer shifted
	charges 'an empty batch' --claim 99 --answer empty
	charges 'no answer' --claim 99 --answer none
	charges 'an unfinished frame' --drip
	charges 'it does not read' --read-limit 1000 --flood pings --rate 5
	charges 'silence' --read-limit 0
	charges 'without a stream' --silent
}
