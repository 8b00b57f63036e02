#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames
load ../support/mock

setup() {
	common_setup
	ledger-decode --frames --type transfer "$BASIC/traffic.frames" |
		edit 'select(.type == "transaction")' | head -c $((166 * 20)) >transfers
}

serve() {
	start_mock peer --chain "$BASIC/blocks.frames" --record got "$@"
}

now_ms() {
	date +%s%3N
}

@test "it ends once the peer has every frame, in order" {
	serve
	run -0 ledger-replay --peer "$(address_of peer)" transfers
	[[ $output == *"has received 20 frames" ]]
	ledger-decode --frames --type transaction got | cmp - transfers
}

@test "--json says what was sent and left out" {
	serve
	ledger-encode <<<'{"type":"hello","port":1}' | ledger-replay --json --peer "$(address_of peer)" - transfers |
		all_hold 'length == 1 and (.[0] | .sent == 20 and .received and .leftOut.link == 1 and .error == null)'
}

@test "a capture goes no sooner than its marks say, and a wild gap is capped" {
	serve
	marked 100000 <transfers >capture
	began=$(now_ms)
	ledger-replay --peer "$(address_of peer)" --speed 4 capture
	(($(now_ms) - began >= 19 * 25))
	marked 86400000000 <transfers >capture
	run -0 ledger-replay --peer "$(address_of peer)" --max-gap-millis 1 capture
	[[ $output == *"shortened 19 pauses"* ]]
	ledger-replay --peer "$(address_of peer)" --fast capture
}

@test "it says what it leaves out, and sends nothing of another chain" {
	serve
	ledger-decode --frames --heights :3 --type status,decision,block-batch,block-request "$FULL/traffic.frames" >other
	run -1 ledger-replay --peer "$(address_of peer)" other
	[[ $output == *"of another chain"* && $output == *"block request"* ]]
	ledger-decode --json got | all_hold 'all(.type | IN("ping", "features", "grant"))'
}

@test "each file's transactions are checked for their chain" {
	serve
	ledger-tx transfer --genesis "$FULL/genesis.json" --key key --to "$(ledger-keygen key)" \
		--amount 1 --fee 0 --nonce 0 --count 3 >other
	run -0 ledger-replay --peer "$(address_of peer)" transfers other transfers
	[[ $output == *"left out 3 frames: of another chain"*"has received 40 frames" ]]
}

@test "toward upstream's name it stays within the buckets" {
	serve --protocol hedgehog-ledger/0.0.1
	for _ in 1 2 3 4 5 6 7 8 9 10 11; do cat transfers; done >many
	ledger-replay --peer "$(address_of peer)" many
	wait_until tally peer '.transaction == 220'
	tally peer '.overruns == 0'
}

@test "what came before a cut is delivered, and a peer that takes nothing is an error" {
	serve
	run -3 ledger-replay --peer "$(address_of peer)" <(head -c 400 transfers)
	[[ $output == *"has received 2 frames"* ]]
	start_mock full --chain "$BASIC/blocks.frames" --grant 5
	run -1 ledger-replay --peer "$(address_of full)" --timeout-millis 200 transfers
	[[ $output == *"not all that was sent may have arrived" ]]
}
