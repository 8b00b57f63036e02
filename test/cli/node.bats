#!/usr/bin/env bats
# ledger-node and ledger-testnet: starting, refusing to, logging, and the peer table.

load ../support/helpers
load ../support/vectors
load ../support/mock

# refuses TEXT OPTION...: in one line, with status 2, and with no new file.
refuses() {
	local before
	before=$(find "$NET" | sort)

	run -2 ledger-node --config "$(node_config 1)" "${@:2}"
	[[ ${#lines[@]} == 1 && $output == *"$1"* ]]
	[[ $(find "$NET" | sort) == "$before" ]]
}

@test "a bad key, genesis, policy, snapshot or option is refused, and nothing is written" {
	make_network 1
	echo '{"time": 1' >broken.json
	echo 'secret words' >loose.key
	refuses loose.key --key loose.key
	[[ $output != *"secret words"* ]]
	refuses broken.json --genesis broken.json
	refuses broken.json --policy broken.json
	refuses snapshot --genesis "$DATA/ledger/chain-full/genesis.json"
	refuses snapshot --snapshot "$DATA/ledger/chain-full/snapshot.bin"
	refuses --peer --peer host:port
	refuses --restkey --restcert broken.json
	refuses --trusted --trusted 0:00
}

@test "each of the driver's numbers is a flag, and is refused unless above 0" {
	make_network 1
	for flag in {grace,tick,heartbeat,status,restart-window,request-timeout}-millis relay-fanout \
		max-queued-{inbound,per-peer,bytes,bytes-per-peer} {tx,height,serve}-rate max-orphans; do
		refuses "--$flag" "--$flag" 0
		ledger-node --config "$(node_config 1)" "--$flag" 7 --check-config
	done
}

@test "a config is taken as editors save it, and may not hold --sign-now or a misspelt name" {
	make_network 1
	cd "$NET/node1"
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' node.json; } >saved.json
	run -0 ledger-node --config saved.json --check-config
	[[ $output == "good: a founding validator on chain "* ]]
	jq '."sign-now" = true' node.json >eager.json
	run -2 ledger-node --config eager.json
	[[ $output == *"give --sign-now on the command line" ]]
	jq '.peers = []' node.json >slip.json
	run -2 ledger-node --config slip.json --check-config
	[[ $output == *"did you mean peer?" ]]
}

@test "a port in use or a locked directory is refused, and the running node is unharmed" {
	start_network 1
	refuses "$PORT" --data "$NET/other" -r $((PORT + 101))
	refuses --restport --data "$NET/other" -p $((PORT + 1))
	free_ports=(-p $((PORT + 1)) -r $((PORT + 101)))
	refuses "$NET/node1/node.lock" "${free_ports[@]}"
	refuses node.lock "${free_ports[@]}" --genesis "$DATA/ledger/chain-basic/genesis.json"
	refuses ledger.lock --repair
	run -2 ledger-node --no-ledger --data "$NET/node1" "${free_ports[@]}"
	[[ $output == *node.lock* ]]
	pay 1
}

@test "a node does not start on a ledger that another program is writing" {
	make_network 1
	mkfifo blocks
	exec 4<>blocks
	spawn import ledger-replay --genesis "$GENESIS" --into "$NET/node1" blocks
	wait_until compgen -G "$NET/node1/ledger/*/blocks.log"
	run -2 ledger-node --config "$(node_config 1)"
	[[ $output == *"ledger.lock: locked by another process"* ]]
}

@test "a directory made by ledger-replay --into is served, under upstream's spellings too" {
	claim_ports
	use_chain chain-full
	ledger-replay "${RULES[@]}" --into share/hedgehog "$CHAIN/blocks.frames"
	cp "$CHAIN/snapshot.bin" share/hedgehog/bootstrap.dat
	XDG_DATA_HOME=$PWD/share start_node 1 --ledger --preview --no-seeds \
		--ledger-genesis "$CHAIN/genesis.json"
	ledger-fetch "$(node_address 1)" | ledger-replay "${RULES[@]}" --into copy
	stop node1
	cmp share/hedgehog/ledger/*/blocks.log "$CHAIN/blocks.log"
	cmp copy/ledger/*/blocks.log "$CHAIN/blocks.log"
}

@test "on a wildcard socket a node leaves out each of its own addresses, and no other" {
	unshare --map-root-user --net ip address add 192.0.2.1 dev lo || skip "cannot make a network namespace"
	make_network 1
	spawn node1 unshare --map-root-user --net sh -c 'ip link set lo up && ip address add 192.0.2.1 dev lo &&
		exec "$@"' sh ledger-node --config "$(node_config 1)" -H 0.0.0.0 \
		--peer={192.0.2.1,192.0.2.2,127.0.0.1,localhost}:"$PORT" --peer 192.0.2.1:1
	wait_until_ready node1
	wait_until holds "[.known[].name] == [\"192.0.2.2:$PORT\", \"192.0.2.1:1\"]" \
		nsenter --target "$(pid_of node1)" --user --net --preserve-credentials \
		ledger-ctl --data "$NET/node1" peers --json
}

@test "two nodes link over IPv6, and a node without a ledger offers just two protocols" {
	grep -q '^0*1 ' /proc/net/if_inet6 || skip "this machine has no IPv6 loopback"
	make_network 1
	start_node 1 -H ::1
	spawn node2 ledger-node -H ::1 -p 0 -r 0 --data "$NET/node2" --genesis "$GENESIS" --peer "[::1]:$PORT"
	ctl 2 wait --height 1 --timeout "$PATIENCE"
	start_node 3 --no-ledger --data bare
	[ "$(probed 3 'protocols | join(" ")')" = "hedgehog/0.0.4 gridspork/0.0.4" ]
}

# offers NAMES: node 1 does, in that order, over QUIC and by its own word.
offers() {
	[ "$(probed 1 'protocols | join(" ")')" = "$1" ]
	[ "$(api 1 /version | jq -r '.protocols | join(" ")')" = "$1" ]
}

@test "without extensions a node offers upstream's three protocols, and without a ledger two" {
	make_network 1
	start_node 1 --no-extensions
	offers "hedgehog-ledger/0.0.1 hedgehog/0.0.4 gridspork/0.0.4"
	stop node1
	start_node 1 --no-ledger
	offers "hedgehog/0.0.4 gridspork/0.0.4"
}

@test "on loopback a peer's id has the port of its socket, or of its hello" {
	make_network 1
	start_node 1
	mock=(mock-peer --dial "$(node_address 1)" --protocol hedgehog-ledger/0.0.1)
	spawn greeter "${mock[@]}" --hello $((PORT + 1))
	wait_until holds ".links | map(.id) == [\"$(node_address 2)\"]" api 1 /ledger/peers
	spawn first "${mock[@]}"
	spawn second "${mock[@]}"
	wait_until holds '.links | map(.id) | unique | length == 3' api 1 /ledger/peers
}

@test "a bad frame closes its own stream, and nothing else" {
	start_network 2
	printf 'not a frame at all' >junk
	run -1 bash -c "ledger-talk --raw --quiet-millis 0 $(node_address 1) junk >heard"
	[[ $output == *magic* ]]
	pay 1
	in_no_log 'lost the link'
}

@test "the log can be JSON, escapes what it quotes, and folds repeats" {
	make_network 1
	mv "$NET/policy.json" $'odd\e[31m.json'
	start_node 1 --log-json --policy $'odd\e[31m.json'
	for fee in 1 2 3; do
		echo "{\"minimumFee\": \"0.$fee\"}" >$'odd\e[31m.json'
		signal node1 HUP
		wait_until holds ".minimumFee == \"0.${fee}0000000\"" api 1 /ledger
	done
	echo '{' >$'odd\e[31m.json'
	signal node1 HUP
	wait_for_log node1 '"level":"error","message":"keeping the old policy'
	holds '.minimumFee == "0.30000000"' api 1 /ledger
	stop node1
	holds 'map(select(.message | test("read the policy")) | .repeats) == [null, 2]' \
		jq -s . "$(log_of node1)"
	run -1 grep $'\e' "$(log_of node1)"
}

# shellcheck disable=SC2016 # the inner shell expands them
@test "the node outlives a log reader that has gone, and one that never reads" {
	make_network 1
	mkfifo log
	exec 4<>log
	head -c 65536 /dev/zero >&4
	spawn stuck sh -c 'exec ledger-node -v --config "$0" 2>log' "$(node_config 1)"
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	pay 1
	stop stuck
	exec 4>&-

	spawn orphaned sh -c 'exec ledger-node -v --config "$0" 2>log' "$(node_config 1)"
	head -c 1 log
	ctl 1 wait --voting --timeout "$PATIENCE"
	pay 1
	stop orphaned
}

@test "a node learns its peer's peers, unless told not to, and never dials itself" {
	start_network 2
	wait_until holds '.[0].connected' api 1 /node
	wait_for_log node1 'linked to'
	start_observer 3 --peer "$(node_address 1)" --peer "$(node_address 3)" --peer "localhost:$((PORT + 2))"
	wait_until holds 'map([.connected, .configured]) == [[true, true], [true, false]]' api 3 /node
	start_observer 4 --peer "$(node_address 1)" --no-discovery
	wait_until holds 'map(.connected) == [true, false]' api 4 /node
}

@test "a stranger's list fills the table only to its bound, is not dialled, and displaces no one" {
	start_network 1
	ctl 1 peer-add "$(node_address 2)"
	jq -nc '{type: "publish-peers", peers: [range(1024) | {address: "127.0.0.1", port: (. + 1)}]}' |
		ledger-encode >list.frames
	spawn stranger mock-peer --dial "$(node_address 1)" --send list.frames
	wait_until holds 'length == 1000' api 1 /node
	ctl 1 peer-add "$(node_address 3)"
	holds 'length == 1000 and (map(select(.configured)) | length == 2) and
		all(.configured or .failedDials == 0)' api 1 /node
}

@test "a capture holds both directions with their marks, and rotates by size" {
	make_network 1 --tx-rate 100000
	start_node 1 --capture traffic --capture-size 1 --capture-files 2
	wait_for_height 1 1
	jq -nc 'range(20000) | {type: "ping", token: "0000000000000007", answer: true}' | ledger-encode >pings
	spawn talker mock-peer --dial "$(node_address 1)" --send pings
	wait_until test -e traffic.1
	transfers 0 1 | send_to 1
	wait_for_height 1 2
	stop node1
	[[ $(stat -c %s traffic.1) -le 1000000 && ! -e traffic.2 ]]
	ledger-decode --type status,transaction traffic.1 traffic >seen
	grep -E ' to 127.0.0.1:[0-9]+ status' seen
	grep -E ' from 127.0.0.1:[0-9]+ transaction' seen
	ledger-decode --type link traffic.1 traffic | tee links | grep 'link event=opened detail=ledgerkit/1'
	grep 'link event=closed' links
}

@test "a capture that cannot be written loses frames, counted, and blocks go on" {
	make_network 1
	start_node 1 --capture /dev/full
	wait_for_height 1 1
	wait_for_log node1 'the capture loses frames'
	transfers 0 1 | send_to 1
	wait_for_height 1 2
	api 1 /metrics | grep '^ledger_capture_dropped_total [1-9]'
}

@test "a capture's reader that never reads does not hold up the node, nor its stop" {
	make_network 1
	mkfifo pipe
	exec 4<>pipe
	head -c 65536 /dev/zero >&4
	start_node 1 --capture pipe
	wait_for_height 1 1
	pay 1
	stop node1
	logged node1 'pipe is not being read'
}

@test "a capture that fills its disk ends with a whole frame" {
	make_network 1
	spawn node1 env --ignore-signal=XFSZ prlimit --fsize=500001 \
		ledger-node --config "$(node_config 1)" --capture traffic
	wait_for_height 1 1
	jq -nc 'range(10000) | {type: "ping", token: "0000000000000007", answer: true}' | ledger-encode >pings
	spawn talker mock-peer --dial "$(node_address 1)" --send pings
	wait_for_log node1 'the capture loses frames: traffic: cannot write'
	stop node1
	ledger-decode --frames traffic* >whole
	(($(wc -c <whole) > 499000))
}

@test "ledger-testnet ends when a node cannot start, and refuses more nodes than it can run" {
	make_network 2
	mkdir "$NET/node2/node.log"
	for _ in {1..10}; do run -2 timeout -s KILL "$PATIENCE" ledger-testnet --dir "$NET"; done
	[[ $output == *node2/node.log* ]]
	jq '.validators |= .[:101]' "$DATA/ledger/chain-crowded/genesis.json" >"$GENESIS"
	run -2 ledger-testnet --dir "$NET"
	[[ $output == *"101 validators, and at most 100"* ]]
}

@test "the commands that ledger-testnet prints can be pasted, whatever its directory is called" {
	command=$(ledger-testnet --init-only --validators 1 --dir "Bob's \$1 (net)")
	eval "$command --check-config"
}

@test "ledger-testnet runs until a signal, and starts the same network again" {
	claim_ports
	NET=$PWD/net
	spawn testnet ledger-testnet --validators 2 --base-port "$PORT"
	wait_for_log testnet '^ready'
	BOB=$(ledger-keygen --show net/bob.key)
	pay 2
	node=$(<net/node1/node.pid)
	run -2 ledger-testnet --base-port "$PORT" --dir other --validators 1
	[[ $output == *"node 1 has ended"*"$PORT"* ]]
	stop testnet
	run -1 kill -0 "$node"

	run -2 ledger-testnet --validators 3
	[[ $output == *"already holds a network"* ]]
	spawn testnet ledger-testnet
	wait_for_log testnet '^ready'
	wait_until holds '.balance == "1000001.00000000"' api 1 "/ledger/account/$BOB"
}

@test "the demo pays, inspects, dumps, syncs and verifies, and leaves nothing" {
	claim_ports
	mkdir tmp
	DEMO_PORT=$PORT TMPDIR=$PWD/tmp run -0 "$TOP/share/demo.sh"
	[[ $output == *"ledgerkit/1"*"precommit height 2"*"transfer 1.50000000"*"verified"*"minimum fee 0.01"* ]]
	rmdir tmp
	run -1 ports_in_use "$PORT"
}

has_large_checkpoint() {
	python3 -c 'import sqlite3, sys
rows = sqlite3.connect(sys.argv[1], uri=True).execute("SELECT length(bytes) FROM checkpoint")
sys.exit(sum(row[0] for row in rows) <= 1 << 20)' "file:$(ledger_file 1 index.db)?mode=ro"
}

@test "a running node stores a checkpoint that is too large to copy without preparation" {
	make_network 1
	seq 10000 | awk '{ printf "%064d\n", $1 }' | jq -Rn '{maximumSupply: "10000",
		grants: [inputs | {recipient: ., number: 0, amount: "1"}]}' >policy.json
	start_node 1 --policy policy.json
	wait_for_height 1 10
	stop node1
	rm "$(ledger_file 1 index.db)"*
	start_node 1
	wait_until has_large_checkpoint
	crash node1
	start_node 1
	wait_for_height 1 10
	in_no_log 'replaying the whole log'
}
