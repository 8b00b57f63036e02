#!/usr/bin/env bats
# The limits of ledgerkit-limits(7) on frames, files and tools, each from both sides.
# shellcheck disable=SC2016 # jq's variables

load ../support/helpers
load ../support/frames

MIB=1048576
CAP=(--genesis "$BASIC/genesis.json")

# capped COMMAND...: with 30 s of CPU and 256 MiB. Writes "out".
capped() (
	ulimit -t 30
	cap_heap 256
	exec "$@" >out
)

# refuses TEXT COMMAND...: as bad input or bad usage, with a message that has the text.
refuses() {
	run capped "${@:2}"
	[[ $status == [12] && $output == *"$1"* ]]
}

# padded FILE SIZE: makes "padded" of it, with new lines at the end.
padded() {
	{ cat "$1" && yes ''; } | head -c "$2" >padded
}

# holds_to FILE SIZE COMMAND...: the command reads "padded" at that size, but not longer or endless.
holds_to() {
	padded "$1" "$2"
	capped "${@:3}"
	padded "$1" $(($2 + 1))
	refuses padded "${@:3}"
	ln -sf /dev/zero padded
	refuses padded "${@:3}"
	rm padded
}

@test "a frame's size is judged from its header alone" {
	while read -r type most; do
		printf 'babe%04x%08x' "$type" "$most" | unhex >header
		run -3 capped ledger-decode header
		printf 'babe%04x%08x' "$type" $((most + 1)) | unhex >header
		refuses frame-size ledger-decode <(cat header /dev/zero)
	done <<-END
		4000 167
		4010 528445
		4050 8454156
		2020 16777216
		3000 268435448
		61002 65536
		61053 65536
		61100 655360
	END
}

@test "the largest frame passes in a fraction of its size" {
	{ unhex <<<babe0bb80ffffff8 && head -c 268435448 /dev/zero; } | (
		cap_memory 32
		ledger-decode --frames
	) | wc -c | grep -x 268435456
}

# As JSON: 1000 transactions of 163 bytes, and two certificates of 1000 entries.
largest_block() {
	ledger-decode --json --blocks "$FULL/blocks.frames" | jq -cs '
		first(.[].transactions[] | select(.legacyKey | length == 130)) as $claim | .[1] |
		.transactions = [range(1000) | $claim] |
		(.certificate, .lastCommit).entries |= (.[0] as $entry | [range(1000) | $entry])'
}

@test "a block has 1000 transactions and 355,322 bytes, and a batch 16 blocks" {
	largest_block >largest
	capped ledger-encode largest
	[ "$(wc -c <out)" -eq $((26 + 355322)) ]
	refuses 'at most 1000' ledger-encode <(jq -c '.transactions += .transactions[:1]' largest)
	refuses 'at most 1000' ledger-encode <(jq -c '.certificate.entries |= . + .[:1]' largest)
	ledger-decode --json --blocks "$BASIC/blocks.frames" |
		jq -cs '{type: "block-batch", requestId: "0000000000000001", blocks: (.[:16], .[:17])}' >batches
	refuses 'line 2: member "blocks"' ledger-encode batches
}

@test "the longest block and consensus message are read, and neither with a byte more" {
	largest_block | ledger-encode | tail -c 355322 >block
	hash=$(head -c 308 block | sha512sum | cut -c -128)
	# proposal BLOCK: of height 2, in view 1, with 1000 prevotes of view 0 as its proof.
	proposal() {
		local size
		size=$(wc -c <"$1")
		printf 'babe0faa%08x%08x02%016x%08x%08x%0192x%08x' $((size + 173123)) $((size + 173119)) \
			2 1 0 0 "$size" | unhex
		cat "$1"
		{ echo 03e8 && yes "$(printf '00%016x%08x%s%0192x' 2 0 "$hash" 0)" | head -n 1000; } | unhex
	}
	proposal block >longest
	[ "$(wc -c <longest)" -eq $((12 + 528441)) ]
	capped ledger-decode --json longest
	ledger-encode out | cmp - longest
	echo >>block
	refuses frame-size ledger-decode <(proposal block)
	printf 'babe0faa%08x%08x03%08x' 355332 355328 355323 | unhex >decision
	refuses block-length ledger-decode <(cat decision block)
}

