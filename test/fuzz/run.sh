#!/usr/bin/env bash
# run.sh BUILD SECONDS NAME...: seeds each fuzzer from test/data, and runs them in turn.
# Corpora, logs and inputs that fail stay in BUILD.
set -euo pipefail

build=$1 seconds=$2
shift 2
chain=test/data/ledger/chain-full
corpus=$build/corpus

unhex() {
	tr -d '\n' | tr a-f A-F | basenc --base16 -d
}

# each_line NAME COMMAND...: makes a seed of each line on stdin.
each_line() {
	local line number=0

	while read -r line; do
		number=$((number + 1))
		"${@:2}" <<<"$line" >"$corpus/$1/seed-$number"
	done
}

frames_as_json() {
	cat test/data/odd-frames.jsonl
	jq -r '.. | .frame? // empty' test/data/ledger/objects.json | unhex | ledger-decode --json
}

# A batch of one block has 26 bytes before it.
bare_block() {
	ledger-encode | tail -c +27
}

after_features() {
	printf '\0\377'
	{ grep '"features"' test/data/odd-frames.jsonl && cat; } | ledger-encode
}

seed() {
	mkdir -p "$corpus/$1"
	case $1 in
	frames) frames_as_json | each_line "$1" ledger-encode ;;
	json) frames_as_json | each_line "$1" cat ;;
	link) frames_as_json | each_line "$1" after_features ;;
	blocks) ledger-decode --json --blocks $chain/blocks.log | each_line "$1" bare_block ;;
	block_log) jq -r '.blockLogs[].file' test/data/ledger/objects.json | each_line "$1" unhex ;;
	snapshot) cat $chain/snapshot.bin >"$corpus/$1/seed" ;;
	feed | sign_state) cp test/data/fuzz/"$1"/* "$corpus/$1" ;;
	esac
}

failed=0
for name; do
	seed "$name"
	if "$build/fuzzers/$name" -max_total_time="$seconds" -max_len=8192 -timeout=20 \
		-rss_limit_mb=1024 -artifact_prefix="$build/$name-" "$corpus/$name" \
		2>"$build/$name.log"; then
		printf 'ok     %-12s %s\n' "$name" "$(grep -a DONE "$build/$name.log")"
	else
		printf 'FAILED %s\n' "$name"
		tail -n 60 "$build/$name.log"
		failed=$((failed + 1))
	fi
done
echo "$(($# - failed)) passed, $failed failed"
((failed == 0))
