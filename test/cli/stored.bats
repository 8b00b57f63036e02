#!/usr/bin/env bats
# What each release wrote must open whole in this one. test/upgrade/store.sh made the files of
# test/data/stored/VERSION, together with what that release's own programs read from them.
# shellcheck disable=SC2016 # jq's variables

load ../support/helpers

# for_each_release FUNCTION: runs it on a copy of the files, with $STORED naming the originals.
for_each_release() {
	local number

	claim_ports
	export NET=$PWD/net GENESIS=$PWD/net/genesis.json
	for STORED in "$DATA"/stored/[0-9]*; do
		rm -rf net
		# Git keeps no file private, and the stored ports may be taken.
		(umask 077 && cp -r --no-preserve=mode "$STORED/net" net)
		for number in 1 2; do
			jq --argjson port $((PORT + number - 1)) --arg peer "$(node_address $((3 - number)))" \
				'.netport = $port | .restport = $port + 100 | .peer = [$peer]' \
				"$STORED/net/node$number/node.json" >"$(node_config $number)"
		done
		"$1"
	done
}

# reads_as FILE: stdin has as many objects as the stored file, each with every member unchanged.
reads_as() {
	jq -es --slurpfile old "$STORED/$1" '. as $new | length == ($old | length) and length > 0 and
		all($old | paths(type != "object" and type != "array"); . as $path |
			($new | getpath($path)) == ($old | getpath($path)))'
}

has_stored_history() {
	ctl 1 history "$BOB" --json | reads_as history.jsonl
}

check_directory() {
	local number height size
	height=$(jq .height "$STORED/replay.json")
	size=$(stat -c %s "$(ledger_file 1 blocks.log)")
	BOB=$(ledger-keygen --show net/bob.key)

	ledger-node --config "$(node_config 1)" --check
	ledger-fetch net/node1 | ledger-replay --genesis "$GENESIS" --json | reads_as replay.json
	for number in 1 2; do start_node $number; done
	for number in 1 2; do ctl $number wait --voting --height "$height" --timeout "$PATIENCE"; done
	wait_until has_stored_history
	pay 2
	wait_until holds '.balance == "1000004.50000003"' ctl 1 balance "$BOB" --json
	for number in 1 2; do stop node$number; done
	cmp -n "$size" "$STORED"/net/node1/ledger/*/blocks.log "$(ledger_file 1 blocks.log)"
	cmp "$STORED/net/node1/rest.crt" net/node1/rest.crt
	in_no_log ' warn .*(sitting out|in doubt|damaged)| error '
	# The index migrates by being rebuilt, but its version must be the only cause.
	[ "$(cat .processes/*.log | grep rebuilding | grep -vc 'of an earlier release')" -eq 0 ]
}

@test "a release's data directories keep their chain and history, and their validators go on" {
	for_each_release check_directory
}

check_capture() {
	local capture=$STORED/capture.frames

	ledger-decode --json "$capture" >decoded
	reads_as capture.jsonl <decoded
	ledger-encode decoded | cmp - "$capture"
	ledger-replay --genesis "$GENESIS" --consensus --json "$capture" |
		jq -es --slurpfile tip "$STORED/replay.json" \
			'map(select(.decided)) | length == $tip[0].height and last.hash == $tip[0].tipHash'
}

@test "a release's capture decodes as it did, encodes back, and decides every height" {
	for_each_release check_capture
}

has_entries() {
	(($(ledger-feed read "$1" | wc -l) > $2))
}

check_journal() {
	local journal author entries
	journal=$(ledger_file 1 journal)
	author=$(ledger-keygen --show net/node1/validator.key)
	entries=$(wc -l <"$STORED/journal.jsonl")
	BOB=$(ledger-keygen --show net/bob.key)

	ledger-feed read "$journal" | reads_as journal.jsonl
	ledger-feed verify --genesis "$GENESIS" --open --author "$author" "$journal"
	start_node 1 --journal
	start_node 2
	ctl 1 wait --voting --timeout "$PATIENCE"
	pay 1
	wait_until has_entries "$journal" "$entries"
	stop node1
	stop node2
	ledger-feed verify --genesis "$GENESIS" --open --author "$author" "$journal"
	ledger-feed read "$journal" >entries
	head -n "$entries" entries | reads_as journal.jsonl
}

@test "a release's journal reads as it did, and a node goes on writing it" {
	for_each_release check_journal
}
