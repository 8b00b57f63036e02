#!/usr/bin/env bats
# A network that a board governs.

load ../support/helpers

# member NUMBER COMMAND [ARGUMENT...]
member() {
	ledger-spork "${@:2}" --config "$(node_config 1)" --key "$NET/board$1.key"
}

status_of() {
	api "$@" -o body -w '%{http_code}'
}

@test "the board raises the fee, mints and replaces a key, and a node that was down follows" {
	start_network 4 --sporks
	stop node4

	member 1 propose ledger-fee <<<'{"minimumTransferFee": "0.25"}' | ctl 1 submit | grep 'LEDGER_FEE held'
	wait_until holds '.[0].data.minimumTransferFee == 0.25' api 2 /gridspork/pending
	ctl 2 sporks --pending --frames | member 2 cosign >fee
	ctl 1 submit fee | grep 'LEDGER_FEE stored'
	ctl 1 submit fee | grep 'LEDGER_FEE stored'
	wait_until holds '.minimumFee == "0.25000000"' api 3 /ledger
	run -1 pay 3 --fee 0.001
	[[ $output == *policy-fee* ]]

	member 1 propose mint-supply <<<'{"maxSupply": 2000007}' >mint
	member 1 propose mint-storage <<<"{\"mints\": {\"$BOB/1\": 7}}" >>mint
	member 3 cosign mint | ctl 1 submit
	wait_until holds '.supply == "2000007.00000000"' api 3 /ledger
	holds '. == 7' api 3 "/gridspork/mint-storage/$BOB/1"

	old=$(ledger-spork keygen --show "$NET/board1.key")
	new=$(ledger-spork keygen "$NET/board4.key")
	ledger-spork change-keys --config "$(node_config 1)" --remove "$old" \
		--add "$new" | member 2 approve | member 3 approve |
		member 4 approve | member 4 propose board-keys | member 2 cosign | ctl 1 submit
	holds ".inactive == [\"$old\"] and (.chain | length) == 1" api 1 /gridspork/board-keys
	ctl 1 sporks | grep 'LEDGER_FEE.*not counting'
	wait_until holds '.unusableSporks | length == 4' api 1 /ledger/policy
	ctl 1 why | grep 'spork LEDGER_FEE'
	member 4 renew | member 3 cosign | ctl 1 submit

	start_node 4
	wait_until holds '.minimumFee == "0.25000000" and .supply == "2000007.00000000"' api 4 /ledger
	wait_until holds '.unusableSporks == [] and (.peers | all(.differs | not))' api 4 /ledger/policy
	pay 4
	holds '.LEDGER_FEE.entries | length == 2' api 4 /gridspork/log
	holds '.counting and .previousData.minimumTransferFee == 0' api 4 /gridspork/ledger-fee
}

@test "a new node gets sporks from a peer, and each protocol name carries only its own types" {
	start_network 1 --sporks
	keys=$(jq -r '."network-keys"' "$(node_config 1)")
	run -2 ledger-node --config "$(node_config 1)" --policy "$NET/policy.json"
	start_node 2 --data "$NET/node2" --genesis "$GENESIS" --network-keys "$keys"
	wait_until holds '.unsetSporks | length == 4' api 2 /ledger
	[ "$(status_of 2 /gridspork/wire/LEDGER_FEE)" = 204 ]
	[ "$(status_of 2 /gridspork/wire/NOTHING)" = 404 ]
	[ "$(status_of 2 /gridspork/wire --data-binary junk)" = 400 ]
	ctl 2 peer-add "$(node_address 1)"
	wait_until holds '.unsetSporks == [] and .laggingSporks == []' api 2 /ledger
	api 2 /gridspork/wire/LEDGER_FEE >fee
	[ "$(status_of 2 /gridspork/wire --data-binary @fee)" = 409 ]
	{ head -c 39 fee && printf x && tail -c +41 fee; } >forged
	[ "$(status_of 2 /gridspork/wire --data-binary @forged)" = 401 ]
	{ printf '\3\350' && head -c 16777214 /dev/zero; } >huge
	[ "$(status_of 2 /gridspork/wire --data-binary @huge)" = 400 ]
	cmp "$NET/node1/sporks.frames" "$NET/node2/sporks.frames"

	start_node 3 --data "$NET/node3" --no-ledger --network-keys "$keys" --peer "$(node_address 1)"
	[ "$(probed 3 'protocols[0]')" = hedgehog/0.0.9 ]
	wait_until holds '[.stored[].type] == ["MINT_STORAGE", "MINT_SUPPLY"]' api 3 /gridspork
	spawn capture ledger-fetch --traffic --sporks --output "$PWD/capture" "$(node_address 3)"
	wait_until bash -c "ledger-spork judge --network-keys $keys capture | grep -c ^stored | grep -x 2"

	stop node2
	printf x >>"$NET/node2/sporks.frames"
	start_node 2 --data "$NET/node2" --genesis "$GENESIS" --network-keys "$keys"
	logged node2 'is left out, and the file is copied'
	holds '.stored | length == 4' api 2 /gridspork
}

@test "ledger-genesis --board makes configs that take policy from sporks" {
	keys=$(ledger-spork keygen 1.key),$(ledger-spork keygen 2.key)
	ledger-genesis --validator "$(ledger-keygen v.key)@127.0.0.1" --board "$keys" --dir net
	mv v.key net/node1/validator.key
	holds '.policy == null and (."network-keys" | length) == 525' cat net/node1/node.json
	ledger-node --config net/node1/node.json --check-config
}
