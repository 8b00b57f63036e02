#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames

round_trips() {
	ledger-decode --json "$1" | ledger-encode 2>said | cmp - "$1"
	[ ! -s said ]
}

@test "every vector file encodes back exactly" {
	for file in "$DATA"/ledger/*/*.frames; do round_trips "$file"; done
	jq -r '.. | .frame? // empty' "$DATA/ledger/objects.json" | unhex >objects
	round_trips objects
}

@test "frames of every other kind decode to the lines that they were made from" {
	ledger-encode "$DATA/odd-frames.jsonl" >odd
	ledger-decode --json odd | jq -cS 'del(.mark, (.. | objects | select(.version == 1 or .kind == "transfer").id))' |
		diff - <(jq -cS . "$DATA/odd-frames.jsonl")
	round_trips odd
}

@test "random frames encode back exactly, and show in every form" {
	ledger-encode "$DATA/odd-frames.jsonl" >odd
	random-frames --seed 1 --count 5000 odd >random
	random-frames --seed 2 --count 2000 "$FULL/traffic.frames" >>random
	round_trips random
	ledger-decode --stats --json random | all_hold '.[0].types | length > 50'
	ledger-decode -x random | cut -c 11-42 | tr -d ' ' | unhex | cmp - random
	for form in -- -v --timeline --blocks --transactions; do ledger-decode $form random >/dev/null; done
}

@test "a body too large to hold passes in pieces" {
	{ unhex <<<babe0bb800300001; head -c $((0x300001)) /dev/urandom; unhex <<<babe270f00000000; } >large
	round_trips large
	ledger-decode --frames large | cmp - large
	run -0 ledger-decode large
	[[ ${#lines[@]} == 2 && ${lines[0]} == "store-fragment "*" bytes=3145729" ]]
}

@test "an edited line encodes: sizes are computed, and derived members ignored" {
	ledger-decode --frames --heights 2:3 "$BASIC/blocks.frames" |
		edit '.blocks |= [.[1] | .hash = "x" | .transactions = [] | .lastCommit.entries |= .[:1] | .view = 9]' |
		ledger-decode --json --blocks |
		all_hold 'map([.height, .view, .transactions, (.lastCommit.entries | length)]) == [[3, 9, [], 1]]'
}

@test "lines as people save them give the same frames" {
	printf '{"type":"hello","port":1}\n{"type":"features","features":"00000000000000ab"}\n' | ledger-encode >clean
	printf '\357\273\277{"type":"hello","port":"1"} \r\n\r\n \t\r { "features":" 00000000000000AB", "type":"Features "}' |
		ledger-encode | cmp - clean
	run -1 ledger-encode <(printf '\377\376{\0')
	[[ $output == *"line 1: the text is UTF-16"* ]]
}

@test "a wrong line is named with its member, after the frames before it" {
	ledger-decode --json --heights 2 "$BASIC/blocks.frames" >good
	jq -c '., (.blocks[0].transactions[0].amount = "1.5 coins")' good >bad
	run -1 --separate-stderr bash -c 'ledger-encode bad >out'
	[[ $stderr == *'bad: line 2: member "blocks"[0]: member "transactions"[0]: member "amount": '* ]]
	ledger-encode good | cmp - out
	while IFS='|' read -r line message; do
		run -1 ledger-encode <<<"$line"
		[[ $output == *"line 1: "*"$message"* ]]
	done <<-'END'
		{"type":"hello"}|member "port" is missing
		{"type":"hello","port":65536}|member "port": must be a whole number from 0 to 65535
		{"type":"hello","body":7}|member "body": must be a string of hex digits
		{"type":"hello","body":"0g"}|member "body": must be hex digits, two for each byte
		{"type":"mark","timeMicros":1,"direction":"up"}|member "direction": must be one of received, sent
		{"type":"helo"}|no frame is called "helo"
		{"type":"hello","body":"00"}|frame-size
		{"type":"hello","port":1,"port":2}|duplicate
		{|one JSON object
		[1]|must be an object
	END
	run -0 --separate-stderr bash -c 'ledger-encode >out' <<<'{"type":"hello","port":1,"prot":2}'
	[[ $stderr == *'line 1: member "prot" is unknown'* ]]
}

@test "a line past the limits is refused, though it never ends" {
	run -1 bash -c '{ echo; echo -n [; yes 0, | tr -d "\n"; } | ledger-encode'
	[[ $output == *"line 2: it has more than 1000000 values"* ]]
	run -1 bash -c 'ledger-arbiter --tagged --lines 1 </dev/zero'
	[[ $output == *"line 1: it is longer than 1024 bytes" ]]
}

@test "one live frame crosses a pipe of three at once" {
	mkfifo in
	spawn pipe bash -c 'ledger-decode --json in | ledger-encode | ledger-arbiter | ledger-decode'
	exec {writer}>in
	blocks 'select(.height == 1)' >&"$writer"
	wait_for_log pipe 'heights 1:1'
	exec {writer}>&-
	wait_for_exit pipe
}

@test "a reader that pauses leaves the writer's memory flat" {
	mkfifo in out
	exec {reader}<>out
	spawn source bash -c 'while cat "$FULL/traffic.frames"; do :; done >in'
	spawn decode bash -c 'exec ledger-decode --json in >out'
	head -c 3000000 <&"$reader" >/dev/null
	wait_until is_blocked decode
	before=$(peak_kib decode)
	wait_until is_blocked decode
	(($(peak_kib decode) == before))
	(($(written_by decode) < 4000000))
}

@test "a signal leaves no half frame in a file" {
	mkfifo in
	spawn source bash -c 'while cat "$DATA/ledger/chain-crowded/blocks.frames"; do :; done >in'
	spawn copy bash -c 'exec ledger-decode --frames in >out'
	wait_until test -s out
	signal copy TERM
	wait_for_exit copy || true
	ledger-decode --stats out
}

@test "objects within objects count as values" {
	deep=$(printf '{"a":%.0s' {1..999})0$(printf '}%.0s' {1..999})
	nested() { echo "{\"type\":\"join-chain\",\"in\":[$(yes "$deep" | head -n "$1" | paste -sd,)]}"; }
	ledger-encode <(nested 2) >out
	run -1 ledger-encode <(nested 1000)
	[[ $output == *"line 1: it has more than 1000000 values"* ]]
}
