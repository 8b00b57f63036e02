#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames

OBJECTS=$DATA/ledger/objects.json

@test "every object of the vectors shows the fields that they list" {
	jq -c '(.transactions, .heartbeats, .statuses, .requests, .ballots, .proposals, .decisions,
		.batches)[]' "$OBJECTS" >wanted
	jq -r .frame wanted | unhex | ledger-decode --json >shown
	jq -en --slurpfile wanted wanted --slurpfile shown shown '
		def units: sub("\\."; "") | sub("^0+(?=.)"; "");
		def same($name; $a; $b):
			if $name == "amount" or $name == "fee" then $a == ($b | units)
			elif $name == "type" then ["prevote", "precommit"][$a] == $b
			elif $name == "recipient" then $a == $b or $a == "01" + $b or ($a | test("^02"))
			elif $name == "requestId" then ($b | test("^[0-9a-f]{16}$"))
			elif $name == "proof" then ($a | length) == ($b | length)
			elif $name == "block" then $a | contains($b.stateRoot + $b.transactionRoot)
			elif $name == "action" then $a == $b or [null, "add", "remove"][$a] == $b
			elif ($b | type) == "number" then ($a | tonumber) == $b
			else $a == $b end;
		[range($wanted | length) as $i | $wanted[$i] | to_entries[] | select($shown[$i][.key] != null) |
			same(.key; .value; $shown[$i][.key]) or error("object \($i): \(.key)")] | length == 126'
}

@test "the transport vectors decode or are refused as they say" {
	jq -r '.frames[] | "\(.expect) \(.hex) \(.fields // {} | tojson)"' "$DATA/transport/frames.json" >cases
	while read -r expect hex fields; do
		unhex <<<"$hex" >frame
		if [[ $expect == bad-* ]]; then
			run -1 ledger-decode frame
			[[ $output == *"frame: byte 0: "* ]]
			[[ $expect == bad-body || $output == *"frame-${expect#bad-}"* ]]
		else
			ledger-decode --json frame | tee line | all_hold --argjson wanted "$fields" '.[0] as $shown |
				$wanted | del(.type, .token, .requestId, .blocks) | to_entries |
				all(.value == $shown[.key])'
			ledger-encode line | cmp - frame
		fi
	done <cases
}

@test "every malformed object of the vectors is refused by its rule" {
	jq -r '.malformed[] | (.bytes | length / 2) as $size |
		{transaction: "0fa0 - 4", message: "0faa - 4", batch: "0fd2 0000000000000001 12"}[.as] as $wrap |
		if .as == "frame" then "\(.rule) \(.bytes)" else select($wrap) |
		"\(.rule) \(.bytes) \($size) \($wrap)" end' "$OBJECTS" >cases
	[ "$(wc -l <cases)" -gt 70 ]
	while read -r rule hex size type id more; do
		[[ $hex != 0 ]] || continue
		if [[ -n $type ]]; then
			printf -v hex 'babe%s%08x%s%08x%s' "$type" $((size + more)) "${id#-}" "$size" "$hex"
		fi
		unhex <<<"$hex" >frame
		if said=$(ledger-decode frame 2>&1); then false; fi
		[[ $said == *": $rule: "* || ($rule == truncated && $said == *"ends inside"*) ||
			($size -gt 163 && $type == 0fa0) ]]
	done <cases
}

@test "one readable line for each frame, and every field under -v and -x" {
	run -0 ledger-decode "$FULL/traffic.frames"
	[ "${#lines[@]}" -eq 1185 ]
	[ "${lines[5]}" = "prevote height 1 view 0 for 492e15fd by 15e786cd" ]
	ledger-decode -v --type status --heights 64 "$FULL/traffic.frames" | grep -x '  height: 64'
	ledger-encode "$DATA/odd-frames.jsonl" | cat - "$FULL/blocks.frames" >all
	ledger-decode -x all | cut -c 11-42 | tr -d ' ' | unhex | cmp - all
}

