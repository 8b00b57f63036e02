#!/usr/bin/env bats
# What a program reports is on its disk, whatever happens to the files around it.
# shellcheck disable=SC2154 # bats sets $stderr
# shellcheck disable=SC2030,SC2031 # each test sets its own LOG

load ../support/helpers
load ../support/vectors

LARGEST_RECORD=355334

has_halted_for() {
	holds ".status == \"halted\" and (.reason | test(\"$1\"))" api 1 /health &&
		logged node1 "halted: .*$1"
}

# Sets LOG to the block log of a new directory, data, that holds the basic chain.
import_chain() {
	use_chain chain-basic
	ledger-replay "${RULES[@]}" --into data "$CHAIN/blocks.frames" >/dev/null
	LOG=$(echo data/ledger/*/blocks.log)
}

# The tools say 3, that the input was cut, where --check passes a log with an unfinished write.
is_torn_for_all() {
	run -0 ledger-node "${RULES[@]}" --data data --check
	[[ $output == *"an unfinished write"* ]]
	run -3 ledger-decode "$LOG"
	[[ $output == *"an unfinished write"* ]]
	run -3 ledger-replay "${RULES[@]}" "$LOG"
}

is_damaged_for_all() {
	run -1 ledger-node "${RULES[@]}" --data data --check
	run -1 ledger-decode "$LOG"
	[[ $output == *damaged* ]]
	run -1 ledger-replay "${RULES[@]}" "$LOG"
}

append_notes() {
	seq "$1" | sed 's/.*/{"type":"note","n":&}/' |
		ledger-feed append --cap "$(printf %064d 1)" --key key --feed feed
}

entries_kept() {
	ledger-feed read --cap "$(printf %064d 1)" feed | wc -l
}

@test "a node whose log is replaced halts before it reports another commit" {
	make_network 1
	# With no tick in time, only the commit itself can notice.
	start_node 1 --tick-millis 30000 --grace-millis 1
	wait_for_height 1 1
	log=$(ledger_file 1 blocks.log)
	cp "$log" copy
	mv copy "$log"
	run ! pay 1 --timeout 2
	wait_until has_halted_for 'blocks.log: was replaced'
	holds '.height == 1' ctl 1 info --json
}

@test "an idle node halts when its directory is deleted" {
	start_network 1
	rm -r "$NET/node1/ledger"
	wait_until has_halted_for 'blocks.log: was deleted'
}

@test "damage that a read has met halts the node, with its place and the remedy" {
	start_network 1
	pay 1
	printf XXXX | dd of="$(ledger_file 1 blocks.log)" bs=1 seek=100 conv=notrunc
	run -1 ctl 1 block 1
	wait_until has_halted_for 'damaged at byte 0, height 1.*--repair'
}

@test "zeros are an unfinished write only up to the size of one record, for every reader" {
	import_chain
	truncate -s +$LARGEST_RECORD "$LOG"
	is_torn_for_all
	truncate -s +1 "$LOG"
	is_damaged_for_all

	truncate -s 0 "$LOG"
	truncate -s 4096 "$LOG"
	is_torn_for_all
}

@test "a record that fails its checksum is torn only if it is the last, for every reader" {
	import_chain
	printf XXXX | dd of="$LOG" bs=1 seek=$(($(stat -c %s "$LOG") - 10)) conv=notrunc
	is_torn_for_all
	run -3 ledger-decode <(cat "$LOG")
	printf X >>"$LOG"
	is_damaged_for_all
	run -1 ledger-decode <(cat "$LOG")
}

@test "damage to a log's first bytes is damage, for every reader" {
	import_chain
	printf XXXX | dd of="$LOG" conv=notrunc
	is_damaged_for_all
}

@test "a hole inside an open group is torn, for every reader" {
	use_chain chain-basic
	mkfifo input
	spawn import ledger-replay "${RULES[@]}" --into data input
	exec {writer}>input
	cat "$CHAIN/blocks.frames" >&"$writer"
	wait_until sh -c "cmp data/ledger/*/blocks.log '$CHAIN/blocks.log'"
	crash import
	LOG=$(echo data/ledger/*/blocks.log)
	group=${LOG%/*}/open.group
	start=$(head -c 8 "$group" | od -An --endian=big -tu8)
	printf XXXX | dd of="$LOG" bs=1 seek=$((start)) conv=notrunc
	is_torn_for_all
	rm "$group"
	is_damaged_for_all
}

@test "a node writes through symbolic links, and keeps them" {
	start_network 2
	stop node1
	mkdir volume
	touch "$NET/node1/rest.token" "$NET/node1/capture"
	links=("$(ledger_file 1 sign.state)" "$(ledger_file 1 blocks.log)" "$(ledger_file 1 index.db)"
		"$NET/node1/rest.token" "$NET/node1/capture")
	for link in "${links[@]}"; do
		mv "$link" volume
		ln -s "$PWD/volume/${link##*/}" "$link"
	done
	echo older | tee volume/capture >volume/index.db
	cp -r volume before
	start_node 1 --capture "$NET/node1/capture"
	pay 1
	[[ -s volume/rest.token ]]
	stop node1
	for link in "${links[@]}"; do [[ -L $link && -e $link ]]; done
	for name in sign.state blocks.log index.db capture; do run -1 cmp {before,volume}/$name; done
	[[ ! -s volume/rest.token && $(<volume/capture.1) == older ]]
}

@test "a dangling link is refused, and nothing is made behind it" {
	import_chain
	mkdir volume
	for link in "$LOG" "${LOG%/*}" data; do
		rm -r "$link"
		ln -s "$PWD/volume/missing" "$link"
		run -2 ledger-replay "${RULES[@]}" --into data "$CHAIN/blocks.frames"
		[[ $output == *"$link: is a symbolic link to $PWD/volume/missing, which is missing"* ]]
	done
	ledger-keygen key
	ln -s volume/missing feed
	run -2 append_notes 1
	ledger-replay "${RULES[@]}" --into good "$CHAIN/blocks.frames"
	run -2 ledger-fetch --output feed good
	[[ $output == *"symbolic link"* && ! -e volume/missing ]]
}

@test "a feed's log stays behind its link when it is written anew" {
	ledger-keygen key
	append_notes 3
	mv feed/feed.log elsewhere
	ln -s ../elsewhere feed/feed.log
	cp elsewhere before
	ledger-feed prune --cap "$(printf %064d 1)" --feed feed --content --seqnos 2:2
	[[ -L feed/feed.log ]]
	run -1 cmp before elsewhere
}

@test "append on a full disk prints the id of each entry that stands, and of no other" {
	ledger-keygen key
	# The disk fills inside an entry at some sizes, and inside its content at others.
	for kib in 1 2 3 4 5 6 7 8; do
		rm -rf feed
		run -1 --separate-stderr eval "ulimit -f $kib; append_notes 100"
		[[ $stderr == *"feed.log: cannot write"* ]]
		((${#lines[@]} > 0 && ${#lines[@]} == $(entries_kept)))
	done
}

@test "append that is stopped by a signal prints the id of each entry that stands" {
	ledger-keygen key
	seq 500000 | sed 's/.*/{"type":"note","n":&}/' >notes
	spawn append sh -c "exec ledger-feed append --cap $(printf %064d 1) --key key --feed feed notes >ids"
	wait_for_log append 'began the feed'
	signal append TERM
	wait_until has_ended append
	(($(wc -l <ids) == $(entries_kept) && $(wc -l <ids) < 500000))
}
