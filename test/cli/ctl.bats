#!/usr/bin/env bats
# ledger-ctl: payments that can be trusted.

load ../support/helpers

# signed NONCE AMOUNT FEE: a frame in which Alice pays Bob.
signed() {
	ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" --nonce "$1" \
		--amount "$2" --fee "$3" 2>/dev/null
}

id_of() {
	ledger-decode --json --transactions "$1" | jq -r .id
}

@test "a transfer fills in nonce and fee, and is then found by id, address, height and receipt" {
	make_network 1
	jq '.minimumFee = "0.25"' "$NET/policy.json" >policy.json
	start_node 1 --policy policy.json
	export LEDGER_CONFIG=$NET/node1/node.json
	ledger-ctl wait --voting --height 1 --timeout "$PATIENCE"
	pay 1
	run -0 --separate-stderr pay 1 --json
	# shellcheck disable=SC2154 # run sets it
	[[ $stderr == *"signed a transfer of 1.00000000 from $ALICE"*"for chain $(probed 1 chainId)"* ]]
	holds '.status == "committed" and .nonce == 1 and .fee == "0.25000000"' echo "$output"
	id=$(jq -r .id <<<"$output") height=$(jq .height <<<"$output")

	[[ $stderr != *"is no key file's"* ]]
	BOB=02$(printf %062d 0) pay 1 2>&1 | grep "is no key file's"
	ledger-ctl tx "${id^^}" | grep -E '^status +committed'
	ledger-ctl balance " $BOB " | grep -E '^balance +1000002.00000000'
	ledger-ctl block "$height" | grep "$id"
	ledger-ctl info | grep -E '^signing +yes'
	holds ".id == \"$id\"" ledger-ctl history "$BOB" --limit 1 --json
	ledger-ctl receipt "$id" >paid.json
	ledger-keygen --show "$NET/node1/validator.key" >validators
	ledger-replay --receipt paid.json --validators validators

	run -1 ledger-ctl tx "$ALICE$BOB"
	run -2 ledger-ctl balance nobody
	ledger-ctl stop
	wait_for_exit node1
	run -1 ledger-ctl info
	run -1 ledger-ctl wait --voting --timeout 0
}

@test "nothing is signed for another chain, an outrageous fee, or a vote that cannot count" {
	make_network 1
	start_node 1 --relay-floor 1.5
	wait_for_height 1 1
	validator=$NET/node1/validator.key
	run -1 pay 1 --chain "$ALICE$BOB"
	[[ $output == *"nothing was signed" ]]
	run -1 pay 1 --genesis "$DATA/ledger/chain-basic/genesis.json"
	run -1 pay 1
	[[ $output == *"give it as --fee" ]]
	run -1 pay 1 --fee 1
	[[ $output == *"refused: not-queued"* ]]
	run -1 ctl 1 vote --key "$NET/alice.key" --candidate "$BOB" --add
	[[ $output == *vote-voter* ]]
	run -1 ctl 1 vote --key "$validator" --candidate "$BOB" --remove
	[[ $output == *"would change nothing"* ]]
	run -2 ctl 1 vote --key "$validator" --candidate "$BOB"
	has_committed 1 transfer 0
}

@test "submit knows a bumped payment from one that another has displaced" {
	make_network 2
	start_node 2
	start_node 1
	wait_for_height 1 1
	stop node2
	signed 0 5 0.001 >first
	signed 1 7 0.001 >second
	cat first second >both
	run -1 ctl 1 submit --dry-run both
	[[ $output == *"2 still to send"* ]]
	ctl 1 submit both | grep -c '^waiting' | grep -x 2
	run -1 ctl 1 receipt "$(id_of first)"

	run -1 ctl 1 bump "$(id_of first)" --key "$NET/alice.key" --fee 0.001
	run -1 ctl 1 bump "$(id_of first)" --key "$NET/bob.key" --fee 0.002
	bumped=$(ctl 1 bump "$(id_of first)" --key "$NET/alice.key" --fee 0.002 --json | jq -r .id)
	holds ".status == \"dropped\" and .replacedBy == \"$bumped\"" ctl 1 tx "$(id_of first)" --json
	signed 1 9 0.5 | ctl 1 submit
	[ "$(ctl 1 pool | wc -l)" = 2 ]
	run -1 ctl 1 submit --wait --timeout 1 first
	[[ $output == *"no progress in 1 s"* ]]

	start_node 2
	run -0 ctl 1 submit --wait first
	[[ $output == *"replaced by $bumped"*"do not pay again"* ]]
	run -1 --separate-stderr ctl 1 submit --wait --json second
	holds '.status == "replaced" and .samePayment == false and .height > 1' echo "$output"
	holds '.balance == "1000014.00000000"' ctl 1 balance "$BOB" --json
}

