#!/usr/bin/env bats
# Every timeout holds against a silent, trickling or useless server, and an error names what really failed.
# shellcheck disable=SC2153,SC2154 # the helpers and bad_server.py name the ports

load ../support/helpers
load ../support/frames
load ../support/mock

ANY=$(printf '%064d' 1)
PULL=(ledger-feed pull --cap "$ANY" --author "$ANY" --feed)

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	make_network 1
	start_node 1
	spawn server python3 -B "$TOP/test/support/bad_server.py" "$NET"/node1/rest.{crt,key}
	wait_until_ready server
	# shellcheck disable=SC2046 # each line is one assignment
	export $(grep '=' "$(log_of server)")
	transfers 0 1 >pay.frames
}

# says WORDS COMMAND...: it fails with these words, well before the 15 s of a request without a
# timeout. It runs in the background, until all_said.
says() {
	(
		said=$(timeout 12 "${@:2}" 2>&1 >/dev/null </dev/null) && status=0 || status=$?
		[[ ($status == 1 || $status == 2) && $said == *"$1"* && $said != *secret* ]] ||
			{ echo "${*:2}: status $status, and not \"$1\": $said" && false; }
	) 3>&- &
	sayers+=($!)
}

all_said() {
	local pid failures=0

	for pid in "${sayers[@]}"; do wait "$pid" || ((++failures)); done
	((failures == 0))
}

@test "each timeout holds against a stalled handshake, and a server that is silent, trickles or stays busy" {
	ctl=(ledger-ctl -R 127.0.0.1 --resttoken any -r)
	for way in "$handshake handshake does not finish" "$silent does not answer in time" \
		"$trickle comes too slowly" "$interim its answer has stopped"; do
		port=${way%% *} words=${way#* }
		says "$words" "${ctl[@]}" "$port" wait --height 1 --timeout 2
		says "$words" "${ctl[@]}" "$port" submit --timeout 2 "$BATS_FILE_TMPDIR/pay.frames"
		says "$words" ledger-fetch --resttoken any --timeout-millis 2000 "https://127.0.0.1:$port"
	done
	says 'in time' "${ctl[@]}" "$silent" nonce "$BOB" --timeout 2
	says 'slowly' "${ctl[@]}" "$trickle" transfer --key "$NET/alice.key" --to "$BOB" --amount 1 --timeout 2
	says 'too many requests' "${ctl[@]}" "$busy" submit --timeout 2 "$BATS_FILE_TMPDIR/pay.frames"
	says 'gave up after 2 s' "${ctl[@]}" "$useless" wait --height 1 --timeout 2
	says 'may be behind' "${ctl[@]}" "$useless" nonce "$BOB" --timeout 2
	says 'for another transaction' "${ctl[@]}" "$useless" submit --timeout 2 "$BATS_FILE_TMPDIR/pay.frames"
	says 'no status frame' ledger-fetch --resttoken any --timeout-millis 2000 "https://127.0.0.1:$useless"

	for way in silent drip; do
		start_mock $way --$way
		peer=$(address_of $way)
		says "$peer" ledger-fetch --timeout-millis 1500 "$peer"
		says "$peer" ledger-fetch --timeout-millis 1500 --traffic "$peer"
		says "$peer" ledger-probe --timeout-millis 1500 "$peer"
		says "$peer" ledger-replay --timeout-millis 1500 --peer "$peer" "$BATS_FILE_TMPDIR/pay.frames"
		says "$peer" "${PULL[@]}" $way --timeout-millis 1500 "$peer"
		says "$peer" ledger-talk --timeout-millis 1500 "$peer"
	done
	all_said
}

# stall WAY NAME OPTION...: a mock that opens the link well, and then is mute, trickles, or chatters
# with the valid frames of the file "useless".
stall() {
	local chatter=(--send useless --flood sent --rate 10)

	case $1 in
	mute) start_mock "$2" --chain "$BASIC/blocks.frames" "${@:3}" ;;
	trickling) stall mute "${@:2}" "${chatter[@]}" --trickle ;;
	chattering) stall mute "${@:2}" "${chatter[@]}" ;;
	esac
}

