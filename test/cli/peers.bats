#!/usr/bin/env bats
# Node keys on real connections, and the recipes of ledgerkit-operations(7) that rest on them.

load ../support/helpers
load ../support/mock
load ../support/addresses

STRANGER=$(printf 'ab%.0s' {1..32})

# key_of I: makes the node key if the node has never run.
key_of() {
	local file=$NET/node$1/node-id.key

	mkdir -p "${file%/*}"
	if [[ -e $file ]]; then ledger-keygen --show "$file"; else ledger-keygen "$file"; fi
}

@test "a node makes its key once, and the probe, the log and its peers show it" {
	make_network 1
	start_node 1
	key=$(probed 1 nodeKey)
	[ "$(stat -c %a "$NET/node1/node-id.key")" = 600 ]
	[[ $key == "$(key_of 1)" && $key != "$(ledger-keygen --show "$NET/node1/validator.key")" ]]
	logged node1 "the node key is $key"
	stop node1
	start_node 1 --capture traffic
	ledger-probe "$(node_address 1)" | grep -x "node key    $key"
	ledger-probe "$(node_address 1)" "$(node_address 1)" | grep " ${key:0:8}  ok"
	start_observer 2 --peer "${key^^}@$(node_address 1)"
	ctl 2 wait --height 1 --timeout "$PATIENCE"
	ctl 2 peers | grep " $key\$"
	holds ".nodeKey == \"$(key_of 2)\" and .links[0].nodeKey == \"$key\" and .known[0].pin == \"$key\"" \
		ctl 2 peers --json

	# Each connection of a tool has proved a key of its own.
	stop node1
	ledger-decode --json --type node-key traffic >proofs
	holds 'map(select(.mark.direction == "received").nodeKey) | length > 1 and length == (unique | length)' \
		jq -s . proofs
	ledger-decode --json traffic | ledger-encode | cmp - traffic

	echo spoilt >"$NET/node1/node-id.key"
	run -2 ledger-node --config "$(node_config 1)"
	[[ $output == *node-id.key:* ]]
}

@test "a key that cannot be a node key, or cannot be proved, is refused before the start" {
	make_network 1
	validator=$(ledger-keygen --show "$NET/node1/validator.key")
	check=(ledger-node --config "$(node_config 1)" --check-config)
	for mistake in --{allow,private}="$validator" --peer="$validator@a.example"; do
		run -2 "${check[@]}" "$mistake"
		[[ $output == *"a validator's key, and not a node key"* ]]
	done
	for mistake in --allow=abc --peer={abc,,"${STRANGER//?/0}"}@a.example; do
		run -2 "${check[@]}" "$mistake"
		[[ $output == *"a node key is 64 hex digits"* ]]
	done
	run -2 "${check[@]}" --allow "$STRANGER" --no-extensions
	[[ $output == *"no node key is proved under --no-extensions"* ]]
	run -2 "${check[@]}" --peer a.example --peer "$STRANGER@a.example"
	[[ $output == *"it is also given as a.example"* ]]
	"${check[@]}" --peer "$STRANGER@[::1]:1" --allow " $STRANGER " --private "$STRANGER"
	mapfile -t many < <(seq -f --allow=%064.0f 1001)
	"${check[@]}" "${many[@]:1}"
	run -2 "${check[@]}" "${many[@]}"
	[[ $output == *"at most 1000 times"* ]]
}

@test "nodes and tools refuse a pinned peer that proves another key, or none" {
	make_network 1
	start_node 1
	start_mock keyless
	start_observer 2 --peer "$STRANGER@$(node_address 1)" --peer "$STRANGER@$(address_of keyless)"
	wait_for_log node2 "cannot reach $(node_address 1): its node key is $(key_of 1), and not the pinned one"
	wait_for_log node2 "cannot reach $(address_of keyless): it is pinned, but proves no node key"
	holds '.links == [] and all(.known[]; .connected | not)' ctl 2 peers --json
	run -1 logged node2 'linked to'

	run -1 ledger-fetch --output blocks "$STRANGER@$(node_address 1)"
	[[ $output == *"not the pinned one"* ]]
	run -1 ledger-probe "$STRANGER@$(node_address 1)"
	ledger-probe "$(key_of 1)@$(node_address 1)"

	ctl 2 peer-remove "$(node_address 1)"
	ctl 2 peer-add "$(ledger-keygen --show "$NET/node1/validator.key")@$(node_address 1)"
	wait_for_log node2 "the pin is a validator's key, but its node key is $(key_of 1)"
	holds '.height == 0' ctl 2 info --json
	ctl 2 peer-remove "$(node_address 1)"
	ctl 2 peer-add "$(key_of 1)@$(node_address 1)"
	ctl 2 wait --height 1 --timeout "$PATIENCE"
	run -1 ctl 2 peer-add "$(key_of 2)@127.0.0.1:1"
	[[ $output == *"is the node itself" ]]
}