@test "an amount has 2^63 - 1 units, in 48 characters" {
	pay=(ledger-tx transfer "${CAP[@]}" --key key --to "$(ledger-keygen key)" --fee 0 --nonce 0 --amount)
	capped "${pay[@]}" 92233720368.54775807
	refuses --amount "${pay[@]}" 92233720368.54775808
	capped "${pay[@]}" "$(printf %048d 1)"
	refuses 48 "${pay[@]}" "$(printf %049d 1)"
}

@test "a key file has 128 bytes; a genesis, config, receipt or key list 1 MiB; a policy 16 MiB" {
	umask 077
	ledger-keygen key
	holds_to key 128 ledger-keygen --show padded
	holds_to "$BASIC/genesis.json" $MIB ledger-genesis --show padded
	echo '{}' >empty
	holds_to empty $MIB ledger-decode --config padded /dev/null
	jq -r '.heights[18].validators[]' "$FULL/expected.json" >list
	holds_to "$DATA/stored/receipt.json" $MIB ledger-replay --receipt padded --validators list
	holds_to list $MIB ledger-replay --receipt "$DATA/stored/receipt.json" --validators ./padded
	holds_to empty $((16 * MIB)) ledger-node "${CAP[@]}" --data data --policy padded --check-config
}

@test "a genesis has 1000 validators, and a policy 100,000 mints" {
	crowded=$DATA/ledger/chain-crowded/genesis.json
	jq --arg key "$(ledger-keygen one)" '.validators += [$key]' "$crowded" >full
	capped ledger-genesis --show full
	jq --arg key "$(ledger-keygen two)" '.validators += [$key]' full >over
	refuses 1000 ledger-genesis --show over
	for count in 100000 100001; do
		seq -f "{\"recipient\":\"$(ledger-keygen --show one)\",\"number\":%.0f,\"amount\":\"1\"}" $count |
			paste -sd, | sed 's/.*/{"grants":[&]}/' >policy$count
	done
	capped ledger-node "${CAP[@]}" --data data --policy policy100000 --check-config
	refuses 100000 ledger-node "${CAP[@]}" --data data --policy policy100001 --check-config
}

@test "a list has 1000 validators, in a file or as arguments" {
	mapfile -t keys < <(jq -r '.validators[]' "$DATA/ledger/chain-crowded/genesis.json" &&
		ledger-keygen one && ledger-keygen two)
	founders=("${keys[@]/#/--validator=}")
	capped ledger-genesis "${founders[@]:1}" --output full
	refuses 'more than 1000' ledger-genesis "${founders[@]}" --output over
	check=(ledger-replay --receipt "$DATA/stored/receipt.json" --validators)
	# The list was taken if the receipt's few signers are then no quorum of it.
	refuses cert-quorum "${check[@]}" <(printf '%s\n' "${keys[@]:1}")
	refuses 'more than 1000' "${check[@]}" <(printf '%s\n' "${keys[@]}")
}

@test "a policy bars 100,000 addresses" {
	barring() { jq '{barred: [.legacyKeys[0].text as $address | range($n) | $address]}' --argjson n "$1" "$FULL/chain.json"; }
	capped ledger-node "${CAP[@]}" --data data --policy <(barring 100000) --check-config
	refuses 100000 ledger-node "${CAP[@]}" --data data --policy <(barring 100001) --check-config
}

# snapshot_of COUNT: with that many addresses, each of 20 digits and owed one unit.
snapshot_of() {
	local end=$((132 + 40 * $1))

	printf UGDSNAP1
	printf '%08x%080x%08x%048x%016x%016x%016x%016x%040x' 2 0 "$1" 0 132 128 0 $end 0 | unhex
	seq $((10 ** 7)) $((10 ** 7 + $1 - 1)) |
		sed 's/$/000000000000_______+___________/' | tr '_+' '\0\1'
}

@test "a legacy snapshot has 4,000,000 addresses" {
	make=(ledger-genesis --validator "$(ledger-keygen key)" --snapshot snapshot --output)
	snapshot_of 4000000 >snapshot
	capped "${make[@]}" genesis
	grep -x 'snapshotTotal: 4000000' out
	capped ledger-replay --genesis genesis --snapshot snapshot --json /dev/null
	all_hold '.[0].unclaimed == "0.04000000"' <out
	snapshot_of 4000001 >snapshot
	refuses 'more than 4,000,000' "${make[@]}" over
	rm snapshot
}

