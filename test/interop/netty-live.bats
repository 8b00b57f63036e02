#!/usr/bin/env bats
# Busy validators, with Netty among them: two dial it, and it dials the other two.

load ../support/helpers
load ../support/mock
load netty

# Ours may make ten times the transactions that upstream allows a network.
setup() {
	common_setup
	make_network 4 --tx-rate 500
}

teardown() {
	grep -E '^(charge|closed)' "$(log_of netty)" || :
	stop_all
}

# Like upstream, Netty relays a vote only once, so there is no work until it is linked to all.
start_around_netty() {
	local number

	mv "$NET/policy.json" funding.json
	echo '{}' >"$NET/policy.json"
	start_node 3
	start_node 4
	# Among busy nodes the JVM itself may lag for seconds, so its timers are hurried less.
	netty 127.0.0.1 "$GENESIS" haste=3 dial=$((PORT + 2)),$((PORT + 3))
	for number in 1 2; do
		jq --arg netty "$NETTY" '.peer += [$netty]' "$(node_config $number)" >config
		mv config "$(node_config $number)"
		start_node $number
	done
	for number in 1 2 3 4; do wait_until is_voting $number; done
	wait_until tally netty '.peers == 4'
	mv funding.json "$NET/policy.json"
	for number in 1 2 3 4; do signal "node$number" HUP; done
	wait_for_height 1 1
}

has_our_height() {
	tally netty ".height == $(probed 1 height)"
}

has_followed() {
	(($(ledger-decode --blocks followed | wc -l) == $(probed 1 height)))
}

# A burst makes large blocks, and payments one after another make many heights.
stays_in_good_standing() {
	local payment

	spawn fetch ledger-fetch --follow --timeout-millis 20000 --output followed "$NETTY"
	transfers 0 1000 | send_to 1
	wait_until has_committed 4 transfer 1000
	for ((payment = 0; payment < 200; payment++)); do pay $((payment % 4 + 1)) &>paid; done
	wait_until has_our_height
	wait_until has_followed
	wait_until tally netty '.heartbeats >= 16'
	wait_until has_logged netty '^published' 4
	tally netty '.ballots > 1000 and .proposals > 100 and .decisions > 100 and .transactions > 100'
	has_logged netty 'ping answered: DIALLER' 16
	has_logged netty 'ping answered: LISTENER' 16
	run -1 logged netty '^closed'
	ends_with_no_charge
}

@test "Netty follows a busy network, and neither side charges the other" {
	start_around_netty
	stays_in_good_standing
}

@test "validators that hear each other only through Netty go on, and nobody is charged" {
	local number

	for number in 1 2 3 4; do
		jq '.peer = [] | .["no-discovery"] = true' "$(node_config $number)" >config
		mv config "$(node_config $number)"
	done
	start_around_netty
	stays_in_good_standing
}
