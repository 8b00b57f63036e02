#!/usr/bin/env bats
# The HTTP API, through plain curl.

load ../support/helpers
load ../support/vectors

# answers STATUS PATH [CURL-OPTION...]: node 1 does. The body is left in the file "body".
answers() {
	local status
	status=$(api 1 "${@:2}" -o body -w '%{http_code}')

	[[ $status == "$1" ]] || { echo "$2 answered $status: $(<body)" && false; }
}

post() {
	answers "$1" /ledger/transaction -H 'Content-Type: application/json' --data-binary "$2"
}

# The body that submits the one transaction frame on stdin.
submission() {
	echo "{\"transaction\":\"$(tail -c +13 | hex)\"}"
}

# as_in_vectors REQUEST WHEN STATUS: the file "body" has the members, order and values given there.
as_in_vectors() {
	jq -e --arg request "$1" --arg when "$2" --argjson status "$3" --slurpfile got body '
		[.rest[] | select(.request == $request and (.when // .body // "") == $when)] |
		length == 1 and (.[0] | .status == $status and
			(.response | keys_unsorted) == ($got[0] | keys_unsorted) and
			(.response | to_entries | all(.value == $got[0][.key] or
				((.value | tostring | startswith("<")) and ($got[0][.key] | length > 0)))))
	' "$DATA/transport/frames.json" || { echo "not as in the vectors: $(<body)" && false; }
}

# get_vector ROUTE WHEN STATUS [PATH]
get_vector() {
	answers "$3" "${4:-$1}"
	as_in_vectors "GET $1" "$2" "$3"
}

# post_vector WHEN STATUS BODY
post_vector() {
	post "$2" "$3"
	as_in_vectors "POST /ledger/transaction" "$1" "$2"
}

@test "upstream's known answers about accounts, blocks and submissions" {
	# A snapshot with no balances, whose one block is dated 1970.
	{ printf UGDSNAP1 && printf '%08x%0136x%016x%016x%016x%016x%040x' 2 0 128 128 132 132 0 | unhex; } >empty.bin
	make_network 1 --snapshot empty.bin
	wallet=$(jq '.legacyKeys[0]' "$DATA/ledger/chain-full/chain.json")
	legacy=$(jq -r .text <<<"$wallet")
	jq --arg alice "$ALICE" --arg legacy "$legacy" '.grants = [
		{recipient: $alice, number: 0, amount: "10"}, {recipient: $legacy, number: 1, amount: "2.5"}]' \
		"$NET/policy.json" >policy.json
	start_node 1 --policy policy.json
	wait_for_height 1 1
	account='/ledger/account/<account>' old='/ledger/account/<legacy>'
	get_vector "$account" "never seen" 200 "/ledger/account/$BOB"
	get_vector "$old" "minted 2.5, nothing in the snapshot" 200 "/ledger/account/$legacy"

	text=$(ctl 1 claim --address "$legacy" --to "$BOB" | sed -n 1p)
	ctl 1 claim --address "$legacy" --to "$BOB" --wait \
		--signature "$(legacy-wallet "$(jq -r .secret <<<"$wallet")" "$text")"
	get_vector "$old" "the same, after its claim" 200 "/ledger/account/$legacy"
	for height in 0 -1 3 9223372036854775807; do get_vector "/ledger/block/$height" "height 2" 404; done
	for bad in block/{abc,99999999999999999999,1.5,0x1,1e3} account/{nonsense,1111111111111111111114oLvT2}; do
		get_vector "/ledger/$bad" "" 400
	done

	payment=$(ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" \
		--amount 3 --fee 0.001 --nonce 0 | submission)
	post_vector taken 202 "$payment"
	wait_for_height 1 3
	get_vector "$account" "minted 10, then sent 3 with a fee of 0.001" 200 "/ledger/account/$ALICE"
	post_vector "refused by the ledger" 409 "$payment"
	post_vector '{}' 400 '{}'
	post_vector '{' 400 '{'
	post_vector "a mint" 400 "{\"transaction\":\"0101$BOB$(printf %016x 1)$ALICE\"}"
	grep mint body
	post_vector "a body of 4097 bytes" 413 "$(printf %4097s '')"
	post 400 "$(printf %4096s '')"
}

@test "upstream's known answers of a node without a ledger, and of one that has halted" {
	make_network 1
	start_node 1 --no-ledger
	get_vector /ledger "no ledger" 200
	get_vector /ledger/block/1 "no ledger" 503
	answers 400 /ledger/block/abc
	stop node1

	start_node 1
	wait_for_height 1 1
	stop node1
	start_node 1 --trusted "1:$ALICE$BOB"
	post_vector "the driver failed" 503 "$(transfers 0 1 | submission)"
	answers 503 /health
	holds '.status == "halted" and (.reason | test("trusted"))' cat body
}

has_status() {
	grep -qx "$1" status.*
}

@test "a list of transactions is judged in order, up to the first that is refused" {
	start_network 1
	transfers 0 1000 | hex | fold -w 332 | cut -c 25- | jq -Rn '{transactions: [inputs]}' >all
	jq '.transactions += .transactions[:1]' all >too-many
	answers 400 /ledger/transactions --data-binary @too-many
	jq '.transactions[7] = "00"' all >malformed
	answers 400 /ledger/transactions --data-binary @malformed
	holds '.error | startswith("transactions[7]: ")' cat body
	jq '.transactions[40] |= .[:-64] + "00" * 32' all >forged
	answers 200 /ledger/transactions --data-binary @forged
	holds '.verdicts | length == 41 and (.[:40] | all(.accepted)) and
		(.[40].reason | startswith("transfer-signature"))' cat body
	holds '.nextNonce == 40' api 1 "/ledger/account/$ALICE/transfers?from=0&limit=1"
	jq '.transactions |= .[40:]' all >rest
	answers 200 /ledger/transactions --data-binary @rest
	holds '.verdicts | length == 960 and all(.accepted)' cat body
	wait_until has_committed 1 transfer 1000
}

@test "a node goes on committing while it reads its policy, and then reads it again if asked meanwhile" {
	start_network 1
	rm "$NET/policy.json" && mkfifo "$NET/policy.json"
	signal node1 HUP
	exec 4>"$NET/policy.json"
	rm "$NET/policy.json" && echo '{"minimumFee": "0.2"}' >"$NET/policy.json"
	signal node1 HUP
	pay 1 4>&-
	echo '{"minimumFee": "0.1"}' >&4
	exec 4>&-
	wait_until holds '.minimumFee == "0.20000000"' api 1 /ledger
}

@test "upstream's known answers while the ledger is stuck, in which health still answers and no thread is made" {
	make_network 1
	watch_disk_calls
	spawn node1 "${WATCHED[@]}" ledger-node --config "$(node_config 1)"
	payment=$(transfers 1 1 | submission)
	stick_ledger 0
	threads=$(ls "/proc/$(pid_of node1)/task")
	began=$SECONDS
	for client in {1..17}; do
		api 1 /ledger/transaction -d "$payment" -o "body.$client" -w '%{http_code}\n' >"status.$client" &
		clients+=($!)
	done
	wait_until has_status 429
	answers 200 /metrics
	[ "$(ls "/proc/$(pid_of node1)/task")" = "$threads" ]
	wait "${clients[@]}"
	[ "$(cat status.* | sort | uniq -c | xargs)" = "1 429 16 504" ]
	((SECONDS - began >= 10))
	cp "$(grep -lx 429 status.* | sed s/status/body/)" body
	as_in_vectors "POST /ledger/transaction" "16 others wait" 429
	cp "$(grep -lx 504 status.* | sed -n '1s/status/body/p')" body
	as_in_vectors "POST /ledger/transaction" "no verdict in 10 s" 504
	rm calls.hold
	post 202 "$payment"
}

@test "upstream's routes about the daemon, the ledger and its peers" {
	start_network 1
	answers 202 /version
	holds '.protocols[1:] == ["hedgehog-ledger/0.0.1", "hedgehog/0.0.4", "gridspork/0.0.4"]' cat body
	holds 'keys_unsorted == ["status", "progress", "message"]' api 1 /status
	holds '.signing and (keys_unsorted | join(" ")) == "running halted haltReason signing chainId " +
		"height tipHash supply round validators minimumFee droppedInbound unsetSporks laggingSporks"' api 1 /ledger
	holds '(keys_unsorted | join(" ")) == "height view time hash previousHash stateRoot " +
		"transactionRoot proposer transactions certifiedBy endorsements"' api 1 /ledger/block/1

	peer=$(node_address 2)
	answers 204 /node
	answers 201 /node -d "$peer" -D headers
	grep -i "^location: .*/$peer" headers
	answers 409 /node -d "$peer"
	answers 304 /node -d "$(node_address 1)"
	answers 400 /node -d 'no such:thing'
	holds ".address == \"$peer\" and .nsPing == 0" api 1 "/node/$peer"
	answers 200 "/node/$peer" -X DELETE
	answers 404 "/node/$peer" -X DELETE
	answers 404 "/node/$peer"

	[ "$(stat -c %a "$NET/node1/rest.token")" = 600 ]
	answers 202 /stop -X POST
	wait_for_exit node1
	[ ! -e "$NET/node1/rest.token" ]
}

@test "a missing or wrong token gets 401 and nothing else, and no message shows a token" {
	make_network 1
	HEDGEHOG_REST_TOKEN=open-sesame start_node 1 -v --openport $((PORT + 101))
	url=$(<"$NET/node1/rest.url")
	for header in 'X-None: 1' 'Authorization: Bearer open-sesam' 'Authorization: open-sesame'; do
		for path in /ledger /health /nowhere; do
			run -0 curl -sk --noproxy '*' -H "$header" -D headers -w '%{http_code}' "$url$path"
			[ "$output" = 401 ]
			grep -i '^www-authenticate: Bearer' headers
		done
	done
	run -1 ctl 1 --resttoken open-barley info
	[[ $output != *barley* ]]
	ctl 1 --resttoken open-sesame wait --height 1
	in_no_log "sesame|$(<"$NET/node1/validator.key")"

	open=http://localhost:$((PORT + 101))
	curl -fs --noproxy '*' "$open/health"
	curl -fs --noproxy '*' "$open/metrics" | grep -x 'ledger_height 1'
	run -22 curl -fs --noproxy '*' "$open/ledger"
}

@test "the operator's certificate is served, and a client that expects another refuses" {
	make_network 2
	start_node 2
	start_node 1 --restcert "$NET/node2/rest.crt" --restkey "$NET/node2/rest.key"
	answers 200 /ledger
	cmp "$NET"/node[12]/rest.crt
	stop node1
	rm "$NET/node1/rest.crt"
	start_node 1
	run -1 ctl 1 --restcert "$NET/node2/rest.crt" info
	[[ $output == *certificate* ]]
}

@test "a request past a limit of size, time or rate gets a JSON error" {
	make_network 1
	start_node 1 --restrate 5 --openport $((PORT + 101)) --openhost 127.0.0.1
	exec 4<>"/dev/tcp/127.0.0.1/$((PORT + 101))"
	printf 'GET /health HTTP/1.1\r\nHost: slow' >&4
	answers 431 /ledger -H "X-Long: $(printf %09000d 0)"
	holds .error cat body
	answers 413 /ledger/transaction -H 'Transfer-Encoding: chunked' -d "$(printf %09000d 0)"
	holds .error cat body
	answers 400 '/ledger/pool?limit=1001'
	answers 405 /ledger -X PUT
	api 1 '/version?[1-200]' | grep '{"error":"more than 5 requests a second"}'
	[[ $(cat <&4) == "HTTP/1.1 408 "*'{"error":'* ]]
}

@test "clients cannot use up the descriptors that the store needs, under ulimit -n 128" {
	make_network 1
	spawn node1 prlimit --nofile=128 ledger-node --config "$(node_config 1)"
	wait_for_height 1 1
	for _ in {1..150}; do exec {idle}<>"/dev/tcp/127.0.0.1/$((PORT + 100))"; done
	transfers 0 20 | send_to 1
	wait_until has_committed 1 transfer 20
	((idle > 150 && $(find "/proc/$(pid_of node1)/fd" | wc -l) < 100))
	wait_until answers 200 /health
	in_no_log ' error '
}

state_is() {
	holds ".status == \"$2\"" api "$1" /health
}

@test "health tells apart alone, without quorum, current and behind, and why names who is missing" {
	make_network 3
	export NODE_FLAGS='--heartbeat-millis 200 --tick-millis 100'
	start_node 1
	answers 503 /health
	state_is 1 alone
	start_node 2
	wait_until holds '.status == "no-quorum" and .present == 2' api 1 /health
	run -1 ctl 1 health
	run -0 ctl 1 why
	[[ $output == *"missing: validator $(ledger-keygen --show "$NET/node3/validator.key"), not heard"* ]]
	[[ $output == *"no link to $(node_address 3)"*"to try: "* ]]
	holds '[.validators[].present] == [true, true, false]' ctl 1 round --json

	start_node 3
	wait_for_height 1 1
	wait_until holds '.status == "current" and .tipAgeMillis > 3000' api 1 /health
	answers 200 /health
	ctl 1 health
	spawn boaster mock-peer --dial "$(node_address 1)" --chain-id "$(probed 1 chainId)" --claim 1000 --answer none
	wait_until state_is 1 behind
	wait_until holds 'any(.links[]; .doubtedMillis > 0)' ctl 1 peers --json
}

@test "the metrics and the alert rules pass promtool, and the rules name only real metrics" {
	command -v promtool || skip "promtool is not installed"
	start_network 1
	api 1 /metrics >scraped
	promtool check metrics <scraped
	promtool check rules "$TOP/share/alerts.yml"
	grep -o 'ledger_[a-z_]*' "$TOP/share/alerts.yml" | while read -r name; do
		grep "^# TYPE $name " scraped
	done
}

lookups() {
	local id

	for id in $(ctl 1 history "$BOB" --json | jq -r .id | sed -n '1p;60p;$p'); do ctl 1 tx "$id" --json; done
	api 1 "/ledger/account/$ALICE/transfers?limit=1000"
	api 1 "/ledger/account/$BOB/history?limit=7"
	ctl 1 history "$ALICE"
}

gives_the_same_answers() {
	lookups >again && cmp first again
}

@test "with index.db deleted, cut short or full of noise, the node gives the same answers" {
	start_network 1 --tx-rate 10000
	transfers 0 120 | ctl 1 submit --wait >/dev/null
	wait_until holds '.running == false' api 1 /ledger/round
	lookups >first
	[ "$(grep -c 'committed transfer' first)" = 120 ]
	index=$(ledger_file 1 index.db)
	for damage in "rm $index" "truncate -s 5000 $index" "shred -n 1 $index"; do
		stop node1
		$damage
		start_node 1
		wait_until gives_the_same_answers
	done
	answers 404 "/ledger/transaction/$ALICE$BOB"
	ledger-fetch --data "$NET/node1" "$(<"$NET/node1/rest.url")" | ledger-replay --genesis "$GENESIS"
}
