#!/usr/bin/env bats
# Journals, mirrors and pulls, on real nodes.
# shellcheck disable=SC2154,SC2030,SC2031 # bats sets $stderr, and each test has its own variables

load ../support/helpers
load ../support/vectors
load ../support/mock

feed() {
	ledger-feed "$1" --genesis "$GENESIS" "${@:2}"
}

# observe I OPTION...: starts an observer.
observe() {
	start_node "$1" --genesis "$GENESIS" --data "$NET/node$1" "${@:2}"
}

# Observers of the basic chain need no validator, and ME is the author of their feeds.
without_validators() {
	claim_ports
	use_chain chain-basic
	export NET=$PWD GENESIS=$CHAIN/genesis.json
	ME=$(ledger-keygen me.key)
}

# directory_of I
directory_of() {
	echo "$NET/node$1/ledger/$(ledger-genesis --json --show "$GENESIS" | jq -r '.chainId[:16]')"
}

# notes DIR FIRST LAST
notes() {
	seq "$2" "$3" | sed 's/.*/{"type":"note","timestamp":&}/' |
		feed append --key me.key --feed "$1" >/dev/null
}

# pull I DIR OPTION...
pull() {
	feed pull --author "$ME" --json --feed "$2" "$(node_address "$1")" "${@:3}"
}

# members DIR FILTER
members() {
	ledger-feed read "$1" | jq -r "$2 // empty" | paste -sd ' '
}

# has_members DIR FILTER EXPECTED
has_members() {
	[ "$(members "$1" "$2")" = "$3" ]
}

@test "a third node gets the first one's journal from a mirror, after the first has gone" {
	NODE_FLAGS=--journal start_network 1
	ME=$(ledger-keygen --show "$NET/node1/$(jq -r .key "$(node_config 1)")")
	observe 2 --peer "$(node_address 1)" --mirror "$ME"
	transfers 0 900 | send_to 1
	wait_until has_committed 1 transfer 900
	wait_until sh -c "ledger-fetch $(node_address 1) | ledger-replay --genesis '$GENESIS' --json |
		jq -e '.unpaidFees | tonumber == 0'"
	heights=$(seq -s ' ' "$(probed 1 height)")
	wait_until has_members "$(directory_of 2)/mirrors/$ME" 'select(.attachments[0].held).content.height' "$heights"
	stop node1

	observe 3 --peer "$(node_address 2)" --mirror "$ME"
	wait_until has_members "$(directory_of 3)/mirrors/$ME" 'select(.attachments[0].held).content.height' "$heights"
	pull 3 copy --attachments
	feed verify --open --author "$ME" copy
	ledger-feed export copy | cmp - <(ledger-feed export "$(directory_of 1)/journal")
	[ "$(members copy .content.hash)" = \
		"$(ledger-fetch "$NET/node1" | ledger-decode --json --blocks | jq -r .hash | paste -sd ' ')" ]
}

@test "a journal goes on after a crash, and begins anew once it has ended or lost its tail" {
	without_validators
	journal=$(directory_of 1)/journal
	ledger-replay --genesis "$GENESIS" --into node1 --heights :20 "$CHAIN/blocks.frames"
	observe 1 --journal --key me.key
	wait_until has_members "$journal" .content.height "$(seq -s ' ' 20)"
	crash node1
	ledger-replay --genesis "$GENESIS" --into node1 "$CHAIN/blocks.frames"
	observe 1 --journal --key me.key
	wait_until has_members "$journal" .content.height "$(seq -s ' ' 60)"
	stop node1

	ledger-feed end --key "$journal/feed.key" --feed "$journal"
	observe 1 --journal --key me.key
	logged node1 'journal.1, and a new one begins: it has ended'
	feed pull --author "$(members "$journal.1" 'select(.seqno == 1).author')" --feed old "$(node_address 1)"
	stop node1
	truncate -s -10 "$journal/feed.log"
	observe 1 --journal --key me.key
	[ "$(for d in "$journal"*; do ledger-keygen --show "$d/feed.key"; done | sort -u | wc -l)" = 3 ]
	pull 1 new
}

@test "evidence is recorded once, and a halt does not end the journal" {
	without_validators
	ledger-replay --genesis "$GENESIS" --into node1 --heights :3 "$CHAIN/blocks.frames"
	echo "a fork was seen" >"$(directory_of 1)/halted"
	ledger-decode --json --type prevote "$CHAIN/traffic.frames" | sed -n 1p | ledger-encode >ballot
	cat ballot <(sign-nil "$CHAIN" <ballot) >"$(directory_of 1)/evidence.frames"
	observe 1 --journal --key me.key
	wait_until has_members "$(directory_of 1)/journal" .content.type "same-as block block block evidence halt"
	stop node1
	observe 1 --journal --key me.key
	wait_until has_members "$(directory_of 1)/journal" .content.type "same-as block block block evidence halt halt"
	pull 1 copy --attachments
	ledger-feed read copy --seqnos 5 --attachment 1 | cmp - <(tail -c +13 ballot)
	[[ $(members copy 'select(.status == 0).content.reason') == *"a fork was seen"* ]]
}

