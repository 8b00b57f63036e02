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

@test "blocks are decided while a spork of 16 MiB with a full log is taken in, and it is passed on" {
	make_network 2 --sporks
	keys=$(long-spork long),$(jq -r '."network-keys"' "$(node_config 1)")
	for number in 1 2; do
		jq --arg keys "$keys" '."network-keys" = $keys' "$(node_config "$number")" >config
		mv config "$(node_config "$number")"
	done
	watch_disk_calls
	spawn node1 "${WATCHED[@]}" ledger-node --config "$(node_config 1)"
	start_node 2 --capture "$PWD/capture"
	wait_for_height 2 1

	# Each block needs both nodes, and the first is held in its saving of the spork.
	printf sporks.frames.tmp >calls.hold
	spawn talk ledger-talk --quiet-millis 0 "$(node_address 1)" long
	pay 2
	wait_until grep -q ' held ' calls
	pay 2
	rm calls.hold
	wait_for_log node2 'stored spork VESTING_STORAGE, version 4097'
	pay 1
	stop node2
	cmp "$NET/node1/sporks.frames" "$NET/node2/sporks.frames"
	ledger-decode capture >captured
	grep -Eq 'publish-spork.*bytes.[0-9]{7}' captured
	run -1 grep spork-piece captured
}

@test "vestings and the whitelist are served entry by entry, and a failed save is not called a success" {
	start_network 1 --sporks
	read -r listed unlisted < <(jq -r '[.legacyKeys[].text] | unique[:2] | join(" ")' \
		"$DATA/ledger/chain-full/chain.json")
	[ "$(status_of 1 "/gridspork/vesting-storage/$BOB")" = 404 ]
	[ "$(status_of 1 "/gridspork/legacy-whitelist/$listed")" = 404 ]

	member 1 propose vesting-storage <<-END | member 2 cosign | ctl 1 submit
		{"vestingAddresses": {"$BOB": {"startSeconds": 1800000000, "startNanos": 0, "amount": 12.5,
		"durationSeconds": 60, "durationNanos": 0, "parts": 4, "cliff": 1, "percent": 25, "block": 7}}}
	END
	holds '.amount == 12.5 and .parts == 4 and .startSeconds == 1800000000' \
		api 1 "/gridspork/vesting-storage/$BOB"
	[ "$(status_of 1 "/gridspork/vesting-storage/$ALICE")" = 404 ]
	holds '.vestingStoragEntries.amount == 1' api 1 /gridspork

	member 1 propose legacy-whitelist <<<"{\"approvedLegacyAddresses\": [\"$listed\"]}" |
		member 2 cosign >whitelist
	mkdir "$NET/node1/sporks.frames.tmp"
	run -1 ctl 1 submit whitelist
	[[ $output == *"in force, but not saved"* ]]
	run -1 ctl 1 submit whitelist
	[[ $output == *"in force, but not saved"* ]]
	logged node1 'in force, but not saved'
	holds ".approved and .address == \"$listed\" and .signer != .cosigner" \
		api 1 "/gridspork/legacy-whitelist/$listed"
	[ "$(status_of 1 "/gridspork/legacy-whitelist/$unlisted")" = 404 ]
	[ "$(status_of 1 "/gridspork/legacy-whitelist/$BOB")" = 400 ]
}

@test "ledger-genesis --board makes configs that take policy from sporks" {
	keys=$(ledger-spork keygen 1.key),$(ledger-spork keygen 2.key)
	ledger-genesis --validator "$(ledger-keygen v.key)@127.0.0.1" --board "$keys" --dir net
	mv v.key net/node1/validator.key
	holds '.policy == null and (."network-keys" | length) == 525' cat net/node1/node.json
	ledger-node --config net/node1/node.json --check-config
}
