#!/usr/bin/env bats
# Choosing among the frames of captures, and explaining them.
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run
# shellcheck disable=SC2030,SC2031 # one test has a capture of its own

load ../support/helpers
load ../support/frames

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	ledger-decode --frames --heights :3 "$BASIC/traffic.frames" | marked 1000 >capture
	export CAPTURE=$PWD/capture
	FIRST=$(jq -r '.validators[0]' "$BASIC/genesis.json")
	export FIRST
}

# chosen OPTION...: the frames of the capture that the options choose, as JSON without marks.
chosen() {
	ledger-decode --json "$@" "$CAPTURE" | jq -c 'select(.type != "mark")'
}

# chooses JQ-CONDITION OPTION...: both choose the same frames, and some but not all.
chooses() {
	chosen | jq -c "select($1)" >wanted
	[[ -s wanted && $(wc -l <wanted) -lt $(chosen | wc -l) ]]
	chosen "${@:2}" | cmp - wanted
	chosen --invert "${@:2}" | cmp - <(chosen | jq -c "select(($1) | not)")
}

@test "filters choose by direction, view, signer and id, and --invert takes the rest" {
	edit 'if .type == "mark" and .peer == "192.0.2.2:52883" then .direction = "sent"
		elif .type == "prevote" and .height == 2 then .view = 4 else . end' <"$CAPTURE" >changed
	CAPTURE=changed
	chooses '.mark.direction == "sent"' --direction sent
	chooses '.view == 4' --view 3:5
	chooses ".type == \"precommit\" and .validator == \"$FIRST\"" --type precommit --signer "${FIRST:0:8}"
	chooses '.type == "prevote" and .height == 1' --type prevote \
		--id "$(ledger-decode --count 1 --type prevote "$CAPTURE" | awk '{ print $(NF - 2) }')"
	run -2 ledger-decode --invert "$CAPTURE"
	run -2 ledger-decode --signer xyz "$CAPTURE"
}

@test "every short id on a line finds that line again" {
	{
		ledger-encode "$DATA/odd-frames.jsonl"
		for type in transaction proposal heartbeat status block-request block-batch; do
			ledger-decode --frames --count 1 --type $type "$FULL/traffic.frames"
		done
	} >mixed
	ledger-decode --type ping,notfound,transaction,proposal,heartbeat,status,block-request,block-batch mixed >lines
	while IFS= read -r line; do
		grep -oP '(?<= id )\w+|(?<=[ =])(?=\d*[a-f])([0-9a-f]{16}|[0-9a-f]{8})\b(\.\.\.)?' <<<"$line" >ids
		while read -r id; do ledger-decode --id "$id" mixed | grep -Fx -- "$line"; done <ids
	done <lines
	ledger-decode --account "${FIRST:0:8}" "$CAPTURE" | cmp - <(ledger-decode --account "$FIRST" "$CAPTURE")
}

@test "--invert cuts a batch in two, and --count stops without waiting for more" {
	ledger-decode --frames --invert --heights 3:59 "$BASIC/blocks.frames" | ledger-decode --json |
		all_hold 'map([.blocks[].height]) == [[1, 2], [60]]'
	ledger-decode --frames --invert --heights 5 --count 2 "$BASIC/blocks.frames" | ledger-decode --json |
		all_hold 'map(.blocks | length) == [4, 11]'
	ledger-decode --json --transactions --invert --type transfer "$BASIC/blocks.frames" |
		all_hold 'length > 0 and all(.kind != "transfer")'
	mkfifo live
	exec {writer}<>live
	head -c 20000 "$CAPTURE" >&"$writer"
	[ "$(timeout "$PATIENCE" ledger-decode --count 3 live | wc -l)" -eq 3 ]
	[ "$(ledger-decode --blocks -c 3 "$BASIC/blocks.frames" | wc -l)" -eq 3 ]
}

@test "captures merge by time, and --unique keeps the first copy of each message" {
	for peer in 1 2; do ledger-decode --frames --peer 192.0.2.$peer "$CAPTURE" >part$peer; done
	ledger-decode --frames --merge part2 part1 | cmp - "$CAPTURE"
	edit 'if .type == "mark" then .timeMicros += 5 | .peer = "late" else . end' <"$CAPTURE" >copy
	ledger-decode --merge --unique --type consensus copy "$CAPTURE" | cmp - <(ledger-decode --type consensus "$CAPTURE")
	run -3 --separate-stderr ledger-decode --merge <(head -c 50 part1) part2
	[ "$output" = "$(ledger-decode part2)" ]
}

@test "--follow reads a file as it grows, through half a frame and a rotation" {
	head -c 1001 "$CAPTURE" >growing
	spawn follower bash -c 'exec ledger-decode --follow --frames growing >seen'
	wait_until test -s seen
	tail -c +1002 "$CAPTURE" >>growing
	wait_until cmp seen "$CAPTURE"
	mv growing growing.1
	cp "$CAPTURE" growing
	cat "$CAPTURE" "$CAPTURE" >twice
	wait_until cmp seen twice
}

