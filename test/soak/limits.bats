#!/usr/bin/env bats
# The limits of ledgerkit-limits(7) on a running node and its API, each from both sides. A test of
# a wait checks that it is no shorter than stated. Those that take long run only under make soak.

load ../support/helpers
load ../support/mock

# start_capped [OPTION...]: node 1, with an open port, 60 s of CPU and 1024 descriptors.
start_capped() {
	spawn node1 "${WATCHED[@]}" prlimit --cpu=60 --nofile="${DESCRIPTORS:-1024}" \
		ledger-node --config "$(node_config 1)" --openhost 127.0.0.1 --openport $((PORT + 119)) "$@"
	wait_until_ready node1
}

only_in_soak() {
	[[ -n ${SOAK:-} ]] || skip "it takes long; see make soak"
}

# In hundredths of a second, by a clock that is never set.
uptime_now() {
	tr -d . </proc/uptime | cut -d ' ' -f 1
}

# lasted SECONDS: at least that long, since $began.
lasted() {
	(($(uptime_now) - began >= $1 * 100 - 1))
}

status_of() {
	api 1 "$@" -o body -w '%{http_code}'
}

# Opens descriptor 4 to the open port.
connect() {
	exec 4<>"/dev/tcp/127.0.0.1/$((PORT + 119))"
}