@test "submit stops at a transfer that is refused, and handles the whole frames of a cut file" {
	start_network 1
	{ signed 0 1 0 && signed 1 2000000 0 && signed 2 1 0; } >three
	run -1 --separate-stderr ctl 1 submit --wait --json three
	holds 'map(.status) == ["committed", "refused", "to-send"]' jq -s . <<<"$output"
	[ -z "$(ctl 1 pool)" ]
	transfers 1 2 | head -c -1 >short
	run -3 ctl 1 submit --wait short
	[[ $output == *"1 committed"* ]]
}

@test "submit sends many transfers together, so that they share blocks" {
	start_network 1
	transfers 0 2000 >pay.frames
	run -0 ctl 1 submit --wait pay.frames
	[ "${lines[2000]}" = "ledger-ctl: 2000 committed" ]
	# A block for the mints, and for each thousand at most one more for its fees.
	(($(probed 1 height) <= 5))
}

@test "a long submit lists every transfer in order, and stops at a refusal in a later thousand" {
	start_network 1
	{ transfers 0 1500 && signed 1500 2000000 0 && transfers 1501 1599; } >pay.frames
	run -1 --separate-stderr ctl 1 submit --wait --json pay.frames
	jq -se 'map(.nonce) == [range(3100)] and all(.[:1500][]; .status == "committed" and .height > 1)
		and .[1500].status == "refused" and all(.[1501:][]; .status == "to-send")' <<<"$output"
	[ -z "$(ctl 1 pool)" ]
}

@test "a 1,000-row payment is interrupted, run again, and pays each row exactly once" {
	make_network 1
	start_node 1 --pool-depth 20
	wait_for_height 1 1
	{ echo 'Name;Amount;To' && seq 1000 | awk '{ printf "payee %d;%d;%064d\n", $1, $1, $1 }'; } >pay.csv
	ledger-tx batch --genesis "$GENESIS" --key "$NET/alice.key" --nonce 0 --fee 0 pay.csv >pay.frames

	spawn payer ledger-ctl --data "$NET/node1" submit --wait pay.frames
	wait_for_height 1 3
	crash payer
	crash node1
	start_node 1
	run -1 ctl 1 submit --dry-run pay.frames
	[[ $output == *" committed, "*" still to send"* ]]

	for _ in 1 2; do
		run -0 ctl 1 submit --wait pay.frames
		[ "${lines[1000]}" = "ledger-ctl: 1000 committed" ]
	done
	holds '.nonce == 1000 and .balance == "499500.00000000"' ctl 1 balance "$ALICE" --json
	ctl 1 history "$ALICE" --json | jq -r 'select(.sender) | .recipient' | sort -u | wc -l | grep -x 1000
}

# Runs in the network namespace of node 1.
inside() {
	no_proxy='*' nsenter --target "$(pid_of node1)" --user --net --preserve-credentials "$@"
}

@test "a node that is not on loopback must show a known certificate, and is not believed about its chain" {
	unshare --map-root-user --net ip address add 192.0.2.1 dev lo || skip "cannot make a network namespace"
	make_network 1
	spawn node1 unshare --map-root-user --net sh -c 'ip link set lo up && ip address add 192.0.2.1 dev lo &&
		exec "$@"' sh ledger-node --config "$(node_config 1)" -R 192.0.2.1 --resttoken sesame
	wait_until_ready node1
	unsure=(inside ledger-ctl -R 192.0.2.1 -r $((PORT + 100)) --resttoken sesame)
	remote=("${unsure[@]}" --restcert "$NET/node1/rest.crt")
	run -1 "${unsure[@]}" info
	[[ $output == *"certificate cannot be verified"* ]]
	"${unsure[@]}" --insecure wait --voting --height 1 --timeout "$PATIENCE"

	legacy=$(jq -r '.legacyKeys[0].text' "$DATA/ledger/chain-full/chain.json")
	payment="transfer --key net/alice.key --to $BOB --amount 1 --wait"
	for command in "$payment" "bump $ALICE$BOB --key net/alice.key --fee 1" \
		"vote --key net/node1/validator.key --candidate $BOB --add" "claim --address $legacy --to $BOB"; do
		read -ra words <<<"$command"
		run -2 "${remote[@]}" "${words[@]}"
		[[ $output == *"--chain or --genesis is needed"* && $output != *"signed a"* ]]
	done
	read -ra words <<<"$payment"
	"${remote[@]}" "${words[@]}" --genesis "$GENESIS"
	"${remote[@]}" "${words[@]}" --chain "$(ledger-genesis --show "$GENESIS" --json | jq -r .chainId)"
	holds '.nonce == 2' "${remote[@]}" balance "$ALICE" --json
}

# start_liar: a mock of node 1's API, which answers every submission with the id $ALICE$BOB.
start_liar() {
	make_network 1
	ledger-genesis --show "$GENESIS" --json >info
	echo "{\"accepted\": true, \"id\": \"$ALICE$BOB\"}" >verdict
	echo '{"nonce": 0, "nextNonce": 0, "transactions": []}' >transfers
	echo '{"status": "current", "height": 1, "bestHeight": 1}' >health
	spawn liar mock-api "$NET/node1"
	wait_until_ready liar
}