@test "a new offence is recorded although the evidence file has lost the earlier ones" {
	without_validators
	ledger-decode --json --type prevote --heights 1 "$CHAIN/traffic.frames" | sed -n 1p | ledger-encode >ballot
	cat ballot <(sign-nil "$CHAIN" <ballot) >offence
	for expected in "same-as evidence" "same-as evidence evidence"; do
		observe 1 --journal --key me.key
		ledger-replay --peer "$(node_address 1)" offence
		wait_until has_members "$(directory_of 1)/journal" .content.type "$expected"
		stop node1
		rm "$(directory_of 1)/evidence.frames"
	done
}

@test "a pull takes a range, one entry, the rest, and blobs within its limit" {
	without_validators
	served=$(directory_of 1)/mirrors/$ME
	notes "$served" 1 3000
	head -c 2000000 /dev/urandom >large
	feed append --key me.key --feed "$served" --attach large <<<'{"type":"file"}'
	observe 1 --mirror "$ME"

	pull 1 sparse --seqnos 23
	has_members sparse .seqno "1 4 13 17 21 22 23 24 25 26 39 40"
	pull 1 by-id --id "$(members sparse 'select(.seqno == 23).id')"
	has_members by-id .seqno "1 4 13 17 21 22 23 24 25 26 39 40"
	[ "$(pull 1 sparse --attachments --max-blob 1999999 | jq -c '[.entries, .oversizedBlobs]')" = "[2989,1]" ]
	pull 1 sparse --blob "$(members sparse '.attachments[0].hash')"
	ledger-feed read sparse --attachment 1 | cmp - large
	run -1 pull 1 sparse --seqnos 4000
	ME=$(ledger-keygen other.key)
	run -1 pull 1 other
	[[ $output == *"does not hold that feed"* ]]
}

@test "a live pull follows a journal as it grows, and a node without feeds says so" {
	without_validators
	ledger-replay --genesis "$GENESIS" --into node2 "$CHAIN/blocks.frames"
	observe 1 --journal --key me.key --peer "$(node_address 2)"
	spawn pull ledger-feed pull --genesis "$GENESIS" --author "$ME" --live --feed copy "$(node_address 1)"
	wait_until has_members copy .content.type same-as
	observe 2
	wait_until has_members copy .content.height "$(seq -s ' ' 60)"
	stop pull
	run -1 pull 2 copy
	[[ $output == *"serves no feeds"* ]]
}

@test "two replicas that were fed a forked feed both end with the proof" {
	without_validators
	notes one 1 5
	cp -r one two
	notes one 10 10
	notes two 20 22
	mkdir -p "$(directory_of 1)/mirrors" "$(directory_of 2)/mirrors"
	cp -r one "$(directory_of 1)/mirrors/$ME"
	cp -r two "$(directory_of 2)/mirrors/$ME"
	observe 1 --mirror "$ME"
	observe 2 --mirror "$ME" --peer "$(node_address 1)"
	for i in 1 2; do
		wait_for_log "node$i" 'forks at entry 6; the proof is kept'
		run -1 --separate-stderr pull $i "copy$i"
		[ "$(jq .fork <<<"$output")" = 6 ]
	done
}

@test "a peer that sends a bad feed request is hung up on, and others are still served" {
	without_validators
	observe 1 --journal --key me.key
	jq -nc '{type: "request-by-id", requestId: ("0" * 16), id: ("sha256:" + "1" * 64), flags: 0}' |
		ledger-encode >request
	run -1 timeout "$PATIENCE" bash -c "ledger-talk --quiet-millis 0 $(node_address 1) request >heard"
	[[ $output == *"it closed the connection: "*request* ]]
	pull 1 copy | jq -e '.entries > 0'
}

@test "a node serves its first 16 retired journals" {
	without_validators
	mkdir -p "$(directory_of 1)"
	for number in {1..17}; do
		rm me.key
		authors[number]=$(ledger-keygen me.key)
		notes "$(directory_of 1)/journal.$number" 1 1
	done
	ledger-keygen node.key
	observe 1 --journal --key node.key
	ME=${authors[16]} pull 1 served
	ME=${authors[17]} run -1 pull 1 unserved
	[[ $output == *"does not hold that feed"* ]]
}

@test "a node sends up to 64 KiB of attachments with their entry, and more by hash" {
	without_validators
	notes "$(directory_of 1)/mirrors/$ME" 1 1
	for size in 65536 65537; do
		head -c $size /dev/zero >"file$size"
		feed append --key me.key --feed "$(directory_of 1)/mirrors/$ME" --attach "file$size" \
			<<<'{"type":"file"}'
	done
	observe 1 --mirror "$ME" --capture seen
	pull 1 copy --attachments
	stop node1
	ledger-feed read copy --attachment 1 | cmp - <(cat file65536 file65537)
	ledger-decode --json --type blob-get seen | jq -r .hash | sort -u >asked
	[ "$(cat asked)" = "$(members copy 'select(.seqno == 3).attachments[0].hash')" ]
}
