#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames
load ../support/mock

@test "a probe lists every protocol and the status, and leaves no trace" {
	start_mock peer --chain "$BASIC/blocks.frames"
	tip=$(ledger-decode --json --blocks --heights 60 "$BASIC/blocks.frames" | jq -r .hash)
	ledger-probe --json "$(address_of peer)" | all_hold --arg tip "$tip" '.[0] | .height == 60 and
		.tipHash == $tip and .rttMillis >= 0 and
		.protocols == ["ledgerkit/1", "hedgehog-ledger/0.0.1", "hedgehog/0.0.4", "gridspork/0.0.4"]'
	wait_until tally peer '.opened > 0 and .closed == .opened'
	tally peer '.hellos + .status == 0'
}

@test "a peer without a ledger is a result, over IPv6 too" {
	grep -q '^0*1 ' /proc/net/if_inet6 || skip "no IPv6 on loopback"
	spawn peer mock-peer --listen ::1 --protocol hedgehog/0.0.4
	wait_until_ready peer
	run -0 ledger-probe " $(address_of peer) "
	[[ $output == *"hedgehog/0.0.4"*"it sent no status" ]]
}

@test "a status is awaited for as long as a spork ahead of it takes" {
	{
		printf 'babe07e401000000' | unhex
		head -c 16777216 /dev/zero
		ledger-decode --frames --type status "$BASIC/traffic.frames"
	} >late
	start_mock peer --no-status --send late --protocol hedgehog-ledger/0.0.1
	address=$(address_of peer)
	start_bad_link link "${address##*:}" --delay-millis 120
	ledger-probe --json "$(address_of link)" | all_hold '.[0].state == "ok"'
}

@test "no protocol in common, and no listener, are told apart" {
	start_mock peer --protocol other/1
	address=$(address_of peer)
	run -1 ledger-probe "$address"
	[[ $output == *"$address: "*protocol* ]]
	stop peer
	run -1 ledger-probe "$address"
	[[ $output == *"$address: "*"nothing listens"* ]]
	run -2 ledger-probe 127.0.0.1:99999
}

@test "the table shows who is behind, on a fork or on another chain, round after round" {
	blocks 'if .height == 50 then .time += 1 else . end' >forked
	start_mock a --chain "$BASIC/blocks.frames"
	start_mock b --chain "$BASIC/blocks.frames"
	start_mock behind --chain "$BASIC/blocks.frames" --height 57
	start_mock fork --chain forked --height 50
	start_mock other --chain "$FULL/blocks.frames"
	mapfile -t peers < <(for name in a b behind fork other; do address_of $name; done)
	run -0 ledger-probe --watch --count 2 --interval-millis 1000 "${peers[@]}"
	[[ ${#lines[@]} == 12 && ${lines[1]} == *" ok" && ${lines[3]} == *"behind by 3" ]]
	[[ ${lines[4]} == *"fork at or below 50" && ${lines[11]} == *other-chain ]]
}
