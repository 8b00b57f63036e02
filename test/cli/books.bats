#!/usr/bin/env bats
# Deposits and books: events, watch, the token that only reads, statements and past balances.
# shellcheck disable=SC2016,SC2154 # jq's variables; bats sets $stderr

load ../support/helpers

# send ADDRESS AMOUNT [OPTION...]: from Alice.
send() {
	ctl 1 transfer --key "$NET/alice.key" --to "$1" --amount "$2" --wait "${@:3}"
}

# One validator, whose chain has a claim, a payment through it, and more events than one piece holds.
setup_file() {
	local wallet text

	cd "$BATS_FILE_TMPDIR" || return
	start_network 1 --tx-rate 10000
	wallet=$(jq '.legacyKeys[0]' "$DATA/ledger/chain-full/chain.json")
	LEGACY=$(jq -r .text <<<"$wallet") CAROL=$(ledger-keygen carol.key)
	export LEGACY CAROL
	send "$LEGACY" 2 --fee 0.001
	text=$(ctl 1 claim --address "$LEGACY" --to "$CAROL" | sed -n 1p)
	ctl 1 claim --address "$LEGACY" --to "$CAROL" --wait \
		--signature "$(legacy-wallet "$(jq -r .secret <<<"$wallet")" "$text")"
	transfers 1 400 | ctl 1 submit --package --wait >/dev/null
	for _ in {1..10}; do transfers "$(ctl 1 nonce "$ALICE")" 1 | ctl 1 submit --wait; done
	send "$LEGACY" 3 --fee 0
}

tip() {
	api 1 /ledger | jq .height
}

# events QUERY [CURL-OPTION...]: those up to the present tip, without comments.
events() {
	api 1 "/ledger/events?to=$(tip)&$1" "${@:2}" | grep -v '^:\|^$'
}

@test "a client that comes back with any id gets exactly the events after it" {
	events from=1 >all
	[ "$(grep -c '^event: block' all)" = "$(tip)" ]
	[ "$(tail -n 2 all | xargs)" = 'event: end data: {}' ]
	ctl 1 history "$ALICE" --json | tac >expected
	sed -n 's/^data: //p' all | grep "$ALICE" | diff - expected
	mapfile -t ids < <(sed -n 's/^id: //p' all | sed -n '1,4p;200p;$p')
	for id in "${ids[@]}"; do
		events from=1 -H "Last-Event-ID: $id" | cmp - <(sed "0,/^id: $id\$/d" all | tail -n +3)
	done
	[ "$(events '' | head -n 1)" = "id: $(tip)" ]
	for query in after=x after=1-1000 after=1-2-3 account=nobody from=-1; do
		holds .error api 1 "/ledger/events?$query"
	done
}

is_indexed() {
	api 1 /metrics | grep -x "ledger_indexed_height $(tip)"
}

@test "a watched account gets what names it, and what reaches it through a claim" {
	wait_until is_indexed
	ctl 1 watch --json --account "$CAROL" --heights ":$(tip)" >seen
	holds 'map(.kind, .amount, .creditedTo) == ["claim", null, null, "transfer", "3.00000000", env.CAROL]' \
		jq -s . seen
	ctl 1 watch --json --account "$CAROL" --heights "$(jq -s '.[1].height' seen)" | diff - <(tail -n 1 seen)
	ctl 1 watch --account "$CAROL" --account "$BOB" --heights ":$(tip)" | grep -c ^committed | grep -x 413
	ctl 1 watch --heights 1 | tail -n 1 | grep '^block  *1, with 2 transactions'
}

has_lines() {
	[ "$(grep -c '^{' "$(log_of "$1")")" = "$2" ]
}

@test "watch rides out a restart, and its place carries over to another node but not another chain" {
	ln -s "$NET" shared
	start_network 1
	watch=(ledger-ctl watch --json --account "$BOB" --from 1 --place place)
	spawn first "${watch[@]}" --data "$NET/node1" --resttoken "$(<"$NET/node1/rest.read-token")"
	pay 1
	wait_until has_lines first 2
	stop node1
	start_node 1
	send "$BOB" 2
	wait_until has_lines first 3
	stop first
	send "$BOB" 3
	start_observer 2 --no-discovery
	spawn second "${watch[@]}" --data "$NET/node2"
	ctl 2 peer-add "$(node_address 1)"
	wait_until has_lines second 1
	stop second
	grep -h '^{' "$(log_of first)" "$(log_of second)" | diff - <(ctl 1 history "$BOB" --json | tac)
	run -1 "${watch[@]}" --data shared/node1
	[[ $output == *"the events so far were of chain"* ]]
}

@test "the second token reads everything, and changes nothing" {
	reader=(ctl 1 --resttoken "$(<"$NET/node1/rest.read-token")")
	[ "$(stat -c %a "$NET/node1/rest.read-token")" = 600 ]
	"${reader[@]}" balance "$BOB"
	for command in stop "peer-add $(node_address 2)" "peer-remove $(node_address 2)" \
		"transfer --key $NET/alice.key --to $BOB --amount 1"; do
		read -ra words <<<"$command"
		run -1 "${reader[@]}" "${words[@]}"
		[[ $output == *"this token can only read (status 403)"* ]]
	done
	ctl 1 health
}