@test "blocks and transactions come one to a line, from frames and from a block log" {
	ledger-decode --json --blocks "$BASIC/blocks.frames" | tee lines | all_hold '[.[].height] == [range(1; 61)]'
	ledger-decode --json --blocks "$BASIC/blocks.log" | cmp - lines
	ledger-decode --json --transactions "$BASIC/blocks.log" | jq -r .id |
		cmp - <(jq -r '.transactions[].id' lines)
	all_hold '[.[1:][].previousHash] == [.[:-1][].hash] and all(.endorsements == (.certifiedBy | length))' <lines
}

@test "filters choose by type, height and account, and cut a batch down" {
	ledger-decode --json --type Prevote,status --heights 3:4 "$FULL/traffic.frames" |
		all_hold '(map(.type) | unique) == ["prevote", "status"] and (map(.height) | unique) == [3, 4]'
	ledger-decode --frames --heights 15:18 "$BASIC/blocks.frames" | ledger-decode --json |
		all_hold 'map([.blocks[].height]) == [[15, 16], [17, 18]]'
	ledger-decode --json --transactions "$FULL/blocks.frames" >all
	account=$(jq -rs 'map(.sender // empty)[0]' all)
	ledger-decode --json --transactions --account "${account^^}" "$FULL/blocks.frames" | jq -c . |
		cmp - <(jq -c --arg a "$account" 'select(any(.sender, .recipient, .voter, .candidate; . == $a))' all)
	ledger-decode --json --transactions --type claim "$FULL/blocks.frames" | all_hold 'map(.kind) | unique == ["claim"]'
	run -2 ledger-decode --type prevot "$FULL/blocks.frames"
}

@test "filters choose by peer and time, and a mark stays with its frame" {
	marked 1000000 <"$BASIC/blocks.log" >capture
	ledger-decode --frames --peer 192.0.2.2 --since 1790000002000 --until 2026-09-21T14:13:25Z capture |
		ledger-decode --json | all_hold 'map(.peer // .blocks[0].height) == ["192.0.2.2:52883", 4, "192.0.2.2:52883", 6]'
	run -0 ledger-decode --heights 2 capture
	[[ $output == "2026-09-21T14:13:21.000000Z from 192.0.2.2:52883 block-batch "* ]]
	ledger-decode --stats --json capture | all_hold '.[0] | .frames == 60 and
		.types == [{type: "block-batch", frames: 60, bytes: .bytes}] and [.peers[].frames] == [30, 30]'
}

@test "--stats has a row for each of 4096 peers, and one for all the others" {
	peers() {
		seq -f '{"type":"mark","timeMicros":0,"direction":"sent","dropped":0,"peer":"%.0f"}' "$1" |
			sed 'a {"type":"hello","port":1}' | ledger-encode | ledger-decode --stats --json
	}
	peers 4096 | all_hold '.[0].peers | length == 4096 and all(.peer != "others")'
	peers 4098 | all_hold '.[0].peers | length == 4097 and .[0] == {peer: "others", frames: 2, bytes: 48}'
}

@test "with a genesis, bad signatures and equivocation are flagged" {
	run -0 --separate-stderr ledger-decode --genesis "$BASIC/genesis.json" --heights :5 "$BASIC/traffic.frames"
	[[ $stderr == *"bad: 0; equivocations: 0"* ]]
	ledger-decode --frames --type prevote --heights 2 "$BASIC/traffic.frames" | edit '.view = 1' >forged
	run -1 ledger-decode --genesis "$BASIC/genesis.json" forged
	[[ ${lines[0]} == *"[bad-signature]" ]]

	ledger-decode --frames --type prevote --heights 2 "$BASIC/traffic.frames" >honest
	sign-nil "$BASIC" <honest >twice
	run -1 --separate-stderr ledger-decode --json --genesis "$BASIC/genesis.json" honest twice
	all_hold 'map(.faults) | unique == [null, ["equivocation"]]' <<<"$output"
	[[ $stderr == *"signed two prevotes at height 2, view 0"* ]]
}

@test "the timeline shows who proposed, came late and never came" {
	run -0 ledger-decode --timeline --heights 3:4 --genesis "$FULL/genesis.json" \
		--snapshot "$FULL/snapshot.bin" <(ledger-decode --frames --heights :5 "$FULL/traffic.frames")
	[ "${lines[0]}" = "height 3: block f7a2da58 decided in view 0; the quorum is 3" ]
	[[ $output == *"15e786cd   P V C"*"came late: ead6c3eb"*"height 4"*"never came: a6c4975f"* ]]
}

