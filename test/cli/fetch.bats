#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames
load ../support/mock

serve() {
	start_mock "$1" --chain "$BASIC/blocks.frames" "${@:2}"
}

# fetch STATUS ARGUMENT...: writes "out".
fetch() {
	run "-$1" --separate-stderr bash -c 'shift; ledger-fetch "$@" >out' - "$@"
}

@test "a chain is fetched whole or in part, and is called verified only with a genesis" {
	serve peer
	fetch 0 "$(address_of peer)"
	is_basic_chain out
	[[ $stderr != *verified* ]]
	fetch 0 --heights 17:19 --genesis "$BASIC/genesis.json" "$(address_of peer)"
	ledger-decode --json --blocks out | all_hold 'map(.height) == [17, 18, 19]'
	[[ $stderr == *": verified" ]]
	fetch 1 --genesis "$FULL/genesis.json" --snapshot "$FULL/snapshot.bin" "$(address_of peer)"
	[[ $stderr == *"another chain"* ]]
}

@test "under upstream's name it sends no hello or extension, and overruns no bucket" {
	serve peer --protocol hedgehog-ledger/0.0.1 --answer single --height 12
	fetch 0 "$(address_of peer)"
	wait_until tally peer '.closed == 1'
	tally peer '.["block-request"] >= 12 and .overruns + .extensions + .hellos == 0'
}

@test "of three peers one lies and one stalls, and the chain is right" {
	serve honest
	serve stalls --answer half
	for lie in altered forged shifted; do
		serve $lie --answer $lie
		fetch 0 "$(address_of $lie)" "$(address_of stalls)" "$(address_of honest)"
		is_basic_chain out
		[[ $stderr == *"$(address_of $lie): "* && $stderr == *"$(address_of stalls): "* ]]
		[[ $stderr != *"$(address_of honest)"* ]]
	done
}

@test "a lone liar ends it with the height and the rule, and earlier blocks stand" {
	serve peer --answer altered --honest-to 20
	fetch 1 "$(address_of peer)"
	[[ $stderr == *"$(address_of peer): height 2"?": block-tx-root"* ]]
	ledger-decode --json --blocks out | all_hold 'length >= 20'
}

@test "a dead or silent peer is named" {
	serve silent --silent
	serve dead
	dead=$(address_of dead)
	stop dead
	for peer in "$dead" "$(address_of silent)"; do
		fetch 1 --timeout-millis 300 "$peer"
		[[ $stderr == "ledger-fetch: $peer: "* ]]
	done
}

@test "a source that sends sporks in place of a status is given up" {
	serve sporks --flood sporks --no-status
	fetch 1 --timeout-millis 500 "$(address_of sporks)"
	[[ $stderr == *"$(address_of sporks): "* ]]
}

@test "a request that was repeated and is answered twice makes no room for two more" {
	serve peer --protocol hedgehog-ledger/0.0.1 --answer torn --record asked
	fetch 1 --timeout-millis 1500 "$(address_of peer)"
	ledger-decode --json --type block-request asked | all_hold 'all(.from <= 17)'
}

