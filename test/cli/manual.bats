#!/usr/bin/env bats

load ../support/helpers
load ../support/tshark

# The subcommands that a program's --help lists.
commands_of() {
	"$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p'
}

options_in_help() {
	local command

	{
		"$1" --help
		for command in $(commands_of "$1"); do "$1" "$command" --help; done
	} | sed -nE 's/^  (-[A-Za-z], |    )(--[a-z0-9-]+(, --[a-z0-9-]+)*).*/\1\2/p' |
		grep -oE -- '--?[A-Za-z][a-z0-9-]*' | sort -u
}

# Those that head an item of the page, or with "all" those anywhere in it.
options_in_page() {
	awk -v all="${2:-}" '/^\./ && (all || $1 == ".It") {
		for (i = 1; i < NF; i++)
			if ($i ~ /^\.?Fl$/ || ($i ~ /^[|,]$/ && $(i + 1) ~ /^-/)) print "-" $(i + 1)
	}' "$TOP/man/$1" | sort -u
}

@test "each program's page has all its options, and no others" {
	options_in_page ledgerkit.7 >shared
	for directory in "$TOP"/cmd/ledger-*; do
		program=${directory##*/}
		options_in_help "$program" >real
		grep -qx -- --version real
		options_in_page "$program.1" all | sort -u - shared | comm -13 - real |
			sed "s/^/$program.1 lacks /"
		options_in_page "$program.1" | comm -23 - real | sed "s/^/$program has no /"
	done >differences
	cat differences
	[ ! -s differences ]
}

# extract_recipes SECTION NAME: writes NAME1, NAME2 ... with this test's ports in place of the page's.
extract_recipes() {
	sed -n '/^\.Sh '"$1"'/,/^\.Sh/p' "$TOP/man/ledgerkit.7" |
		sed "s/\\\\e/\\\\/g; s/53101/$((PORT + 100))/; s/53001/$PORT/g; s/53002/$((PORT + 1))/
			s/53003/$((PORT + 2))/" |
		awk -v name="$2" '/^\.Ed/ { on = 0 } on { print >(name n) } /^\.Bd/ { on = 1; n++ }'
}

is_connected() {
	(($(ledger-decode --type status "${1:-traffic.frames}" | grep -c ' to ') == 2))
}

is_paid() {
	ledger-decode --type decision,precommit --heights 2 traffic.frames | grep -c . &&
		has_committed 1 transfer 3 && has_committed 2 transfer 3 && has_committed 3 transfer 3
}

# Long enough to count as late, by the capture's own clock.
has_stalled() {
	ledger-decode --json --type prevote slow.frames |
		jq -es 'length > 0 and now * 1e6 - .[0].mark.timeMicros > 600000'
}

is_decided() {
	ledger-decode --timeline slow.frames | grep 'late by'
}

has_packets() {
	ledger-probe "127.0.0.1:$PORT" && (($(wc -c <packets.pcapng) > 2000))
}

# A datagram in the clear shows that the capture has caught up.
has_all_packets() {
	echo last-packet >"/dev/udp/127.0.0.1/$PORT"
	grep -aq last-packet packets.pcapng
}

debugging_recipes_work() {
	extract_recipes 'DEBUGGING RECIPES' debug
	sed -i 's/^sleep .*connect/wait_until is_connected slow.frames/; s/^sleep .*stall/wait_until has_stalled/
		s/^sleep .*decide/wait_until is_decided/' debug7
	sed -i 's/^sleep .*listen/wait_until has_packets/; s/^sleep .*write/wait_until has_all_packets/' debug9
	export -f has_stalled is_decided has_packets has_all_packets
	[ ! -e debug10 ]
	for number in 1 2 3 4 5 6 7; do
		NODE3=$(pid_of node3) NODE4=$(pid_of node4) bash -e -o pipefail debug$number >told$number
	done
	grep -q '^block height 1 ' told1
	[ "$(grep -c fillcolor network.dot)" -eq 4 ]
	grep -q ' by node1$' told4
	# Two decisions may differ in their certificates, which their lines do not show.
	[ -z "$(grep -v ' decision ' told4 | cut -d ' ' -f 4- | sort | uniq -d)" ]
	grep -q " from 127.0.0.1:.* nonce 1$" told5
	grep -q '^block height [1-9]' told6
	grep -Eq 'late by [0-9]+ ms: node[34]$' told7

	has_tshark || skip "tshark is not installed, so the last two recipes were not tried"
	bash -e -o pipefail debug8 | grep -q 'LEDGER.*precommit 2'
	dumpcap -i lo -L || skip "packets cannot be captured here, so the last recipe was not tried"
	bash -e -o pipefail debug9
	ledger-decode --json --blocks fetched.frames >fetched
	[ -s fetched ]
	ledger-decode --json --blocks --type block-batch sniffed.frames | cmp - fetched
}

@test "the recipes of ledgerkit(7) do what they say" {
	SSLKEYLOGFILE=$PWD/keys start_network 4
	extract_recipes RECIPES recipe
	# Where a person would pause, the test waits for the condition.
	sed -i 's/^sleep .*connect/wait_until is_connected/; s/^sleep .*commit/wait_until is_paid/' recipe2
	export -f wait_until is_connected is_paid has_committed committed node_address
	export PATIENCE
	for ((number = 1; number <= 14; number++)); do
		bash -e -o pipefail "recipe$number" >"out$number"
	done
	[ ! -e recipe15 ]
	[ "$(grep -c ' ok$' out1)" -eq 3 ]
	grep -q " 127.0.0.1:$((PORT + 1))\$" out3
	grep -q '^height 2: ' out4
	grep -q 'babe0fbe00000088 *status' out5
	run -1 grep -a 127.0.0.1 shared.frames
	[ "$(grep -c "\"$ALICE\",\"$BOB\",\"1.50000000\",\"0.00100000\"" out9)" -eq 3 ]
	[ "$(<out10)" = 2000000.00000000 ]
	ledger-decode --blocks --heights 2 observer/ledger/*/blocks.log | grep -q 'height 2'
	[ "$(wc -l <out12)" -eq 2 ]
	grep -qx '0 3 accepted gap_fill(3,1)' out14
	debugging_recipes_work
}