@test "the timeline does not draw a height again for a straggler, even the highest" {
	ledger-decode --json --type prevote --heights 1 "$BASIC/traffic.frames" | sed -n 1p >ballot
	for last in 7 6 5 4 3 7; do
		sed "s/\"height\":1,/\"height\":922337203685477580$last,/" ballot
	done | ledger-encode | ledger-decode --timeline >drawn
	[ "$(grep -c '^height' drawn)" -eq 5 ]
}

@test "the timeline draws the first 12 views of a height, and says how far they went" {
	ledger-decode --json --type prevote --heights 1 "$BASIC/traffic.frames" | sed -n 1p |
		jq -c '.view = range(13)' | ledger-encode >ballots
	run -0 ledger-decode --timeline ballots
	[[ ${lines[0]} == *"up to view 12;"* && ${lines[1]} == *"view 11" ]]
}

@test "every prefix of a capture keeps its whole frames, and exits 3 unless it ends between two" {
	head -n 4 "$DATA/odd-frames.jsonl" | ledger-encode >capture
	ends=" 0 36 60 92 116 " whole=-1
	[ "$(wc -c <capture)" -eq 116 ]
	for ((len = 0; len <= 116; len++)); do
		expected=3 status=0
		[[ $ends != *" $len "* ]] || expected=0 whole=$((whole + 1))
		head -c $len capture | ledger-decode --json >out 2>said || status=$?
		mapfile -t shown <out
		[[ $status == "$expected" && ${#shown[@]} == "$whole" ]]
	done
	run -3 ledger-decode <(head -c 100 capture)
	[[ $output == *"byte 92: input ends inside a frame" ]]
}

@test "damage stops it with 1, and --resync goes on and says what it skipped" {
	ledger-decode --frames --type status "$BASIC/traffic.frames" >good
	{ head -c 144 good; echo garbage; tail -c +145 good; } >damaged
	run -1 --separate-stderr ledger-decode damaged
	[[ ${#lines[@]} == 1 && $stderr == *"damaged: byte 144: frame-magic"* ]]
	run -1 --separate-stderr bash -c 'ledger-decode --resync --frames damaged >mended'
	[[ $stderr == *"skipped 8 bytes, up to byte 152" ]]
	cmp good mended
	run -3 ledger-decode --resync <(head -c -1 good)
}

@test "damage in a block log stops it at that record, and --resync loses only that block" {
	second=$(($(head -c 4 "$BASIC/blocks.log" | od -An --endian=big -tu4) + 12))
	blocks 'select(.height != 2)' >others
	for fault in "3:its length fails its check" "100:its block fails its checksum"; do
		cat "$BASIC/blocks.log" >damaged
		printf X | dd of=damaged bs=1 seek=$((second + ${fault%:*})) conv=notrunc
		run -1 --separate-stderr ledger-decode damaged
		[[ ${#lines[@]} == 1 && $stderr == *"damaged: byte $second: "*"${fault#*:}"* ]]
		run -1 bash -c 'ledger-decode --resync --frames damaged >mended'
		cmp others mended
	done
}

@test "a peer's text reaches no terminal unescaped" {
	ledger-encode "$DATA/odd-frames.jsonl" >odd
	for form in -- -v -x --json --stats; do
		ledger-decode $form odd >shown
		grep -q evil shown
		run -1 grep -aP '\x1b|\x07|\xe2\x80\xae' shown
	done
}

@test "a closed pipe is silent, and a full disk is an error" {
	ledger-decode --json "$FULL/traffic.frames" 2>said | head -c 1 >/dev/null
	[ ! -s said ]
	run -1 bash -c 'ledger-decode "$FULL/traffic.frames" >/dev/full'
	[[ $output == *"standard output"* ]]
}

@test "a signal makes --stats print what it has" {
	mkfifo in
	spawn stats ledger-decode --stats in
	exec {writer}>in
	cat "$FULL/traffic.frames" >&"$writer"
	stop stats
	logged stats '^ *[1-9][0-9]* *[0-9]*  in all$'
}