@test "--trusted binds a source and a resumed file, and says when it could not be checked" {
	serve peer
	right=30:$(ledger-decode --json --blocks --heights 30 "$BASIC/blocks.log" | jq -r .hash)
	wrong=31:${right#*:}
	fetch 1 --trusted "$wrong" "$(address_of peer)"
	[[ $stderr == *"height 31: the block is not the one that --trusted names" ]]
	fetch 0 --trusted "$right" --heights :29 "$(address_of peer)"
	[[ $stderr == *"--trusted was not checked"* ]]
	fetch 0 --trusted "$right" --output chain "$(address_of peer)"
	[[ $stderr != *--trusted* ]]
	fetch 0 --trusted "$right" --output chain "$(address_of peer)"
	[[ $stderr != *--trusted* ]]
	fetch 1 --trusted "$wrong" --output chain "$(address_of peer)"
	[[ $stderr == *"chain: byte "*"height 31: the block is not the one that --trusted names" ]]
	is_basic_chain chain
}

@test "requests are spread over peers and a data directory" {
	ledger-replay --genesis "$BASIC/genesis.json" --into data "$BASIC/blocks.frames"
	fetch 0 data
	is_basic_chain out
	serve one
	serve two
	fetch 0 "$(address_of one)" "$(address_of two)"
	is_basic_chain out
	wait_until tally one '.["block-request"] > 0'
	wait_until tally two '.["block-request"] > 0'
	fetch 0 --genesis "$BASIC/genesis.json" data "$(address_of one)"
	is_basic_chain out
}

@test "--output resumes where a cut file ends, and spares a file of another kind" {
	serve peer
	ledger-decode --frames "$BASIC/blocks.log" | head -c 30000 >chain
	run -0 ledger-fetch --output chain "$(address_of peer)"
	[[ $output == *"resuming after height"* ]]
	is_basic_chain chain
	echo notes >notes
	run -2 ledger-fetch --output notes "$(address_of peer)"
	[ "$(<notes)" = notes ]
}

@test "a verified resume goes on from its checkpoint, unless the file or the checkpoint has changed" {
	serve peer
	verify() {
		run "-$1" ledger-fetch --genesis "$BASIC/genesis.json" --output chain "${@:2}" "$(address_of peer)"
	}
	verify 0 --heights :40
	cp chain.checkpoint early
	verify 0
	[[ $output == *"up to height 40 were verified before"*"20 blocks, heights 41 to 60"*": verified" ]]
	is_basic_chain chain
	cp early chain.checkpoint
	verify 0
	[[ $output == *"up to height 40 were verified before"* ]]
	truncate -s -1 chain.checkpoint
	verify 0
	[[ $output != *"verified before"* ]]
	blocks 'if .height == 7 then .certificate.entries[0].signature = "0" * 128 else . end' >chain
	verify 1
	[[ $output == *"height 7: "* ]]
}

@test "--from-tip begins with the newest block, of a peer or a data directory" {
	serve peer
	ledger-replay --genesis "$BASIC/genesis.json" --into data "$BASIC/blocks.frames"
	for sources in data "--genesis $BASIC/genesis.json $(address_of peer)"; do
		# shellcheck disable=SC2086 # several words
		ledger-fetch --from-tip $sources >out
		blocks 'select(.height == 60)' | cmp - out
	done
}

@test "--follow passes new blocks on as they come" {
	serve peer --height 55 --grow-millis 50
	spawn fetch ledger-fetch --follow --output out "$(address_of peer)"
	wait_until is_basic_chain out
}

@test "--traffic marks each frame with time, direction and peer" {
	ledger-decode --frames --type prevote --heights 1 "$BASIC/traffic.frames" >ballots
	serve one --send ballots
	serve two --flood sporks --count 1
	spawn fetch ledger-fetch --traffic --output capture "$(address_of one)" "$(address_of two)"
	wait_until bash -c '[[ $(ledger-decode --type prevote,publish-spork capture | wc -l) == 5 ]]'
	signal fetch TERM
	wait_for_exit fetch || true
	ledger-decode --json capture | all_hold --arg one "$(address_of one)" 'map(select(.type != "mark")) |
		all(.mark.timeMicros > 0) and any(.type == "status" and .mark.direction == "sent") and
		(map(select(.type == "prevote").mark.peer) | unique) == [$one]'
}

@test "blocks of the largest size cross a link that loses, reorders, repeats and limits" {
	start_mock peer --chain "$DATA/ledger/chain-crowded/blocks.frames"
	address=$(address_of peer)
	start_bad_link link "${address##*:}" --loss 5 --duplicates 5 --jitter-millis 3 --largest 1232
	fetch 0 --timeout-millis 30000 "$(address_of link)"
	ledger-decode --json --blocks out | cmp - <(ledger-decode --json --blocks "$DATA/ledger/chain-crowded/blocks.frames")
}

has_stopped_flooding() {
	local before
	before=$(tally peer .flooded)

	sleep 0.3
	tally peer ".flooded == $before"
}

@test "a reader that pauses slows the peer, and leaves the memory of a capture flat" {
	serve peer --flood transfers
	mkfifo out
	exec {reader}<>out
	spawn fetch bash -c 'exec ledger-fetch --traffic "$1" >out' - "$(address_of peer)"
	head -c 1000 <&"$reader" >/dev/null
	wait_until has_stopped_flooding
	before=$(peak_kib fetch)
	wait_until has_stopped_flooding
	(($(peak_kib fetch) <= before + 512))
	tally peer '.flooded < 500000 and .closed == 0'
	crash fetch
}

@test "it warns once when a node runs at its own address" {
	unshare --map-root-user --net ip address add ::2 dev lo || skip "cannot make a network namespace"
	ledger-encode >list <<<'{"type":"peer-list","peers":[{"port":52883,"address":"192.0.2.1"}]}'
	cat list list >twice
	spawn peer unshare --map-root-user --net bash -c 'ip link set lo up && ip address add 192.0.2.1 dev lo &&
		exec mock-peer --listen 192.0.2.1 --chain "$BASIC/blocks.frames" --send twice'
	wait_until_ready peer
	nsenter --target "$(pid_of peer)" --user --net --preserve-credentials \
		ledger-fetch --output out "$(address_of peer)" 2>said
	[ "$(grep -c "a node runs at this machine's address, 192.0.2.1" said)" -eq 1 ]
}