@test "--stats shows rates over time, and the delays of pings and copies" {
	jq -nc 'def mark(ms; way; peer): {type: "mark", timeMicros: (1790000000000000 + ms * 1000),
		direction: way, dropped: 0, peer: peer};
		def ping(answer): {type: "ping", token: "0000000000000001", answer: answer};
		def beat: {type: "heartbeat", validator: ("1" * 64), height: 1, tipHash: ("2" * 128), time: 0, signature: ("3" * 128)};
		mark(100000; "sent"; "a"), ping(false), mark(100007; "received"; "a"), ping(true),
		mark(0; "received"; "a"), beat, mark(30; "received"; "b"), beat, mark(900; "received"; "b"), beat' |
		ledger-encode >timed
	ledger-decode --stats --json timed | all_hold '.[0] | .intervalSeconds == 4 and
		(.rates | map(.frames)) == [3] + [range(24) | 0] + [2] and .rates[0].timeMicros == 1790000000000000 and
		(.delays | map([.kind, .peer, .count, .maxMicros])) ==
			[["ping", "a", 1, 7000], ["relay", "a", 1, 0], ["relay", "b", 1, 30000]]'
	ledger-decode --stats timed | grep -E '^ +1 +7\.000 +7\.000  a ping$'
}

@test "--names shows names in every form, and takes them as filters" {
	printf '\xef\xbb\xbfname;key\r\n"Zoë ""Z""";%s\r\n\r\n192.0.2.1:52883 first peer\r\n192.0.2.2 = host # all ports\r\n' \
		"${FIRST^^}" >names
	run -0 ledger-decode --names names --type prevote --heights 1 --signer 'Zoë "Z"' "$CAPTURE"
	[[ ${#lines[@]} == 1 && $output == *' by Zoë "Z"' ]]
	ledger-decode --names names --json --type prevote "$CAPTURE" | all_hold 'any(.validator == "Zoë \"Z\"") and
		(map(.mark.peer) | unique) == ["first peer", "host:52883"]'
	ledger-decode --names names --stats --peer 'first peer' "$CAPTURE" | grep -q ' first peer$'
	ledger-decode --names names --timeline "$CAPTURE" | grep -q '^  Zoë "Z" '
	echo "${FIRST:1} typo" >>names
	run -2 ledger-decode --names names "$CAPTURE"
	[[ $output == *"names: line 6: must be a name, and a key"* ]]
}

@test "-v and -x show the mark, and -x the bytes of a malformed frame" {
	for form in -v -x; do
		ledger-decode $form --type status --count 1 "$CAPTURE" | grep -q 'peer: 192.0.2'
		ledger-decode $form --blocks --count 1 "$CAPTURE" | grep -q 'peer: 192.0.2'
	done
	for bad in babe0fa0000000050000000109 babe0fa0ffffffff00; do
		run -1 --separate-stderr ledger-decode -x <(unhex <<<$bad)
		[[ $output == *"0  $bad "*"(malformed)" ]]
	done
}

@test "ledger-encode --marks rebuilds the marks of what jq lets through" {
	ledger-decode --frames --type prevote "$CAPTURE" >wanted
	for keep in '.type == "prevote"' '.type == "prevote" or .type == "mark"'; do
		ledger-decode --json "$CAPTURE" | jq -c "select($keep)" | ledger-encode --marks | cmp - wanted
	done
}

@test "both explainers name the one whose vote was late, and not those who waited for it" {
	ledger-decode --json --heights 1 --type proposal,prevote,precommit "$BASIC/traffic.frames" >height
	late=$(jq -rs 'map(select(.type == "prevote"))[2].validator' height)
	jq -cs 'map(select(.type == "prevote"))[:3] as $votes | (.[0], $votes[:2][] | .at = 0),
		($votes[2], map(select(.type == "precommit"))[:3][] | .at = 800) |
		.mark = {timeMicros: (1790000005000000 + .at * 1000), direction: "received", dropped: 0, peer: "p"} |
		del(.at)' height | ledger-encode --marks >slow
	for explainer in 'ledger-decode --timeline' 'ledger-replay --consensus'; do
		$explainer --genesis "$BASIC/genesis.json" slow >told
		[ "$(grep 'late by' told)" = "  prevote of view 0 late by 800 ms: $late" ]
		$explainer --json --genesis "$BASIC/genesis.json" slow | all_hold --arg late "$late" '.[0] |
			.height == 1 and .decided and .millis == 800 and
			.late == [{validator: $late, step: "prevote", view: 0, millis: 800}]'
	done
}

@test "a filter or time that cannot be what was meant draws a warning with the right form" {
	while read -r option value hint; do
		run -0 --separate-stderr ledger-decode "$option" "$value" "$CAPTURE"
		[[ $stderr == *"warning: $option $value "*"$hint" ]]
	done <<-EOF
		--peer 52883 127.0.0.1:52883
		--since 1790000000 write 1790000000000
		--since 1790000000000000 write 1790000000000
		--until 20261230 write 2026-12-30
		--until 20261230093000 write 2026-12-30T09:30:00
	EOF
	run -0 --separate-stderr ledger-decode --since 1790000000000 --peer 192.0.2.1 "$CAPTURE"
	[ -z "$stderr" ]
	run -0 ledger-decode --direction sent "$BASIC/blocks.frames"
	[[ $output == *"the input has none"* ]]
	run -0 ledger-testnet --init-only --validators 1 --dir net --time 1790000000
	[[ $output == *"if it is in seconds, write 1790000000000"* ]]
}

@test "empty input is not called verified" {
	run -0 ledger-replay --genesis "$BASIC/genesis.json" /dev/null
	[[ $output == *"holds no block"* && $output != *verified* ]]
	run bash -c 'ledger-arbiter --genesis "$BASIC/genesis.json" /dev/null >merged'
	[[ $output == *"nothing to check"* && $output != *verified* ]]
}