@test "each timeout holds against a peer that greets, and then is mute, trickles or sends useless frames" {
	ledger-encode >useless <<-END
		{"type":"ping","token":"00000000000000aa","answer":false}
		{"type":"blob-data","requestId":"0000000000000007","offset":0,"data":"00ff"}
		{"type":"block-batch","requestId":"00000000000000ff","blocks":[]}
		{"type":"unknown","number":61049,"body":"$(printf '%04000d' 0)"}
	END
	ledger-decode --frames --count 1 --type transaction "$BASIC/traffic.frames" >pay
	for way in mute trickling chattering; do
		stall $way $way --answer none --grant 0 --features 8
		peer=$(address_of $way)
		says 'has not answered for 4.8 s' "${PULL[@]}" $way --timeout-millis 600 "$peer"
		says 'has taken nothing for 4.8 s' ledger-replay --timeout-millis 600 --peer "$peer" pay
		says 'no token for the next frame in 4.8 s' ledger-talk --timeout-millis 600 "$peer" pay
		says 'has not answered a request for blocks in 2 s' ledger-fetch --timeout-millis 2000 "$peer"
	done
	stall chattering deaf --read-limit 0
	says 'has read nothing more in 4.8 s' ledger-talk --timeout-millis 600 --raw "$(address_of deaf)" /dev/zero
	says 'has taken nothing for 4.8 s' ledger-replay --timeout-millis 600 --peer "$(address_of deaf)" pay

	for way in mute trickling chattering; do
		stall $way $way-unready --no-status
		unready+=("$(address_of $way-unready)")
		says 'sent no status in 2 s' ledger-fetch --timeout-millis 2000 "${unready[-1]}"
	done
	timeout 12 ledger-probe --json --timeout-millis 2000 "${unready[@]}" |
		all_hold 'map(.state) == ["no-status", "no-status", "no-status"]'

	for way in mute trickling chattering; do
		stall $way $way-source --answer none --grant 1000
		sources+=(--peer "$(address_of $way-source)")
	done
	claim_ports
	start_node 2 --genesis "$BASIC/genesis.json" --data observer --request-timeout-millis 200 "${sources[@]}"
	for way in mute trickling chattering; do
		wait_for_log node2 "peer $(address_of $way-source) did not answer a request for blocks"
	done
	all_said
}

@test "an error names a proxy that answers in the node's place, or that the environment chose" {
	ctl=(ledger-ctl -R 127.0.0.1 --resttoken any -r)
	for port in "$bad_gateway" "$unavailable" "$gateway_timeout"; do
		says "a proxy answers in the node's place" "${ctl[@]}" "$port" why
	done
	says "gave up after 2 s" "${ctl[@]}" "$unavailable" wait --height 1 --timeout 2
	says "gave up after 2 s" "${ctl[@]}" "$bad_gateway" wait --height 1 --timeout 2
	says 'a web page, and not a node (status 200)' "${ctl[@]}" "$page" stop
	says 'a web page, and not a node (status 401)' "${ctl[@]}" "$sign_in" info
	says 'the node or a proxy says: no\x1b ledger' "${ctl[@]}" "$plain" info
	says 'a web page' ledger-fetch --resttoken any "https://127.0.0.1:$page"
	says "is this the port of a node's API?" "${ctl[@]}" "$proxy" info

	# Only the proxy would look up the node's name.
	clean=(env -u{no,https,all}_proxy -u{NO,HTTPS,ALL}_PROXY)
	far=(ledger-ctl -R node.invalid --resttoken any info)
	says "\$https_proxy: the proxy refuses to connect, with status 407" \
		"${clean[@]}" https_proxy="http://me:secret@127.0.0.1:$proxy" "${far[@]}"
	says "\$ALL_PROXY: the proxy cannot be used" \
		"${clean[@]}" ALL_PROXY="http://127.0.0.1:$((PORT + 101))" "${far[@]}"
	says "\$HTTPS_PROXY: the proxy cannot be used" \
		"${clean[@]}" HTTPS_PROXY="http://me:secret@127.0.0.1:port" "${far[@]}"
	says 'nothing answers there' \
		"${clean[@]}" https_proxy="http://127.0.0.1:$proxy" "${ctl[@]}" $((PORT + 101)) info
	all_said
}

@test "an error names a disk that is full or may not be read, whatever the length of the path" {
	# shellcheck disable=SC2016 # for the inner shell
	full=(sh -c '"$@" >/dev/full' -)
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	says $'No space left on device; make room and try again\nledger-ctl: the node has taken' \
		"${full[@]}" ledger-ctl --data "$NET/node1" transfer --key "$NET/bob.key" --to "$ALICE" --amount 1
	says 'No space left' "${full[@]}" ledger-fetch "$(node_address 1)"
	says 'nowhere does not exist' ledger-ctl --data nowhere info
	says '/key: no such file' ledger-keygen --show "$(printf 'directory/%.0s' {1..100})key"

	((EUID != 0)) || user=(setpriv '--bounding-set=-dac_override,-dac_read_search' --inh-caps=-all)
	install -D -m 0 "$NET/node1/rest.token" data/rest.token
	mkdir -m 0 data/ledger
	says 'data/rest.token: cannot open: Permission denied' "${user[@]}" ledger-ctl --data data wait --height 1
	says 'Permission denied' "${user[@]}" ledger-fetch ./data
	all_said
	rmdir data/ledger
}

@test "a tool that dials says so if descriptors are short" {
	! is_sanitized || skip "a sanitizer needs descriptors of its own"
	for tool in ledger-probe ledger-fetch ledger-talk "ledger-replay --peer" "${PULL[*]} feed"; do
		# shellcheck disable=SC2086 # its words
		run ! "${WITH_DESCRIPTORS[@]}" 10 $tool "$(node_address 1)" </dev/null
		[[ $output == *"cannot get descriptors for an event loop: Too many open files"* ]]
	done
}
