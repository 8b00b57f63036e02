#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables

load ../helpers
load ../support/frames

LEDGER=hedgehog-ledger/0.0.1
ALL=$LEDGER,hedgehog-proxy/0.0.1,hedgehog/0.0.9,hedgehog/0.0.4,gridspork/0.0.4
CROWDED=$DATA/ledger/chain-crowded

setup() {
	common_setup
	claim_ports
	export NET=$PWD
}

# netty listen|dial IP PROTOCOLS CHAIN HEIGHT: it listens on PORT + 10, or dials node 1.
netty() {
	local at=$PORT

	[[ $1 == dial ]] || at=$((PORT + 10))
	spawn netty java -XX:TieredStopAtLevel=1 -cp "$BUILD/interop/classes:$BUILD/interop/dependency/*" \
		ledgerkit.Peer "$1" "$2" "$at" "$3" "$4/blocks.frames" "$5"
	[[ $1 == dial ]] || wait_until_ready netty
	NETTY=$2:$at
	[[ $2 != *:* ]] || NETTY=[$2]:$at
}

# node IP CHAIN [OPTION...]
node() {
	spawn node1 ledger-node -H "$1" -p "$PORT" -r $((PORT + 100)) --data node1 --no-discovery \
		--genesis "$2/genesis.json" "${@:3}"
	wait_until_ready node1
}

ends_with_no_charge() {
	run -1 logged netty 'charge:|DecoderException|failed:'
	crash netty
}

has_log_of() {
	ledger-decode --json --blocks node1/ledger/*/blocks.log |
		cmp - <(ledger-decode --json --blocks "$1/blocks.frames")
}

# The fetch has 2 s, which is all that upstream allows a handshake.
tools_dial() {
	netty listen "$1" "$ALL" "$BASIC" 60
	ledger-probe --json --timeout-millis 10000 "$NETTY" | holds --arg all "$ALL" '.[0] |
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
	netty listen "$1" "$ALL" "$CROWDED" 3
	node "$1" "$CROWDED" --peer "$NETTY"
	wait_until has_log_of "$CROWDED"
	logged netty "protocol: $LEDGER"
	wait_for_log netty 'status: 3'
	ends_with_no_charge
}

netty_dials_and_syncs() {
	ledger-replay --genesis "$BASIC/genesis.json" --into node1 "$BASIC/blocks.frames"
	node "$1" "$BASIC"
	netty dial "$1" "$ALL" "$BASIC" 0
	wait_for_log netty 'synced: 60'
	logged netty "protocol: $LEDGER"
	logged netty 'ping answered: DIALLER'
	wait_for_log netty 'ping answered: SECOND'
	ends_with_no_charge
}

netty_dials_and_serves() {
	node "$1" "$BASIC"
	netty dial "$1" "$ALL" "$BASIC" 60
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
	netty listen 127.0.0.1 "$ALL" "$BASIC" 60
	ledger-keygen key
	ledger-tx transfer --genesis "$BASIC/genesis.json" --key key --to "$(ledger-keygen other)" \
		--amount 1 --fee 0 --nonce 0 --count 600 | ledger-replay --peer "$NETTY"
	wait_for_log netty 'transactions: 600'
	ends_with_no_charge
}

@test "Netty without a ledger is a result for a probe, and a clear error for a fetch" {
	netty listen 127.0.0.1 hedgehog/0.0.4,gridspork/0.0.4 "$BASIC" 0
	ledger-probe --json "$NETTY" | holds '.[0] | .state == "no-status" and (.protocols | length) == 2'
	run -1 ledger-fetch --output chain "$NETTY"
	[[ $output == *"$NETTY: it runs no ledger"* ]]
}

@test "Netty without a ledger links to a node, and with no name in common does not" {
	node 127.0.0.1 "$BASIC"
	netty dial 127.0.0.1 hedgehog/0.0.9,hedgehog/0.0.4 "$BASIC" 0
	wait_for_log netty 'ping answered: DIALLER'
	logged netty 'protocol: hedgehog/0.0.4'
	ends_with_no_charge
	netty dial 127.0.0.1 other/1 "$BASIC" 0
	# Netty shows this as a timeout, as it does when another Netty refuses it.
	wait_for_log netty '^failed: '
	run -1 logged netty 'protocol: '
}