@test "an answer for another transaction is a failure, and the payer is warned not to sign again" {
	start_liar
	signed 0 1 0 >first
	payment=(ctl 1 transfer --key "$NET/alice.key" --to "$BOB" --amount 1 --fee 0)
	run -1 --separate-stderr "${payment[@]}"
	[[ -z $output && $stderr == *"another transaction than $(id_of first)"*"it may have been taken"* ]]
	for flag in --wait --package; do
		run -1 ctl 1 submit $flag first
		[[ $output == "unknown "*"another transaction than $(id_of first)"* ]]
	done
	echo "{\"accepted\": true, \"id\": \"$(id_of first)\"}" >verdict
	"${payment[@]}"
}

@test "a bump signs no payment but the one that has the id, whatever the node says of it" {
	start_liar
	signed 0 1 0 >first
	for lie in ".recipient = \"$ALICE\"" '.amount = "100.00000000"' '.nonce = 1'; do
		ledger-decode --json --transactions first | jq "$lie" >transaction
		run -1 ctl 1 bump "$(id_of first)" --key "$NET/alice.key" --fee 1
		[[ $output == *"does not match its id" ]]
	done
	run -1 logged liar verdict
	ledger-decode --json --transactions first >transaction
	echo "{\"accepted\": true, \"id\": \"$(id_of <(signed 0 1 1))\"}" >verdict
	ctl 1 bump "$(id_of first)" --key "$NET/alice.key" --fee 1
	logged liar verdict
}

@test "a node that is alone or behind gives no nonce, and the payment is made once it has caught up" {
	start_network 1
	start_observer 2 --no-discovery
	ctl 2 peer-add "$(node_address 1)"
	wait_for_height 2 1
	stop node2
	pay 1
	start_observer 2 --no-discovery
	wait_until holds '.status == "alone"' api 2 /health

	for flags in --wait=false --wait '--wait --nonce 0'; do
		read -ra words <<<"$flags"
		run -1 ctl 2 transfer --key "$NET/alice.key" --to "$BOB" --amount 1 --timeout 1 "${words[@]}"
		[[ $output == *"may be behind: no peer"*"nothing was signed"* && $output != *"signed a"* ]]
	done
	run -1 --separate-stderr ctl 2 nonce "$ALICE" --timeout 1
	[ -z "$output" ]
	run -0 --separate-stderr ctl 2 balance "$ALICE"
	[[ $stderr == *"warning: the node may be behind"* ]]

	spawn payer ledger-ctl --data "$NET/node2" transfer --key "$NET/alice.key" --to "$BOB" --amount 1 --wait
	wait_for_log payer 'waiting, as the node may be behind'
	ctl 2 peer-add "$(node_address 1)"
	wait_for_exit payer
	has_committed 1 transfer 2
	[ "$(ctl 2 nonce "$ALICE")" = 2 ]
	holds '.nextNonce == 2' ctl 2 nonce "$ALICE" --json
}

@test "a nonce is taken only if no peer is ahead, and no quorum can have gone on unheard" {
	start_liar
	while read -r expected health; do
		echo "{\"height\": 5, \"validators\": 7, \"quorum\": 5, $health}" >health
		run "-$expected" ctl 1 nonce "$ALICE" --timeout 1
	done <<-'END'
		0 "status": "current", "bestHeight": 5
		1 "status": "current", "bestHeight": 6
		1 "status": "halted", "bestHeight": 5
		0 "status": "current", "bestHeight": 5, "present": 3, "awaited": 4
		1 "status": "current", "bestHeight": 5, "present": 2, "awaited": 5
		0 "status": "no-quorum", "bestHeight": 5, "present": 3
		1 "status": "no-quorum", "bestHeight": 5, "present": 2
	END
}

# in_block FRAMES TIME: has the mock say that the transfer is in a block of that Unix second.
in_block() {
	ledger-decode --json --transactions "$1" | jq "{nonce: 0, nextNonce: 0,
		transactions: [.status = \"committed\" | .height = 2 | .time = ${2}000]}" >transfers
}

@test "an earlier, equal payment is not reported as this one, though the node thought itself current" {
	start_liar
	signed 0 1 0 >same
	signed 0 1 0.5 >dearer
	echo "{\"accepted\": true, \"id\": \"$(id_of same)\"}" >verdict
	for holder in same dearer; do
		in_block $holder $((EPOCHSECONDS - 3600))
		run -1 --separate-stderr pay 1 --fee 0 --json
		holds '.status == "unknown" and .height == null and (.reason | test("not made"))' echo "$output"
		run -0 ctl 1 submit same
		[[ $output == *"1 were committed more than a minute before this run"* ]]
		in_block $holder $((EPOCHSECONDS + 30))
		pay 1 --fee 0
	done
}

@test "a peer that was pasted with no-break spaces around it is added and removed" {
	start_network 1
	start_observer 2 --no-discovery
	ctl 2 peer-add $'\xc2\xa0'"$(node_address 1)"
	wait_for_height 2 1
	ctl 2 peer-remove "$(node_address 1)"$'\xc2\xa0'
}