# head_of SIZE: the status that answers a request whose line and headers have that many bytes.
head_of() {
	local start=$'GET /metrics HTTP/1.0\r\nX: '

	connect
	printf '%s%0*d\r\n\r\n' "$start" $(($1 - ${#start} - 4)) 0 >&4
	head -n 1 <&4 | cut -d ' ' -f 2
}

@test "a request's head has 8 KiB, a package's body 200 KiB, and a token 1024 bytes" {
	make_network 1
	token=$(printf %01024d 7)
	run -2 ledger-node --config "$(node_config 1)" --resttoken "${token}7" --check-config
	[[ $output == *"1 to 1024 characters" ]]
	start_capped --resttoken "$token"
	ctl 1 --resttoken "$token" wait --voting --height 1 --timeout "$PATIENCE"
	run -2 ctl 1 --resttoken "${token}7" info
	echo "$token" >"$NET/node1/rest.token"

	[ "$(head_of 8192)" = 200 ]
	[ "$(head_of 8193)" = 431 ]
	package=$(transfers 0 1 | tail -c +13 | basenc --base16 -w 0 | jq -Rc '{transactions: [.]}')
	printf %204800s "$package" >package
	[ "$(status_of /ledger/package --data-binary @package)" = 202 ]
	echo >>package
	[ "$(status_of /ledger/package --data-binary @package)" = 413 ]
}

@test "a refusal comes before the body, which may still be sent without a reset" {
	make_network 1
	start_capped
	connect
	printf 'GET /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 300000\r\n\r\n' >&4
	read -r -t "$PATIENCE" -u 4 answer
	[[ $answer == "HTTP/1.1 413 "* ]]
	head -c 300000 /dev/zero >&4
	timeout "$PATIENCE" cat <&4 | grep 'the body is over 4096 bytes'

	printf %300000s '' >large
	[ "$(status_of /ledger/transaction -H Expect: --data-binary @large)" = 413 ]
	[ "$(status_of /ledger/transaction -H Expect: -H 'Transfer-Encoding: chunked' --data-binary @large)" = 413 ]
	[ "$(status_of /ledger/transaction -H 'Expect: 100-continue' --data-binary @large)" = 413 ]
	echo wrong >"$NET/node1/rest.token"
	[ "$(status_of /ledger/transaction -H Expect: --data-binary @large -D headers)" = 401 ]
	grep -i '^WWW-Authenticate: Bearer' headers
}

@test "a request has 5 s to arrive, and a connection may idle for 5 s" {
	make_network 1
	start_capped
	began=$(uptime_now)
	connect
	timeout "$PATIENCE" cat <&4 >idle && lasted 5 &
	idler=$!
	connect
	printf 'GET /health HTTP/1.1\r\n' >&4
	[[ $(timeout "$PATIENCE" cat <&4) == "HTTP/1.1 408 "* ]]
	lasted 5
	wait "$idler"
	[ ! -s idle ]
}

# The connections of a TCP port that node 1 has accepted and not yet closed.
accepted_on() {
	awk -v port="$(printf :%04X "$1")" '$2 ~ port "$" && $4 == "01" && $10 != 0 { seen[$10] }
		END { print length(seen) }' "/proc/$(pid_of node1)/net/tcp"
}

open_port_holds() {
	(($(accepted_on $((PORT + 119))) == $1))
}

@test "a client has 30 s to read an answer" {
	only_in_soak
	make_network 1
	start_capped
	began=$(uptime_now)
	connect
	for _ in {1..3000}; do printf 'GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n'; done >&4
	wait_until open_port_holds 1
	wait_until open_port_holds 0
	lasted 30
}

# statuses COUNT: of that many requests, as fast as they go.
statuses() {
	curl -s --noproxy '*' -o /dev/null -w '%{http_code}\n' "http://127.0.0.1:$((PORT + 119))/none?[1-$1]"
}

@test "a burst of twice the rate is answered, and beyond it only the rate" {
	make_network 1
	start_capped
	[ "$(statuses 4000 | sort -u)" = 404 ]
	stop node1

	start_capped --restrate 10
	began=$(uptime_now)
	statuses 1000 >answered
	[ "$(head -n 20 answered | sort -u)" = 404 ]
	(($(grep -cv 429 answered) <= 20 + ($(uptime_now) - began) / 10 + 1))
	grep -q 429 answered
}

# crowd COUNT NONCE: how that many requests at once are answered, while the ledger is stuck.
crowd() {
	watch_disk_calls
	start_capped
	stick_ledger "$2"
	api 1 "/ledger/pool?limit=[1-$1]" --parallel --parallel-immediate --parallel-max "$1" \
		--no-progress-meter -o /dev/null -w '%{http_code}\n' | sort | uniq -c | xargs >answered
	rm calls.hold
	stop node1
}

@test "64 requests wait for the ledger, on at most three quarters of the connections" {
	only_in_soak
	make_network 1
	crowd 65 0
	[ "$(<answered)" = "1 429 64 504" ]
	DESCRIPTORS=128 crowd 25 1
	[ "$(<answered)" = "1 429 24 504" ]
}

# takes_only PORT COUNT: of more connections than that, at one time. Idle ones are soon closed, so
# a slow machine may have to try again.
takes_only() (
	local opened idle

	for ((opened = 0; opened < $2 + 20; opened++)); do exec {idle}<>"/dev/tcp/127.0.0.1/$1"; done
	sleep 0.2
	echo "of $opened up to descriptor $idle, it has accepted $(accepted_on "$1")"
	(($(accepted_on "$1") == $2))
)

@test "the API takes 256 connections or a quarter of the descriptors, and the open port a quarter of that" {
	make_network 1
	start_capped
	wait_until takes_only $((PORT + 100)) 256
	wait_until takes_only $((PORT + 119)) 64
	stop node1
	DESCRIPTORS=100 start_capped
	wait_until takes_only $((PORT + 100)) 25
	wait_until takes_only $((PORT + 119)) 8
}

# at_fee UNITS COUNT: Alice's first transfers.
at_fee() {
	ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" --amount 1 \
		--fee "$(printf 0.%08d "$1")" --nonce 0 --count "$2" 2>/dev/null
}

id_at_fee() {
	at_fee "$1" 1 | ledger-decode --json --transactions | jq -r .id
}

@test "a page has 1000 entries, and the last 10,000 dropped transactions are remembered" {
	make_network 2 --tx-rate 100000
	start_node 2
	start_capped --pool-depth 2000
	wait_for_height 1 1
	stop node2
	at_fee 1 1 | ctl 1 submit
	at_fee 2 1001 | send_to 1
	wait_until holds '.count == 1001 and (.transactions | length == 1000) and .next' api 1 '/ledger/pool?limit=1000'
	[ "$(status_of '/ledger/pool?limit=1001')" = 400 ]
	[ "$(ctl 1 pool | wc -l)" = 1001 ]

	{ for fee in {3..11}; do at_fee "$fee" 1000; done && at_fee 12 999; } | send_to 1
	wait_until holds '.transactions[0].fee == "0.00000012"' api 1 "/ledger/account/$ALICE/transfers?from=998"
	holds '.status == "dropped"' ctl 1 tx --json "$(id_at_fee 1)"
	at_fee 13 1 | ctl 1 submit
	[ "$(status_of "/ledger/transaction/$(id_at_fee 1)")" = 404 ]
	holds '.status == "dropped"' ctl 1 tx --json "$(id_at_fee 2)"
}

has_links() {
	api 1 /metrics | grep -x "ledger_links $1"
}

# admits_only COUNT: node 1 does, of connections that come in.
admits_only() {
	local number

	for ((number = 1; number <= $1; number++)); do
		spawn "guest$number" mock-peer --dial "$(node_address 1)" --no-status
		((number % 16 > 0)) || wait_until has_links "$number"
	done
	wait_until has_links "$1"
	run -1 ledger-probe "$(node_address 1)"
	has_links "$1"
	stop guest1
	wait_until has_links $(($1 - 1))
	spawn late mock-peer --dial "$(node_address 1)" --no-status
	wait_until has_links "$1"
}

@test "incoming connections end at --netmaxinbound" {
	make_network 1
	start_capped --netmaxinbound 8
	admits_only 8
}

@test "by default they end at 256" {
	only_in_soak
	make_network 1
	start_capped
	admits_only 256
}

@test "an incoming connection may stay mute for 20 s" {
	only_in_soak
	make_network 1
	start_capped
	began=$(uptime_now)
	run timeout "$PATIENCE" mock-peer --dial "$(node_address 1)" --silent
	[[ $output == *"nothing was sent"* ]]
	lasted 20
}

@test "a node takes 1000 named peers, and keeps 16 mirrors" {
	make_network 1
	mapfile -t peers < <(seq 0 1000 | awk -v port=$((PORT + 1)) '{ print "--peer=127.0." int($1 / 200) "." $1 % 200 + 1 ":" port }')
	mapfile -t mirrors < <(jq -r '"--mirror=" + .validators[:17][]' "$DATA/ledger/chain-crowded/genesis.json")
	run -2 ledger-node --config "$(node_config 1)" --check-config "${peers[@]}"
	[[ $output == *"at most 1000 peers"* ]]
	run -2 ledger-node --config "$(node_config 1)" --check-config "${mirrors[@]}"
	[[ $output == *"more than 16 mirrors"* ]]
	run -0 ledger-node --config "$(node_config 1)" --check-config "${peers[@]:1}"
	start_capped --journal "${mirrors[@]:1}"
	[ "$(find "$(ledger_file 1 mirrors)" -mindepth 1 -maxdepth 1 | wc -l)" = 16 ]
}

linked_count() {
	grep -o 'linked to [^ ]*' "$(log_of node1)" | sort -u | wc -l
}

has_linked() {
	(($(linked_count) >= $1))
}

@test "dialled links take at most half of the descriptors, and a link that ends makes room" {
	unshare --map-root-user --net ip link set lo up || skip "cannot make a network namespace"
	make_network 1
	spawn hub unshare --map-root-user --net sh -c 'ip link set lo up && exec mock-peer --listen 0.0.0.0 --no-status'
	wait_until_ready hub
	inside=(nsenter --target "$(pid_of hub)" --user --net --preserve-credentials)
	hub=$(address_of hub | cut -d : -f 2)
	mapfile -t peers < <(seq -f "--peer=127.0.1.%.0f:$hub" 120)
	spawn node1 "${inside[@]}" prlimit --nofile=100 ledger-node --config "$(node_config 1)" "${peers[@]}"
	wait_until has_linked 50
	"${inside[@]}" ledger-ctl --data "$NET/node1" wait --voting --height 1 --timeout "$PATIENCE"
	[ "$(linked_count)" = 50 ]
	"${inside[@]}" ledger-ctl --data "$NET/node1" peer-remove "127.0.1.1:$hub"
	wait_until has_linked 51
}

@test "8 connections may come from one public address, whose list yields only public peers" {
	unshare --map-root-user --net ip address add 192.0.2.1 dev lo || skip "cannot make a network namespace"
	make_network 1
	spawn node1 unshare --map-root-user --net sh -c 'ip link set lo up && ip address add 192.0.2.1 dev lo &&
		exec "$@"' sh ledger-node --config "$(node_config 1)" -H 192.0.2.1
	wait_until_ready node1
	inside=(nsenter --target "$(pid_of node1)" --user --net --preserve-credentials)
	jq -nc '{type: "publish-peers", peers: [{address: ("10.0.0.1", "127.0.0.1", "192.0.2.2"), port: 1}]}' |
		ledger-encode >list.frames
	for number in {1..8}; do
		spawn "guest$number" "${inside[@]}" mock-peer --dial "192.0.2.1:$PORT" --no-status --send list.frames
	done
	peers=("${inside[@]}" ledger-ctl --data "$NET/node1" peers --json)
	wait_until holds '(.links | length) == 8 and (.known | map(.address)) == ["192.0.2.2:1"]' "${peers[@]}"
	run -1 "${inside[@]}" ledger-probe "192.0.2.1:$PORT"
	holds '.links | length == 8' "${peers[@]}"
}
