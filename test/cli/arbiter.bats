#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames

# merge STATUS ARGUMENT...: writes "out".
merge() {
	run "-$1" --separate-stderr bash -c 'shift; ledger-arbiter "$@" >out' - "$@"
}

heights_out() {
	ledger-decode --json --blocks out | all_hold "map(.height) == [$1]"
}

@test "--tagged reproduces every trace" {
	jq -r '"--lines \(.lines) --first \(.first) --depth \(.depth) --max-gap \(.max_gap)|" +
		(.steps | map(if . == "reset" then . else "\(.[0]) \(.[1])" end) | join("\\r\\n"))' \
		"$DATA/arbiter/traces.jsonl" >traces
	while IFS='|' read -r words steps; do
		read -ra options <<<"$words"
		printf '%b' "$steps" | ledger-arbiter --tagged --json "${options[@]}"
	done <traces >got
	jq -c '.steps[] | arrays | {line: .[0], number: .[1], accepted: (.[2] == 1), reports: .[3:]}' \
		"$DATA/arbiter/traces.jsonl" | cmp - got
}

@test "--tagged names a bad line and refuses bad parameters" {
	run -1 ledger-arbiter --tagged --lines 2 <<<$'0 4\r\n\r2 5'
	[[ $output == "0 4 accepted gap(1,3)"*"line 3: LINE: "* ]]
	run -2 ledger-arbiter --tagged --lines 1 --depth 4 --max-gap 4 </dev/null
	run -0 ledger-arbiter --tagged --lines 1 --first 18446744073709551615 <<<'0 18446744073709551615'
	[ "$output" = "0 18446744073709551615 accepted" ]
}

@test "lines that lose, repeat and reorder give each block once and in order" {
	blocks 'select(.height % 3 != 0) | ., select(.height == 7)' >a
	blocks 'select(.height % 3 != 1)' | edit -s '.[:4] + [.[6], .[4], .[5]] + .[7:] | .[]' >b
	merge 0 --depth 8 --max-gap 4 a b
	is_basic_chain out
	[[ $stderr == *"a: duplicate_on_line at height 7"* && $stderr == *"more of that kind"* ]]
	[[ $stderr == *"line 0, a: delivered 40, first with 40, lacked 20, repeated 1, refused 0"* ]]
	(($(wc -l <<<"$stderr") < 16))
}

@test "files are read in step, whatever their batches" {
	blocks 'select(.height < 3 or .height > 50)' >a
	merge 0 --depth 2 --max-gap 1 a "$BASIC/blocks.log" "$BASIC/blocks.frames" "$BASIC/traffic.frames"
	is_basic_chain out
}

@test "a damaged block, a wild height and a cut are one line's faults" {
	blocks 'if .height == 4 then .transactions = [] | .transactionRoot = .stateRoot
		elif .height == 9 then .height = 1000000 elif .height == 12 then .height = 100 else . end' |
		head -c -5 >a
	blocks >b
	merge 0 a b
	is_basic_chain out
	[[ $stderr == *"a: refused: height 4: block-tx-root"* && $stderr == *"line 0, a: "*"refused 4"* ]]
}

@test "a gap that no line fills is named, and the exit status is 1" {
	blocks 'select(.height < 5 or .height > 57)' >a
	merge 1 a a
	heights_out '1, 2, 3, 4, 58, 59, 60'
	[[ $stderr == *"gap in the output"*"heights 5:57"* ]]
	merge 1 --max-gap 2 a
	heights_out '1, 2, 3, 4, 58, 59, 60'
	merge 1 --genesis "$BASIC/genesis.json" a
	heights_out '1, 2, 3, 4'
}

@test "a stream may begin anywhere, unless --first says where" {
	blocks 'select(.height > 58)' >a
	merge 0 a
	heights_out '59, 60'
	[[ $stderr != *gap* ]]
	merge 1 --first 58 a
}

@test "two different blocks at one height stop it, with both named" {
	blocks >a
	blocks 'if .height == 5 then .time += 1 else . end' >b
	merge 1 a b
	heights_out '1, 2, 3, 4'
	for line in a b; do
		[[ $stderr == *"$(ledger-decode --json --blocks --heights 5 $line | jq -r .hash) from $line"* ]]
	done
}

@test "with a genesis, a forged block is only refused" {
	blocks >a
	blocks 'if .height % 5 == 0 then .time += 1 else . end' >b
	for order in 'a b' 'b a'; do
		merge 0 --genesis "$BASIC/genesis.json" "${order% *}" "${order#* }"
		is_basic_chain out
		[[ $stderr == *"b: refused: height 5"* && $stderr == *": verified" ]]
	done
}

@test "with a genesis, a forged block that is ahead does not hold up its line" {
	blocks '(select(.height == 5) | .height = 70), .' >a
	merge 0 --genesis "$BASIC/genesis.json" a
	is_basic_chain out
}

@test "a stalled line holds nothing up, not even past a gap" {
	mkfifo stalled unopened
	exec {writer}<>stalled
	blocks 'select(.height == 1)' | head -c 100 >&"$writer"
	blocks 'select(.height != 59)' >a
	spawn arbiter bash -c 'exec ledger-arbiter --gap-millis 100 stalled unopened a >out'
	wait_until heights_out 'range(1; 59), 60'
	signal arbiter TERM
	wait_for_exit arbiter || [ $? -eq 1 ]
	logged arbiter 'wrote 59 blocks, lost 1'
}

@test "a slow line fills a gap while it is open" {
	mkfifo slow
	exec {writer}<>slow
	blocks 'select(.height != 30)' >a
	spawn arbiter bash -c 'exec ledger-arbiter --gap-millis 600000 slow a >out'
	wait_for_log arbiter 'gap: heights 30:30'
	blocks 'select(.height == 30)' >&"$writer"
	wait_until is_basic_chain out
	stop arbiter
	logged arbiter 'gap_fill: heights 30:30'
}

@test "early blocks are held up to 32 MiB, and then their line waits" {
	ledger-decode --json --blocks --heights 1 "$DATA/ledger/chain-crowded/blocks.frames" | ledger-encode >large
	held=$((32 * 1048576 / ($(wc -c <large) - 26) + 1))
	last=$((held + 1))
	# The last byte of the height is byte 33.
	head -c 33 large >before
	tail -c +35 large >after
	for height in $(seq 2 $last) $last $((last + 1)); do
		printf -v byte '\\x%02x' "$height"
		printf %b "$byte" >"$height"
		pieces+=(before "$height" after)
	done
	cat "${pieces[@]}" >a
	mkfifo slow
	exec {writer}<>slow
	spawn arbiter bash -c 'exec ledger-arbiter --first 1 --gap-millis 600000 slow a >out'
	wait_for_log arbiter "duplicate_on_line at height $last"
	stop arbiter
	logged arbiter "a: delivered $held,"
}
