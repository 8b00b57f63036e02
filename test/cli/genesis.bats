#!/usr/bin/env bats
# ledger-keygen and ledger-genesis, and the key, genesis and policy files as people leave them.

load ../support/helpers
load ../support/vectors

setup() {
	common_setup
	use_chain chain-full
	A=$(ledger-keygen a.key) B=$(ledger-keygen b.key)
}

# refused PATTERN COMMAND...: with status 2 and one line.
refused() {
	run -2 "${@:2}"
	[[ ${#lines[@]} == 1 && $output == *"$1"* ]]
}

@test "a key file is private, is never replaced, and is read as people save it" {
	[ "$(stat -c %a a.key)" = 600 ]
	refused a.key ledger-keygen a.key
	[ "$(ledger-keygen --show a.key)" = "$A" ]
	read -r seed key < <(jq -r '.keys[0] | "\(.seed) \(.key)"' "$CHAIN/chain.json")
	key_file saved $'\xef\xbb\xbf '"${seed^^}"$'\r\n'
	[ "$(ledger-keygen --show saved)" = "$key" ]
}

@test "a bad key file is refused without showing its content" {
	seed=$(<a.key)
	key_file short "${seed:1}"
	refused short ledger-keygen --show short
	[[ $output != *"${seed:1:16}"* ]]
	chmod 640 a.key
	refused chmod ledger-keygen --show a.key
	refused . ledger-keygen --show .
}

@test "upstream's arguments make the genesis of the vectors" {
	mapfile -t validators < <(jq -r '.validators[] | "--validator", .' "$CHAIN/genesis.json")
	run -0 ledger-genesis "$CHAIN/snapshot.bin" "${validators[@]}" --time 1790000123456 \
		--round-millis 60000 --output genesis.json
	[ "${lines[3]}" = "chainId: $(jq -r .chainId "$CHAIN/chain.json")" ]
	cmp genesis.json "$CHAIN/genesis.json"
	refused genesis.json ledger-genesis --validator "$A" --output genesis.json
}

@test "a genesis gives the same chain id however it was saved" {
	ledger-genesis --show "$CHAIN/genesis.json" --json >expected
	{ printf '\xef\xbb\xbf' && jq -S '.validators |= map(ascii_upcase)' "$CHAIN/genesis.json" |
		sed 's/$/\r/'; } >saved
	ledger-genesis --show saved --json | cmp - expected
	sed 's/1790000123456/9223372036854775807/' "$CHAIN/genesis.json" >late
	ledger-genesis --show late | grep -x 'time: 9223372036854775807'
}

@test "a bad genesis is refused with the member at fault" {
	while IFS='#' read -r change cause; do
		jq "$change" "$CHAIN/genesis.json" >bad
		refused "$cause" ledger-genesis --show bad
	done <<-'END'
		del(.time)#time
		.time = 1.5#time
		.roundMillis = 59999#roundMillis
		.roundLength = 5#older
		.extra = 1#extra
		.validators = []#validators
		.validators[1] = .validators[0]#listed twice
		.validators[0] = "00" * 32#not a usable
		.snapshotHash = "ab"#snapshotHash
		., .#one JSON object
	END
}

@test "a bad policy is refused with the member at fault" {
	while IFS='#' read -r policy cause; do
		echo "${policy//KEY/$A}" >bad
		refused "$cause" ledger-tx transfer --genesis "$CHAIN/genesis.json" --key a.key \
			--to "$B" --amount 1 --nonce 0 --policy bad
	done <<-'END'
		{"minimumFee": "1,000"}#comma
		{"minimumFee": 2}#minimumFee
		{"minimumFee": 0.123456789}#write it in quotes
		{"maximumSupply": 12345678.12345678}#write it in quotes
		{"minimumFee": null}#not null
		{"minimumFee": [1]}#not an array
		{"minimumfee": 0}#minimumfee
		{"minimumFee": 0,}#line 1
		{"barred": ["KEY"]}#only legacy
		{"grants": [{"recipient": "KEY", "amount": 1}]}#number
	END
}

@test "an amount in a policy may be a JSON number, if that is exact" {
	for fee in 0.00000001:0.00000001 0.1:0.10000000 1e-3:0.00100000 1.0:1.00000000; do
		echo "{\"minimumFee\": ${fee%:*}}" >policy
		ledger-tx transfer --genesis "$CHAIN/genesis.json" --key a.key --to "$B" --amount 1 \
			--nonce 0 --policy policy | ledger-decode --json | grep -F "\"fee\":\"${fee#*:}\""
	done
}

@test "a damaged snapshot is refused with its fault" {
	good=$DATA/ledger/chain-corners/snapshot.bin
	while read -r offset bytes cause; do
		cat "$good" >bad
		unhex <<<"$bytes" | dd of=bad bs=1 seek="$offset" conv=notrunc
		refused "$cause" ledger-genesis --validator "$A" --output genesis bad
	done <<-END
		0 00 does not start with UGDSNAP1
		11 03 not version 2
		48 80 a table lies outside
		80 ff a table lies outside
		168 00 not in order
		188 7fffffffffffffff more than 63 bits
	END
	: >bad
	refused 'shorter than its header' ledger-genesis --validator "$A" --output genesis bad
	head -c -1 "$good" >bad
	refused 'cut short' ledger-genesis --validator "$A" --output genesis bad
	[ ! -e genesis ]
}

@test "--dir makes a network that starts and funds its accounts" {
	claim_ports
	ledger-genesis --validator "$A@127.0.0.1:$PORT" --validator "$B@127.0.0.1:$((PORT + 1))" \
		--fund "$A=1000" --fund "$B=0.5" --dir net
	cp a.key net/node1/validator.key
	cp b.key net/node2/validator.key
	export NET=$PWD/net
	for i in 1 2; do
		start_node $i -H 127.0.0.1 -r $((PORT + 99 + i)) --grace-millis 100
	done
	wait_for_height 2 1
	ledger-fetch "$(node_address 2)" | ledger-replay --config net/node1/node.json --json >state
	[ "$(jq -r .supply state)" = 1000.50000000 ]
}

@test "--dir writes nothing if an argument is bad or a file is in the way" {
	refused HOST:PORT ledger-genesis --validator "$A" --dir net
	refused twice ledger-genesis --validator "$A@a.example" --validator "$A@b.example" --dir net
	refused comma ledger-genesis --validator "$A@a.example" --fund "$A=1,000" --dir net
	[ ! -e net ]
	mkdir -p net/node2
	touch net/node2/node.json
	refused node.json ledger-genesis --validator "$A@a.example" --validator "$B@b.example" --dir net
	[ "$(find net | paste -sd " ")" = "net net/node2 net/node2/node.json" ]
}
