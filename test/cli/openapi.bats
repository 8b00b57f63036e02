#!/usr/bin/env bats
# share/openapi.json, held against the node's routes and its real answers.

load ../support/helpers

# signed NONCE [FEE]: a transfer, in the hex that the API takes.
signed() {
	ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" --amount 1 \
		--fee "${2:-0.001}" --nonce "$1" 2>/dev/null | tail -c +13 | hex
}

id_of() {
	unhex <<<"$1" | sha512sum | cut -d ' ' -f 1
}

check() {
	if [ ! -e "$TOP/.deps/python/installed" ]; then
		echo "the validator is missing; make test installs it" && return 1
	fi
	list-routes | "$TOP/.deps/python/bin/python" -B "$TOP/test/support/check_openapi.py" "$@"
}

# A node with a peer, and a chain with every kind of transaction. "values" has what to ask of it.
prepare() {
	local wallet legacy text

	start_network 1 --sporks
	start_observer 2 --peer "$(node_address 1)"
	wallet=$(jq '.legacyKeys[0]' "$DATA/ledger/chain-full/chain.json")
	legacy=$(jq -r .text <<<"$wallet")
	BOB=$legacy pay 1 --fee 0.001
	text=$(ctl 1 claim --address "$legacy" --to "$BOB" | sed -n 1p)
	ctl 1 claim --address "$legacy" --to "$BOB" --wait \
		--signature "$(legacy-wallet "$(jq -r .secret <<<"$wallet")" "$text")"
	ctl 1 vote --key "$NET/node1/validator.key" --candidate "$BOB" --add --wait
	BOB=$legacy pay 1
	wait_for_height 2 5
	cat >values <<-END
		{
			"address": ["$ALICE", "$BOB", "$legacy"],
			"id": ["$(id_of "$(signed 2)")", "$(id_of "$(signed 9)")", "$(id_of "$(signed 9 1)")", "$ALICE$BOB"],
			"peer": ["$(node_address 3)", "$(node_address 4)"],
			"never succeeds": ["POST /gridspork/wire", "GET /gridspork/pending/{digest}",
				"GET /gridspork/vesting-storage/{address}", "GET /gridspork/legacy-whitelist/{address}"],
			"POST /node": ["$(node_address 3)", "$(node_address 3)", "$(node_address 1)"],
			"POST /ledger/transaction": [{"transaction": "$(signed 9)"},
				{"transaction": "$(signed 9 1)", "replace": true}, {"transaction": "$(signed 0)"}],
			"POST /ledger/transactions": [{"transactions": ["$(signed 8)", "$(signed 0)"]}],
			"POST /ledger/package": [{"transactions": ["$(signed 2)", "$(signed 3)"]}]
		}
	END
}

@test "the description is valid, is served, and has exactly the routes and members that the node has" {
	prepare
	api 1 /openapi.json | cmp - "$TOP/share/openapi.json"
	check "$TOP/share/openapi.json" "$NET/node1" values
	wait_for_exit node1

	# The check can fail, and then says what to add.
	start_node 1
	jq 'del(.paths["/status"], .components.schemas.Account.properties.nonce) |
		.components.schemas.Block.properties.view.type = "string"' "$TOP/share/openapi.json" >drifted.json
	run -1 check drifted.json "$NET/node1" values
	[[ $output == *'add to paths: "/status"'* && $output == *"at \$.view: 0 is not of type 'string'"* ]]
	[[ $output == *'add to components.schemas.Account.properties: "nonce": { "type": "integer" }'* ]]
}