@test "a dial that a router loops back is dropped for good, with or without keys" {
	make_network 2
	start_bad_link router "$PORT"
	for extensions in --no-extensions={false,true}; do
		start_node 1 --peer "$(address_of router)" "$extensions"
		wait_for_log node1 "$(address_of router) is this node itself"
		wait_until holds '.links == [] and .known == []' ctl 1 peers --json
		wait_until holds '.status == "alone"' ctl 1 health --json
		run -1 ctl 1 peer-add "$(address_of router)"
		stop node1
	done
}

@test "a copy of a node's directory is not taken for the node itself, and is named" {
	make_network 1
	start_node 1
	mkdir "$NET/node2"
	cp "$NET/node1/node-id.key" "$NET/node2"
	start_observer 2 --peer "$(node_address 1)"
	ctl 2 wait --height 1 --timeout "$PATIENCE"
	logged node2 "has this node's key; .* delete the node-id.key"
}

@test "four validators decide with two behind one address, and one of the others stopped" {
	make_network 4
	make_addresses
	start_at 1 1 --no-discovery --peer "$(at 2 2)"
	start_at 2 2 --no-discovery --peer "$(at 1 1)"
	for number in 3 4; do start_at $number 3 --no-discovery --peer "$(at 1 1)" --peer "$(at 2 2)"; done
	for number in 1 2 3 4; do ctl $number wait --voting --height 1 --timeout "$PATIENCE"; done
	stop node1
	pay 2 --timeout "$PATIENCE"
	holds '[.links[] | select(.id == "192.0.2.3").nodeKey] | unique | length == 2' ctl 2 peers --json
	holds "[.links[].id] == [\"192.0.2.2\"]" ctl 3 peers --json
}

@test "observers behind one NAT all follow, beside a tool that takes gossip at their address" {
	make_network 1
	make_addresses
	start_at 1 1
	key=$("${INSIDE[@]}" ledger-probe --json "$(at 1 1)" | jq -r .nodeKey)
	for number in 2 3; do
		start_at $number 2 --peer "$key@$(at 1 1)" -v
		ctl $number wait --height 1 --timeout "$PATIENCE"
	done
	"${INSIDE[@]}" ip route replace table local local 192.0.2.1 dev lo src 192.0.2.2
	spawn tool "${INSIDE[@]}" ledger-fetch --follow --output blocks "$(at 1 1)"
	wait_until test -s blocks
	pay 2 --timeout "$PATIENCE"
	ctl 3 wait --height 2 --timeout "$PATIENCE"
	holds '[.links[].id] == ["192.0.2.2", "192.0.2.2", "192.0.2.2"]' ctl 1 peers --json
	holds '.peers == 3' ctl 1 health --json
}

@test "of two nodes at one address, the one that a peer without keys passes over asks and syncs" {
	make_network 1
	make_addresses
	start_at 1 1 --no-extensions --status-millis 1000
	both_follow_a_keyless_peer
}

@test "a validator behind two sentries votes through either, and nobody else learns of it or gets in" {
	make_network 2
	validator=$(key_of 1) first=$(key_of 3) second=$(key_of 4)
	start_node 1 --peer "$first@$(node_address 3)" --peer "$second@$(node_address 4)" \
		--allow "$first" --allow "$second"
	start_observer 4 --peer "$validator@$(node_address 1)" --private "$validator"
	start_observer 3 --peer "$validator@$(node_address 1)" --private "$validator" --peer "$(node_address 4)"
	wait_until holds '[.links[] | select(.direction == "out" and .nodeKey)] | length == 2' ctl 3 peers --json
	holds "all(.links[]; .private == (.nodeKey == \"$validator\"))" ctl 3 peers --json

	# The other validator is needed for each block, and comes too late for the first proposal.
	# It knows one sentry, which lists only the other.
	wait_until is_voting 1
	start_node 2 --peer "$(node_address 3)"
	for number in 1 2; do ctl $number wait --voting --height 1 --timeout "$PATIENCE"; done
	wait_until holds "any(.links[]; .nodeKey == \"$second\")" ctl 2 peers --json
	stop node3
	pay 2 --timeout "$PATIENCE"
	holds "[.known[].address] == [\"$(node_address 3)\", \"$(node_address 4)\"]" ctl 2 peers --json

	run -1 ledger-probe "$(node_address 1)"
	[[ $output == *"is not among those allowed"* && $output != *height* ]]
	run -1 ledger-fetch --no-extensions --output blocks "$(node_address 1)"
	[[ $output == *"is not among those allowed"* ]]
	holds "[.links[].nodeKey] | unique == [\"$second\"]" ctl 1 peers --json
}
