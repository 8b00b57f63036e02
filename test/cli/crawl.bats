#!/usr/bin/env bats
# ledger-probe --crawl, on real nodes and on peers that say what they like.
# shellcheck disable=SC2016,SC2154 # jq's variables; $stderr is set by run

load ../support/helpers
load ../support/frames
load ../support/mock

crawls() {
	ledger-probe --crawl --json "$(node_address 1)" | tee crawled | all_hold "$@"
}

@test "a crawl follows links, finds an observer that only dials out, and shows no private peer" {
	make_network 1
	for number in 2 3 4; do
		start_observer $number --no-discovery
		keys[number]=$(probed $number nodeKey)
	done
	start_node 1 --private "${keys[4]}" --peer "$(node_address 2)" --peer "$(node_address 4)"
	ctl 3 peer-add "$(node_address 2)"
	ctl 4 peer-add "$(node_address 1)"
	wait_until holds '.links | length == 3' api 1 /ledger/peers
	wait_until crawls --arg two "$(node_address 2)" --arg observer "${keys[3]}" 'length == 2 and
		all(.release | test("^[0-9.]+$")) and all(.height == 1) and .[1].peer == $two and
		.[0].links == [{nodeKey: .[1].nodeKey, peer: $two, direction: "out"}] and
		(.[1].links | any(. == {nodeKey: $observer, peer: null, direction: "in"}))'
	ledger-probe --crawl "$(node_address 1)" | tee -a crawled | grep "dialled by.* ${keys[3]:0:8}"
	ledger-probe --dot "$(node_address 1)" | tee -a crawled | grep -F "\"${keys[3]:0:8}\" -> \"$(node_address 2)\";"
	run -1 grep -e "${keys[4]:0:8}" -e "$(node_address 4)" crawled
}

# listing NAME...: a peer-list frame, such as release 0.1.0 sends.
listing() {
	for name; do address_of "$name"; done |
		jq -Rnc '{type: "peer-list", peers: [inputs | split(":") | {address: .[0], port: (.[1] | tonumber)}]}' |
		ledger-encode
}

@test "it follows the lists of peers that give no details, within its bounds, and marks laggards and forks" {
	blocks 'if .height == 50 then .time += 1 else . end' >forked
	start_mock fork --chain forked --height 50
	listing fork >second
	start_mock behind --chain "$BASIC/blocks.frames" --height 57 --send second
	start_mock peer --chain "$BASIC/blocks.frames"
	listing behind peer >first
	start_mock start --chain "$BASIC/blocks.frames" --send first
	run -0 ledger-probe --dot "$(address_of start)"
	[[ $output == *'behind by 3", style=filled, fillcolor=gold'*'fork", style=filled, fillcolor=tomato'* ]]
	for bound in --max-hops=1 --max-nodes=3; do
		run -0 --separate-stderr ledger-probe --crawl --json $bound "$(address_of start)"
		[[ ${#lines[@]} == 3 && $stderr == *"were not visited"* ]]
	done
}

@test "the probe says that a chain is stuck, and a peer's text stays text" {
	hash=$(printf '1%.0s' {1..128})
	ledger-encode >script <<-EOF
		{"type":"status","chainId":"$hash","height":0,"tipHash":"$hash"}
		{"type":"details","release":"9\\"\\u001b","stuckMillis":12500,"links":[]}
	EOF
	start_mock peer --no-status --features 32 --send script
	ledger-probe --json "$(address_of peer)" | all_hold '.[0] | .stuckMillis == 12500 and .release == "9??"'
	run -0 ledger-probe --count 1 "$(address_of peer)"
	[[ ${lines[0]} == *"STATE  at 2"*Z && ${lines[1]} == *" ok (stuck for 12 s)" ]]
}