@test "a spreadsheet has 16 MiB, 100,000 rows and 256 columns" {
	batch=(ledger-tx batch "${CAP[@]}" --key key --fee 0 --nonce 0)
	to=$(ledger-keygen key)
	printf 'to,amount\n%s,1\n' "$to" >one.csv
	holds_to one.csv $((16 * MIB)) "${batch[@]}" padded
	{ echo "to,amount,$(seq -s, -f c%.0f 254)" && echo "$to,1.0,$(seq -s, 254)"; } >wide.csv
	capped "${batch[@]}" wide.csv
	refuses 256 "${batch[@]}" <(sed 's/$/,more/' wide.csv)
	# A bad last row shows that all were read, and spares the signing.
	{ echo to,amount && seq -f "$to,%.0f" 99999 && echo "$to,x"; } >long.csv
	refuses '1 of 100000 rows are bad' "${batch[@]}" long.csv
	refuses 100000 "${batch[@]}" <(head -n -1 long.csv && seq -f "$to,%.0f" 100000 100001)
}

@test "the tools take 256 peers, 64 sources, and 64 or 4096 lines" {
	claim_ports
	mapfile -t peers < <(yes "127.0.0.1:$PORT" | head -n 256)
	run -1 capped ledger-probe "${peers[@]}"
	[ "$(grep -c unreachable out)" -eq 256 ]
	run -2 capped ledger-probe "${peers[@]}" "${peers[0]}"
	run -1 capped ledger-fetch "${peers[@]:0:64}"
	run -2 capped ledger-fetch "${peers[@]:0:65}"
	mapfile -t files < <(yes "$BASIC/blocks.frames" | head -n 64)
	capped ledger-arbiter "${files[@]}" 2>said
	is_basic_chain out
	refuses 64 ledger-arbiter "${files[@]}" "${files[0]}"
	capped ledger-arbiter --tagged --lines 4096 <<<'4095 1'
	refuses 4096 ledger-arbiter --tagged --lines 4097 /dev/null
	capped ledger-arbiter --tagged --lines 1 --depth 1048576 <<<'0 1'
	refuses 1048576 ledger-arbiter --tagged --lines 1 --depth 1048577 /dev/null
	capped ledger-arbiter --tagged --lines 65 --depth 524288 <<<'64 1'
	refuses 524288 ledger-arbiter --tagged --lines 65 --depth 524289 /dev/null
}

@test "a line has 1024 bytes for the arbiter, and 513 MiB and 1,000,000 values for the encoder" {
	capped ledger-arbiter --tagged --lines 1 <(printf '0%1023s\n' 1)
	refuses 1024 ledger-arbiter --tagged --lines 1 <(printf '0%1024s\n' 1)
	values() { echo "{\"type\":\"join-chain\",\"in\":[$(seq -s, "$1")]}"; }
	capped ledger-encode <(values 999999)
	refuses 1000000 ledger-encode <(values 1000000)
	[[ -n ${SOAK:-} ]] || return 0
	spaced() { { printf '{"type":"join-chain"}' && tr '\0' ' ' </dev/zero; } | head -c "$1"; }
	capped ledger-encode <(spaced $((513 * MIB)))
	refuses 'longer than' ledger-encode <(spaced $((513 * MIB + 1)))
}

@test "a feed's entry has 65,536 bytes, 32 levels, 64 attachments of 16 MiB, and 16 recipients" {
	append=(ledger-feed append "${CAP[@]}" --key key --feed feed)
	ledger-keygen key
	echo '{"type":"x"}' >note
	sized() { printf '{"type":"x","timestamp":0,"a":"%*s"}' $(($1 - 24)) ''; }
	capped "${append[@]}" <(sized 65536)
	ledger-feed export feed | ledger-decode --json | all_hold '.[0].size == 65536'
	refuses 65536 "${append[@]}" <(sized 65537)
	nested() { jq -nc "{type: \"x\", a: (reduce range($1 - 1) as \$i (0; [.]))}"; }
	capped "${append[@]}" <(nested 32)
	refuses 32 "${append[@]}" <(nested 33)

	head -c $((16 * MIB)) /dev/zero >large
	capped "${append[@]}" --attach large note
	echo >>large
	refuses large "${append[@]}" --attach large note
	mapfile -t attach < <(yes -- --attach=note | head -n 64)
	capped "${append[@]}" "${attach[@]}" note
	refuses 64 "${append[@]}" "${attach[@]}" --attach note note
	mapfile -t to < <(jq -r '"--recipient=" + .validators[:17][]' "$DATA/ledger/chain-crowded/genesis.json")
	capped "${append[@]}" "${to[@]:1}" note
	refuses 16 "${append[@]}" "${to[@]}" note
	holds_to note $((64 * MIB)) "${append[@]}" padded
}