@test "a statement has fees, fee income, mints, claims and redirected payments, and ends at the balance" {
	for address in "$ALICE" "$CAROL" "$LEGACY" "$(ledger-keygen --show "$NET/node1/validator.key")"; do
		ctl 1 statement --json "$address" >changes
		[ "$(tail -n 1 changes | jq .balance)" = "$(ctl 1 balance --json "$address" | jq .balance)" ]
		jq -rs 'map(.kind) | unique | join(" ")' changes >>kinds
	done
	[ "$(paste -sd , kinds)" = "fee mint sent,claim received,claim received,fee-income" ]
	holds 'map(.change, .counterparty, .via) ==
		["2.00000000", env.LEGACY, null, "3.00000000", env.ALICE, env.LEGACY]' \
		jq -s . <(ctl 1 statement --json "$CAROL")
	ctl 1 statement "$CAROL" | tail -n 1 | grep -x "balance at height $(tip): 5.00000000"

	page=$(api 1 "/ledger/account/$ALICE/statement?limit=7")
	api 1 "/ledger/account/$ALICE/statement?limit=1000&cursor=$(jq -r .next <<<"$page")" |
		jq -c '.changes[]' | diff - <(ctl 1 statement --json "$ALICE" | tail -n +8)
}

@test "a statement takes heights or dates, and a balance is of the height that it names" {
	ctl 1 statement --json "$CAROL" >all
	read -r height time < <(jq -rs '.[1] | "\(.height) \(.time)"' all)
	ctl 1 statement --json "$CAROL" --heights "$height:" | diff - <(tail -n 1 all)
	ctl 1 statement --json "$CAROL" --since "$time" | diff - <(tail -n 1 all)
	ctl 1 statement --json "$CAROL" --since 2001-01-01 --until "$time" | diff - <(head -n 1 all)
	ctl 1 statement "$CAROL" --heights "$height" | grep -x "balance before height $height: 2.00000000"
	ctl 1 statement "$CAROL" --heights 9000:9999 2>&1 | grep "warning: .* ends at height $(tip)"

	holds ".height == $(tip) and .balance == \"5.00000000\"" ctl 1 balance --json "$CAROL"
	holds '.balance == "2.00000000"' ctl 1 balance --json "$CAROL" --height $((height - 1))
	holds '.height == 0 and .balance == "0.00000000"' api 1 "/ledger/account/$ALICE?height=0"
	holds '.claimable == "2.00000000" and .claimedBy == null' api 1 "/ledger/account/$LEGACY?height=2"
	api 1 "/ledger/account/$CAROL" -D - | grep -i "^ledger-height: $(tip)"
	run -1 ctl 1 balance "$CAROL" --height 9999
	holds .error api 1 "/ledger/account/$CAROL?height=yesterday"
}

@test "CSV has no cell that a spreadsheet would round, or compute" {
	ctl 1 statement --csv "$CAROL" >carol.csv
	[ "$(head -n 1 carol.csv)" = height,time,kind,change,balance,counterparty,via,id ]
	grep -E "^[0-9]+,[0-9T:.-]{23}Z,received,3.00000000,5.00000000,$ALICE,$LEGACY,[0-9a-f]{128}$" carol.csv

	mkdir liar
	cat >statement <<-'END'
		{"changes": [{"kind": "=1+\"1\"", "change": "-1234567.12345678", "balance": "12345678.12345678",
			"counterparty": "0042", "via": "-a\n@b", "id": "12e5"}]}
	END
	spawn liar mock-api liar
	wait_until_ready liar
	ledger-ctl --data liar statement --csv "$CAROL" | tail -n 1 | cut -d , -f 3- >cells
	diff cells - <<-'END'
		"'=1+""1""",-1234567.12345678,"'12345678.12345678","'0042","'-a\x0a@b","'12e5"
	END
}

@test "the manual's recipe takes an exchange from deposits to a reconciled statement" {
	sed -n "/^\.Ss A day at an exchange/,/^\.Sh/p" "$TOP/man/ledger-ctl.1" | sed 's/\\e/\\/g' |
		awk '/^\.Ed/ { on = 0 } on { print >("step" n) } /^\.Bd/ { on = 1; n++ }'
	HOT=$(ledger-keygen hot.key)
	export HOT NODE=$NET/node1
	printf 'Customer,Address,Amount (UGD)\nBob,%s,4.25\nAlice,%s,1.50\nTotal,,5.75\n' "$BOB" "$ALICE" >withdrawals.csv
	send "$HOT" 10
	bash -e -o pipefail step1
	[ "$(cut -f 2- deposits.tsv)" = "$ALICE"$'\t10.00000000' ]
	bash -e -o pipefail step2
	send "$HOT" 0.5
	bash -e -o pipefail step1
	bash -e -o pipefail step3
	[ "$(wc -l <events.jsonl)" = 4 ]
	[ "$(cut -d , -f 3,5 statement.csv | xargs)" = "kind,balance received,10.00000000 sent,5.75000000 \
fee,5.74900000 sent,4.24900000 fee,4.24800000 received,4.74800000" ]
	sed -i 1d deposits.tsv
	run -1 bash -e -o pipefail step3
}
