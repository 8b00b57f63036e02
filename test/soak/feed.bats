#!/usr/bin/env bats
# A long feed: a million entries under $SOAK.

load ../support/helpers

@test "a late entry is proved, verified and pulled with at most 52 entries" {
	wanted=${SOAK:+1000000}
	wanted=${wanted:-10000}
	make_network 1
	author=$(ledger-keygen author.key)
	rules=(--genesis "$GENESIS" --author "$author")
	served=$NET/node1/ledger/$(ledger-genesis --json --show "$GENESIS" | jq -r '.chainId[:16]')/mirrors/$author
	yes '{"type":"note"}' | head -n "$wanted" |
		ledger-feed append --genesis "$GENESIS" --key author.key --feed "$served" >/dev/null

	ledger-feed prove "$wanted" "$served" >proof
	ledger-feed verify "${rules[@]}" --open --json proof | jq -e ".head == $wanted and .entries <= 52"
	start_node 1 --mirror "$author"
	ledger-feed pull "${rules[@]}" --seqnos "$wanted" --feed sparse "$(node_address 1)"
	ledger-feed export sparse | ledger-feed verify "${rules[@]}" --open --json >pulled
	ledger-feed verify "${rules[@]}" --open --json proof | jq .entries | cmp - <(jq .entries pulled)
}

@test "a mirror takes a long feed whole" {
	wanted=${SOAK:+300000}
	wanted=${wanted:-5000}
	make_network 1
	author=$(ledger-keygen author.key)
	mirror=ledger/$(ledger-genesis --json --show "$GENESIS" | jq -r '.chainId[:16]')/mirrors/$author
	seq "$wanted" | sed 's/.*/{"type":"note","number":&}/' |
		ledger-feed append --genesis "$GENESIS" --key author.key --feed "$NET/node1/$mirror" >/dev/null
	ledger-feed end --key author.key --feed "$NET/node1/$mirror"
	start_node 1 --mirror "$author"
	start_node 2 --mirror "$author" --genesis "$GENESIS" --data second --peer "$(node_address 1)"
	PATIENCE=300 wait_until sh -c "ledger-feed read second/$mirror --seqnos $((wanted + 1)) | grep end"
	ledger-feed verify --author "$author" --last "second/$mirror"
}
