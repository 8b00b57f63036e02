#!/usr/bin/env bats
# ledger-talk, and the tools that follow a live node.
# shellcheck disable=SC2016 # the variables of jq and of inner shells

load ../support/helpers
load ../support/frames
load ../support/mock

PING='{"type":"ping","token":"00000000000000aa","answer":false}'

setup_file() {
	NODE_FLAGS='--log-level debug' start_network 1
}

shows() {
	ledger-decode --json "$1" | all_hold "${@:2}"
}

# talk FILE ARGUMENT...: stays on the line, and writes FILE.
talk() {
	spawn "$1" bash -c 'exec ledger-talk --quiet-millis 0 "$@" >"$0"' "$@"
}

@test "a node answers a ping and a request, and the talk ends when it falls quiet" {
	ledger-encode >asked <<<"$PING"$'\n''{"type":"block-request","requestId":"0000000000000005","from":1,"max":1}'
	ledger-talk "$(node_address 1)" <asked >heard
	shows heard 'any(.type == "ping" and .answer and .token == "00000000000000aa") and
		any(.type == "block-batch" and .blocks[0].height == 1) and all(.type != "mark")'
}

@test "it says when and why the peer hung up, and sends what is no frame only under --raw" {
	echo 'not a frame at all' >junk
	run -1 bash -c 'ledger-talk --raw --quiet-millis 0 "$1" junk >/dev/null' - "$(node_address 1)"
	[[ $output == *" hung up after "*" s and 19 bytes of the input: "*magic* ]]
	run -1 bash -c 'ledger-talk --quiet-millis 1 "$1" junk >/dev/null' - "$(node_address 1)"
	[[ $output == *"junk: byte 0: frame-magic"*"--raw sends any bytes" ]]
	{ unhex <<<babe0fa000000005; printf 'bad!!'; } >forged
	run -1 bash -c 'ledger-talk --marks --quiet-millis 0 "$1" forged >capture' - "$(node_address 1)"
	[[ $output == *"1 frame of the input: it closed the connection: "* ]]
	run -1 --separate-stderr ledger-decode --resync --json --type link capture
	all_hold 'map(.event) == ["opened", "closed"]' <<<"$output"
}

@test "a node at debug level says why it ignored each frame" {
	transfers 0 1 >stale
	send_to 1 <stale
	wait_until has_committed 1 transfer 1
	{
		cat stale
		ledger-decode --frames --count 1 --type prevote "$BASIC/traffic.frames"
		ledger-decode --frames --count 1 --type heartbeat "$BASIC/traffic.frames"
		ledger-encode <<<'{"type":"block-batch","requestId":"0000000000000005","blocks":[]}
			{"type":"unknown","number":61049,"body":"00"}'
	} >unwanted
	talk heard "$(node_address 1)" unwanted
	id=$(ledger-decode stale | cut -d ' ' -f 2)
	for line in "transfer $id from .*: transfer-nonce" 'prevote height 1 view 0 by .*: that height is decided' \
		'heartbeat by .*: it is not newer' 'block-batch .*: it answers no open request' 'unknown frame .type 61049'; do
		wait_for_log node1 "ignored $line"
	done
}

@test "it keeps to grants unless told not to, and sends frames unchanged" {
	ledger-decode --frames --count 9 --type transaction "$BASIC/traffic.frames" >nine
	start_mock stingy --chain "$BASIC/blocks.frames" --grant 5 --record got
	talk kept --marks "$(address_of stingy)" nine
	wait_until tally stingy '.transaction == 5'
	crash kept
	talk ignored --no-grants "$(address_of stingy)" nine
	wait_until tally stingy '.transaction == 14'
	ledger-decode --frames --type transaction got | tail -c "$(wc -c <nine)" | cmp - nine
}

@test "two talks meet, one listening: names, opening and pings are as the flags say" {
	ledger-encode >ping <<<"$PING"
	# A frame that goes in pieces, and after it a header that no reader takes.
	{ unhex <<<babe07e400280000; head -c $((0x280000)) /dev/zero; } >large
	talk heard --listen --alpn test/1 --no-pings "$(node_address 9)" large
	wait_for_log heard listening
	{ cat ping; echo garbage; } >script
	talk back --alpn other/1 --alpn test/1 --no-open --raw "$(node_address 9)" script
	wait_until cmp heard script
	wait_until cmp back large
	logged heard 'has dialled, under test/1'
	run -1 bash -c 'ledger-talk --alpn other/1 "$1" ping >/dev/null' - "$(node_address 1)"
	[[ $output == *protocol* ]]
}

@test "with --listen it plays the peer of a node, and answers its pings" {
	ledger-encode >claim <<<'{"type":"status","height":9,"chainId":"'"$(probed 1 chainId)"'","tipHash":"'"$(probed 1 tipHash)"'"}'
	talk heard --listen --marks "$(node_address 8)" claim
	wait_for_log heard listening
	ctl 1 peer-add "$(node_address 8)"
	wait_until shows heard 'any(.type == "block-request" and .mark.direction == "received") and
		any(.type == "hello") and any(.type == "ping" and .answer and .mark.direction == "sent")'
	ctl 1 peer-remove "$(node_address 8)"
}

@test "a pipe that follows an idle chain ends when its reader does" {
	run timeout "$PATIENCE" bash -c 'ledger-fetch -f "$1" | ledger-decode | head -n 1; echo "${PIPESTATUS[0]}"' - "$(node_address 1)"
	[[ $status == 0 && ${lines[1]} == 141 ]]
}

@test "--retry outlasts a restart of the only source, and a capture notes its links" {
	make_network 1
	start_node 1
	wait_for_height 1 1
	pay 1
	spawn follower ledger-fetch --follow --retry --from-tip -o chain "$(node_address 1)"
	spawn recorder ledger-fetch --traffic --retry -o capture "$(node_address 1)"
	spawn plain ledger-fetch --traffic -o plain "$(node_address 1)"
	wait_until shows chain 'length > 0'
	for file in capture plain; do wait_until shows $file 'any(.type == "status")'; done
	stop node1
	wait_for_exit plain || ended=$?
	[ "$ended" -eq 1 ]
	start_node 1
	pay 1
	wait_until shows chain '[.[].blocks[].transactions[] | select(.nonce == 1)] != []'
	shows chain '[.[].blocks[].height] | .[0] >= 2 and . == [range(.[0]; .[-1] + 1)]'
	wait_until shows capture 'map(.event // empty)[:3] == ["opened", "closed", "opened"]'
}

@test "a capture dials a peer again that fell silent, even its only one" {
	start_mock peer --chain "$BASIC/blocks.frames"
	spawn recorder ledger-fetch --traffic --timeout-millis 1500 -o capture "$(address_of peer)"
	wait_until shows capture 'any(.type == "status" and .mark.direction == "sent")'
	signal peer STOP
	wait_for_log recorder 'dials it again'
	signal peer CONT
	wait_until shows capture 'map(.event // empty)[:3] == ["opened", "closed", "opened"]'
}

@test "a peer that is named with its key is refused, since no key would be checked" {
	key=$(ledger-keygen any.key)
	run -2 ledger-talk "$key@$(node_address 1)" </dev/null
	[[ $output == *"checks no node key"* ]]
}
