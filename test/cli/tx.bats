#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/helpers
load ../support/vectors

setup() {
	common_setup
	use_chain chain-full
	export GENESIS=$CHAIN/genesis.json
	A=$(printf 'a%.0s' {1..64}) B=$(printf 'b%.0s' {1..64})
	key_file alice.key "$A"
}

# vectors KIND FILTER: a line of fields for each such transaction, and then its frame.
vectors() {
	jq -r ".transactions[] | select(.kind == \"$1\") | [$2, .frame] | @tsv" "$DATA/ledger/objects.json"
}

# shown FILTER: of the frames on standard input.
shown() {
	ledger-decode --json | jq -r "$1" | paste -sd ' '
}

batch() {
	ledger-tx batch --genesis "$GENESIS" --key alice.key --nonce 5 --fee 0.01 "$@"
}

@test "transfers are those of the vectors, byte for byte" {
	vectors transfer .seed >rows
	[ -s rows ]
	while read -r seed frame; do
		key_file key "$seed"
		read -r to amount fee < <(unhex <<<"$frame" | shown '.recipient, .amount, .fee')
		ledger-tx transfer --genesis "$GENESIS" --key key --to "$to" --amount "$amount" \
			--fee "$fee" --nonce $((16#${frame: -144:16})) | cmp - <(unhex <<<"$frame")
	done <rows
}

@test "votes are those of the vectors, and one that can never count is refused" {
	vectors vote '.seed, .candidate, ["", "--add", "--remove"][.action], .round' >rows
	[ -s rows ]
	while read -r seed candidate action round frame; do
		key_file key "$seed"
		ledger-tx vote --genesis "$GENESIS" --key key --candidate "$candidate" "$action" \
			--round "$round" | cmp - <(unhex <<<"$frame")
	done <rows
	run -1 ledger-tx vote --genesis "$GENESIS" --key key --remove \
		--candidate "$(jq -r '.validators[0]' "$GENESIS")"
	[[ $output == *vote-founder* ]]
	run -2 ledger-tx vote --genesis "$GENESIS" --key key --candidate "$A"
}

@test "claims are those of the vectors, and a signature of another text is refused" {
	vectors claim '.recipient, .signature' >rows
	[ -s rows ]
	while read -r to signature frame; do
		claim=(ledger-tx claim --genesis "$GENESIS"
			--address "$(unhex <<<"$frame" | shown .claimedAddress)")
		signature=$(unhex <<<"$signature" | base64 -w 0)
		"${claim[@]}" --to "$to" --signature "$signature" | cmp - <(unhex <<<"$frame")
		run -1 "${claim[@]}" --to "$B" --signature "$signature"
		[[ $output == *claim-signature* ]]
	done <rows
}

@test "a claim without a signature prints the text that the wallet must sign" {
	read -r secret legacy < <(jq -r '.legacyKeys[0] | "\(.secret) \(.text)"' "$CHAIN/chain.json")
	claim=(ledger-tx claim --genesis "$GENESIS" --address "$legacy" --to "$B")
	run -0 --separate-stderr "${claim[@]}"
	[ "${lines[1]}" = "signmessage $legacy \"${lines[0]}\"" ]
	"${claim[@]}" --signature "$(legacy-wallet "$secret" "${lines[0]}")" >frames
	[ "$(shown .claimedAddress <frames)" = "$legacy" ]
}

# The npm package bitcoinjs-message 2.2.0 made the first signature, and also accepts the second.
@test "another program's signature makes a claim, whichever sign its s has" {
	claim=(ledger-tx claim --genesis "$GENESIS" --address H9riXcdDUjmpq8HHsSXeUHscyBypgXZrF4 --to "$B")
	"${claim[@]}" --signature \
		HPbGHGq6ar9ws0ann6re12gV1FnsNi1jpqZGHcVX+saSPCghVfHpSPmTwv5AqqxjwnlRUlnH5HvTgZqEXz9l+nU= >low
	"${claim[@]}" --signature \
		G/bGHGq6ar9ws0ann6re12gV1FnsNi1jpqZGHcVX+saSw9feqg4WtwZsPQG/VVOcPEFdioznZCRoPjfaLZDQRsw= | cmp - low
	ledger-decode --genesis "$GENESIS" low
}

@test "the fee is asked for unless a policy tells it, and the signer hears what was signed" {
	pay=(ledger-tx transfer --genesis "$GENESIS" --key alice.key --to " ${B^^} " --amount 1.5 --nonce 7)
	run -2 "${pay[@]}"
	[[ $output == *"--fee is needed"* ]]
	echo '{"minimumFee": "0.25"}' >policy.json
	echo '{"policy": "policy.json"}' >node.json
	[ "$("${pay[@]}" --config node.json --count 2 | shown '.fee, .nonce')" = "0.25000000 7 0.25000000 8" ]
	"${pay[@]}" --fee 0 2>said >/dev/null
	grep -q "transfer of 1.50000000 from .* to $B, fee 0.00000000, nonce 7" said
	grep -q "chain $(jq -r .chainId "$CHAIN/chain.json")" said
}

@test "a recipient that no key file can open gets a warning, and is paid" {
	good=$(ledger-keygen --show alice.key) bad=02$(printf %062d 0)
	legacy=$(jq -r '.legacyKeys[0].text' "$CHAIN/chain.json")
	pay=(ledger-tx transfer --genesis "$GENESIS" --key alice.key --amount 1 --fee 0 --nonce 0)
	for to in "$good" "$bad"; do
		[ "$("${pay[@]}" --to "$to" 2>>said | shown .recipient)" = "$to" ]
		ledger-tx claim --genesis "$GENESIS" --address "$legacy" --to "$to" 2>>said
	done
	{ echo to,amount && printf '%s,1\n' "$good" "$legacy" "$bad"; } | batch 2>>said >frames
	[ "$(grep -c warning said)" -eq 3 ]
	[ "$(grep -c "warning: $bad is no key file's" said)" -eq 3 ]
	{ echo to,amount && seq -f "$bad,%.0f" 25; } | batch 2>said >frames
	grep -q 'last 5 rows were not checked' said
}

@test "a batch reads the same payments however a spreadsheet saved them" {
	printf 'to,amount\n%s,1234.5\n%s,0.25\n' "$A" "$B" >plain.csv
	batch plain.csv >expected 2>said
	[ "$(shown '.recipient, .amount, .nonce' <expected)" = "$A 1234.50000000 5 $B 0.25000000 6" ]
	grep -q 'total 1234.75000000, and 0.02000000 in fees: 1234.77000000' said
	for format in \
		'\xef\xbb\xbfTo,AMOUNT\r\n"%s","1,234.50"\r\n,\r\n\r\n%s, 0.25 ,\r\n' \
		'May; paid in full\n\nname;to;amount\n"Doe; ""J""\nsenior";%s;1.234,5\nRoe;%s;0,25' \
		'to\tnote\tamount\r%s\t\t1 234.5\r%s\tx\t0.25\r'; do
		# shellcheck disable=SC2059 # the format is the test's data
		printf "$format" "${A^^}" "$B" | batch | cmp - expected
	done
	iconv -t UTF-16 plain.csv | batch | cmp - expected
}

@test "a batch lists every bad row by line, and signs nothing" {
	printf 'to,amount\n%s,"1,000"\n%s,5\n\nnobody,5\n%s,1,000\n%s,-2\n%s,0.000000001\n' \
		"$A" "$A" "$A" "$A" "$A" >pay.csv
	run -1 --separate-stderr batch pay.csv
	[ -z "$output" ]
	[ "$(grep -o 'line [0-9]*' <<<"$stderr" | xargs)" = "line 2 line 5 line 6 line 7 line 8" ]
	[[ $stderr == *'"1,000": a comma can mark thousands or decimals'* ]]
	printf 'to,amount\n%s,1.2E-05\n' "$A" >pay.csv
	run -1 batch pay.csv
	[[ $output == *"line 2: "*"exponent; format the column as a number"* ]]
}

@test "a batch refuses what could be read two ways, and warns of a repeated row" {
	run -1 batch <<<$'to;amount\n'"$A;1.000"
	[[ $output == *"write 1000 or 1.0000"* ]]
	run -1 batch <<<$'to,amount,note\n'"$A,1,000"
	run -1 batch <<<$'to,amount,note\n'"$A,1,\"open"$'\n'"$B,2,"
	[[ $output == *"line 2: a quote"* ]]
	run -1 batch <<<$'to,amount,Amount\n'"$A,1,2"
	run -1 batch <<<"$A,1"
	[[ $output == *'no row names the columns "to" and "amount"'* ]]
	batch <<<$'to,amount\n'"$A,1"$'\n'"$A,1.000" 2>said >frames
	grep -q 'warning: -: line 3 repeats line 2' said
}

@test "a batch refuses a row whose unquoted comma may be part of the amount" {
	for cells in 1,250.00 12,50 1,250 0,5 1.250,00 '1 250,5' '1, 250' '1,250.00 UGD' 1,00,000 \
		1,234,567.5 '1,250.00,' 12,50,rent; do
		run -1 --separate-stderr batch <<<$'to,amount,memo,more\n'"$A,$cells"
		[[ -z $output && $stderr == *"line 2: "*"can be one number or two cells"* ]]
	done
	run -1 batch <<<$'to,gross,amount,memo\n'"$A,1,250.00,990.00"$'\n'"$B,40,30"
	[[ $output == *"line 2: 1,250.00 can be one number or two cells"* ]]
	run -1 batch <<<$'to\tamount\n'"$A"$'\t1.250\n'"$B"$'\t1.250.000'
	[[ $output == *'line 2: amount "1.250": a point can mark thousands or decimals'* ]]
}

@test "--strict signs nothing that looks wrong, in any command, and without it there is a warning" {
	good=$(ledger-keygen --show alice.key) bad=02$(printf %062d 0)
	legacy=$(jq -r '.legacyKeys[0].text' "$CHAIN/chain.json")
	echo '{"minimumFee": "0.5"}' >policy.json
	while read -r status to amount fee more; do
		read -ra flags <<<"--genesis $GENESIS --key alice.key --nonce 0 --fee $fee $more"
		printf 'to,amount\n%s,%s\n' "$to" "$amount" >pay.csv
		for command in "transfer --to $to --amount $amount" "batch pay.csv"; do
			read -ra words <<<"$command"
			ledger-tx "${words[@]}" "${flags[@]}" 2>said >lenient
			[ "$(grep -c warning said)" = "$status" ]
			ledger-tx "${words[@]}" "${flags[@]}" --strict >frames && got=0 || got=$?
			[[ $got == "$status" && -s lenient ]]
			if ((status)); then [ ! -s frames ]; else cmp frames lenient; fi
		done
	done <<-END
		1 $bad 1 0
		1 $good 0.001 50
		1 $good 0.01 0.01000001
		1 $good 1000 1.00000001
		0 $good 1000 1
		0 $good 0.001 0.01
		0 $good 0.001 0.5 --policy policy.json
	END
	run -1 ledger-tx claim --strict --genesis "$GENESIS" --address "$legacy" --to "$bad"
	[[ $output != *signmessage* ]]
}

@test "a batch finds its columns by their usual headings, or by flags, and never guesses" {
	batch <<<$'to,amount\n'"$A,7" >expected
	while read -r header; do
		batch <<<"$header"$'\n'"Ann;$A;7" | cmp - expected
	done <<-'END'
		Name;Address;Amount (UGD)
		Recipient;Wallet_Address;Value
		Address;To;amount:
	END
	batch --to-column wer --amount-column 'Wie viel' <<<$'Wer;Wie viel\n'"$A;7" | cmp - expected
	batch <<<$'to;value;amount\n'"$A;9;7" | cmp - expected
	run -1 batch <<<$'Address;Amount (EUR)\n'"$A;7"
	[[ $output == *--amount-column* ]]
	run -1 batch <<<$'Address;Coins;Value\n'"$A;7;9"
	[[ $output == *'both "Coins" and "Value" may be meant'* ]]
	run -1 batch <<<$'Account;Address;Amount\n'"$A;$B;7"
	[[ $output == *"choose one with --to-column"* ]]
}

@test "a row of totals is checked and not paid, and a payment without a recipient is not taken for one" {
	rows=$'name,to,amount\n'"Ann,$A,1.5"$'\n'"Ben,$B,2.25"$'\n'
	batch <<<"$rows" >expected
	for total in Total,,3.75 ,TOTAL:,3.75 ,,3.75 $'Subtotal,,3.75\nGrand total,,3.75'; do
		batch <<<"$rows$total" | cmp - expected
	done
	run -1 batch <<<"${rows}Total,,3.85"
	[[ $output == *"line 4: it is a total of 3.85000000, but the amounts above it come to 3.75000000"* ]]
	run -1 batch <<<"${rows}Cy,,3.75"
}

@test "a column of fees is used if it is named, and otherwise gets a warning" {
	printf 'to,amount,Fee (UGD)\n%s,1.00,0.002\n%s,2.00,0\nTotal,3.00,0.002\n' "$(ledger-keygen a)" "$(ledger-keygen b)" >pay.csv
	[ "$(batch pay.csv 2>said | shown .fee)" = "0.01000000 0.01000000" ]
	grep 'warning: the column "Fee (UGD)" is not used' said
	run -1 batch --strict pay.csv
	by_row=(ledger-tx batch --strict --genesis "$GENESIS" --key alice.key --nonce 0 --fee-column)
	[ "$("${by_row[@]}" 'fee (ugd)' pay.csv | shown .fee)" = "0.00200000 0.00000000" ]
	run -1 "${by_row[@]}" charge pay.csv
	run -1 "${by_row[@]}" 'fee (ugd)' <(sed 's/,0$/,/' pay.csv)
	[[ $output == *'line 3: fee ""'* ]]
}

@test "a batch takes a number beside the amount where only one reading is left" {
	while read -r header row; do
		# shellcheck disable=SC2059 # the format is the test's data
		[ "$(printf "$header\n$row\n" "$A" | batch | shown .amount)" = 12.00000000 ]
	done <<-'END'
		to,amount,memo %s,12.00,50
		to,amount,memo %s,"12",50
		to,amount,memo %s,12,"50"
		to,amount,memo %s,12,0
		to,amount,memo %s,12,3 widgets
		to,amount,memo %s,12,2031-05-17
		to,amount,memo %s,12,4711471147
		to;amount;memo %s;12;50
		amount,memo,to 12,50,%s
		to,id,amount,fee %s,7,12,0.01
	END
}
