#!/usr/bin/env bats
# The files that people write: the memory that reading them takes, and what a config lends.

load ../support/helpers

@test "a sheet that is full of short cells takes little more memory than its text" {
	to=$(ledger-keygen key)
	cells=$(printf ',x%.0s' {1..254})
	{ echo "to,amount$cells" && seq -f "$to,%.0f$cells" 27000 && echo "$to,x"; } >wide.csv
	cap_memory 128
	run -1 ledger-tx batch --genesis "$DATA/ledger/chain-basic/genesis.json" --key key \
		--fee 0 --nonce 0 wide.csv
	[[ $output == *"1 of 27001 rows are bad"* ]]
}

# flood BYTES: JSON of about that size, which would take 80 times as much as a tree.
flood() {
	echo "{\"grants\":[$(yes '{},' | head -n $(($1 / 3)) | tr -d '\n'){}]}"
}

@test "JSON of too many values is refused before it becomes a tree" {
	make_network 1
	flood 16000000 >large.json
	flood 1000000 >small.json
	cap_memory 64
	run -2 ledger-node --config "$(node_config 1)" --policy large.json --check-config
	[[ $output == *"large.json: it has more than 510000 values" ]]
	run -2 ledger-genesis --show small.json
	[[ $output == *"small.json: it has more than 10000 values" ]]
	run -2 ledger-ctl --config small.json info
	[[ $output == *"small.json: it has more than 10000 values" ]]
	run -1 ledger-replay --receipt small.json --validators "$GENESIS"
	[[ $output == *"small.json: it has more than 10000 values" ]]
	run -2 ledger-replay --receipt small.json --validators small.json
	[[ $output == *"small.json: it has more than 10000 values" ]]
	run -1 ledger-feed append --key "$NET/alice.key" --genesis "$GENESIS" --feed feed small.json
	[[ $output == *"small.json: line 1: it has more than 131072 values"* ]]
}

@test "the API and its client refuse JSON of too many values" {
	start_network 1
	members=".transactions = [\"$(transfers 0 1 | tail -c +13 | hex)\"]"
	holds '.error | test("the body must be")' api 1 /ledger/package -d "$(flood 9000 | jq -c "$members")"
	holds .accepted api 1 /ledger/package -d "$(flood 900 | jq -c "$members")"
	stop node1
	flood 1000000 >info
	spawn mock mock-api "$NET/node1"
	wait_until_ready mock
	run -1 ctl 1 info
	[[ $output == *"it has more than 500000 values" ]]
}

@test "the fullest policy opens, and commas in a string are no values" {
	make_network 1
	legacy=$(jq -r '.legacyKeys[0].text' "$DATA/ledger/chain-full/chain.json")
	jq -cn --arg to "$legacy" '{minimumFee: 0, minimumNewAccount: 0, maximumSupply: 100000,
		grants: [range(100000) | {recipient: $to, number: ., amount: 1}],
		barred: [range(100000) | $to]}' >full.json
	ledger-node --config "$(node_config 1)" --policy full.json --check-config
	jq -n '{resttoken: ("\\\"" + ",[{" * 10000)}' >commas.json
	ledger-keygen --config commas.json new.key
}

@test "LEDGER_CPU takes the name of a path as it is typed, and nothing else" {
	for name in portable avx2 ' AVX512 ' ifma ''; do
		LEDGER_CPU=$name ledger-decode </dev/null
	done
	LEDGER_CPU=avx run -2 ledger-decode </dev/null
	[[ $output == *"LEDGER_CPU: must be portable, avx2, avx512 or ifma" ]]
}

@test "a node in another directory does not take the key of \$LEDGER_CONFIG" {
	make_network 1
	LEDGER_CONFIG=$(node_config 1)
	export LEDGER_CONFIG
	for task in --check-config --verbose; do
		run -2 ledger-node --data observer $task
		[[ $output == *"can sign twice; unset LEDGER_CONFIG"*"--key"* && ! -e observer ]]
	done
	ln -s "$NET/node1" link
	for same in link "$NET/node1/" "$NET/./node1"; do ledger-node --data "$same" --check-config; done
	ledger-node --data other --key "$NET/alice.key" --check-config
	ledger-node --data other --config "$LEDGER_CONFIG" --check-config

	jq 'del(.data)' "$(node_config 1)" >"$NET/node1/homeless.json"
	export LEDGER_CONFIG=$NET/node1/homeless.json XDG_DATA_HOME=$PWD
	ledger-node --data other --check-config
	mkdir hedgehog
	run -2 ledger-node --data other --check-config
}

@test "an error keeps its cause after a long path, and names a small limit rightly" {
	deep=$(printf '%0200d/' 1 2 3 4)
	mkdir -p "$deep"
	run -2 setsid -w ledger-keygen --encrypt "$deep/new.key"
	[[ $output == *"new.key: needs a passphrase"*"give --passphrase-file" ]]

	printf '%2000s{}' '' >place
	run -2 ledger-ctl --data . watch --place place
	[[ $output == *"place: is larger than the limit of 1 KiB" ]]
}
