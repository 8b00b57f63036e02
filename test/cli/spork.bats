#!/usr/bin/env bats
# ledger-spork, and sporks in ledger-decode and ledger-encode.
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/helpers

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	echo secret >passphrase
	ONE=$(ledger-spork keygen 1.key)
	TWO=$(ledger-spork keygen 2.key)
	THREE=$(ledger-spork keygen --encrypt --memory 8 --passphrase-file passphrase 3.key)
	export ONE TWO THREE
}

setup() {
	common_setup
	: >stored
}

# member NUMBER COMMAND [ARGUMENT...]
member() {
	ledger-spork "${@:2}" --network-keys "$ONE, ${TWO^^}" --stored stored \
		--key "$BATS_FILE_TMPDIR/$1.key" --passphrase-file "$BATS_FILE_TMPDIR/passphrase"
}

# Co-signs the proposals on stdin, and adds them to those that are stored.
enact() {
	member "$1" cosign >signed
	cat signed >>stored
}

@test "judge gives the outcomes of the vectors, by the clock of the marks" {
	keys=$(jq -r '.board | join(",")' "$DATA/spork/signatures.json")
	gzip -dc "$DATA/spork/scenarios.json.gz" |
		jq '.bodies as $bodies | .scenarios[] | select(.name == "proposals and the clock") |
			.steps[] | .body = $bodies[.body]' >steps
	jq -c '{type: "mark", timeMicros: (.now * 1000), direction: "received", dropped: 0, peer: "a"},
		{type: "publish-spork", body}' steps | ledger-encode >stream
	printf '{"type":"publish-spork","body":"%s"}\n' 0007 03f200 | ledger-encode >>stream
	ledger-spork judge --network-keys "$keys" --json stream >verdicts
	jq -r .outcome verdicts | diff - <(jq -r .expect.outcome steps && echo $'unknown-type\nmalformed')
	[ "$(jq -rs '.[0].digest' verdicts)" = "$(jq -rs '.[0].expect.stored[].digest' steps)" ]
	grep -q 'more than an hour old' verdicts
}

@test "a mint to an account that no key can open is doubted, and refused under --strict" {
	printf '{"mints": {"%s/0": "1"}}' "$(ledger-keygen good.key)" >good.json
	printf '{"mints": {"02%062d/0": "1"}}' 0 >dead.json
	member 1 propose --strict mint-storage good.json >proposal
	run -1 --separate-stderr member 1 propose --strict mint-storage dead.json
	[[ -z $output && $stderr == *"are lost"*"the spork was not written" ]]
	member 1 propose mint-storage dead.json >proposal
	run -1 --separate-stderr member 2 cosign --strict proposal
	[[ -z $output && $stderr == *"are lost"* ]]
	enact 2 <proposal
	member 1 propose --strict mint-storage good.json >proposal
}

@test "every body of the vectors is decoded with its fields, and encodes back" {
	gzip -dc "$DATA/spork/bodies.json.gz" >bodies
	jq -c '.cases[] | {type: "publish-spork", body}' bodies | ledger-encode >frames
	ledger-decode --json frames | tee decoded | ledger-encode | cmp - frames
	jq .spork.digest decoded | diff - <(jq '.cases[].digest' bodies)
	holds '.sporkType == 1000 and (.data | type) == "string" and
		.spork.data.mints["HV4gsLLmQ3Bp8Sq45xKe9pYW7jYLxmgVDx/3889456"] == "960779.71"' head -1 decoded
	ledger-decode -v frames | grep -q 'minimumTransferFee: 0.67742434'
}

@test "a spork of 16 MiB is judged, is decoded with its fields, and encodes back" {
	keys=$(long-spork long)
	ledger-spork judge --network-keys "$keys" long | grep ^stored
	ledger-decode --json <(cat long) | tee decoded | ledger-encode | cmp - long
	grep -q '"spork":{"name":"VESTING_STORAGE"' decoded
}

@test "a co-signer is shown what changes, and mistakes are named before anything is written" {
	account=$(ledger-keygen account.key)
	echo "{\"minimumFee\": 0.001, \"grants\": [{\"recipient\": \"$account\", \"number\": 0, \"amount\": 5}]}" >policy
	member 1 propose --policy policy | enact 2
	[ "$(ledger-decode stored | wc -l)" -eq 4 ]
	[ -z "$(member 1 propose --policy policy)" ]

	printf '\xef\xbb\xbf{"mints": {"%s/7": 2.5}}\r\n' "${account^^}" | member 2 propose mint-storage >mint
	run -0 ledger-spork show --network-keys "$ONE,$TWO" --stored stored mint
	[ "${lines[1]}" = "  + $account/7: 2.50000000" ]
	[ "${lines[2]}" = "  signed by $TWO" ]
	run -1 member 2 cosign mint
	[[ $output == *"another member must co-sign" ]]
	run -1 --separate-stderr member 3 cosign mint
	[[ -z $output && $stderr == *"no second active key"* ]]
	run -1 member 1 propose mint-storage <<<'{"mints": {"nobody/1": 1}}'
	[[ $output == *'"nobody" is neither an account'* ]]
	run -2 member 1 propose ledger-fee <<<'{"minimumFee": 1}'
	[[ $output == *'"minimumFee" is unknown'*minimumTransferFee* ]]
}

@test "a key is replaced with enough approvals, and what it signed is renewed" {
	member 1 propose ledger-fee <<<'{"minimumTransferFee": "0.5"}' | enact 2
	ledger-spork change-keys --network-keys "$ONE,$TWO" --add "$THREE" --remove "$ONE" |
		member 1 approve | member 3 approve >change
	run -1 member 2 propose board-keys change
	[[ $output == *"approved by 1 of the 2 members"* ]]
	member 2 approve change | member 2 propose board-keys | enact 3
	run -1 member 1 renew
	member 3 renew | enact 2
	holds '.spork | .data.minimumTransferFee == "0.50000000" and (.log | length) == 1' \
		ledger-decode --json signed
	[ "$(ledger-spork judge --network-keys "$ONE,$TWO" stored | grep -c ^stored)" -eq 3 ]
}
