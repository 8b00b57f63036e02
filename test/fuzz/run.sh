#!/usr/bin/env bash
# run.sh BUILD TASK NAME...: does one of these with each fuzzer in turn.
#   SECONDS  fuzzes for that long, from its saved corpus and from seeds made of test/data
#   replay   runs it once over its saved corpus
#   save     replaces its saved corpus by the fewest inputs in BUILD that cover as much
# Corpora, logs and inputs that fail stay in BUILD.
set -euo pipefail

build=$1 task=$2
shift 2
saved=test/data/fuzz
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
	case $1 in
	frames) frames_as_json | each_line "$1" ledger-encode ;;
	json) frames_as_json | each_line "$1" cat ;;
	link) frames_as_json | each_line "$1" after_features ;;
	blocks) ledger-decode --json --blocks $chain/blocks.log | each_line "$1" bare_block ;;
	block_log) jq -r '.blockLogs[].file' test/data/ledger/objects.json | each_line "$1" unhex ;;
	spork) gzip -dc test/data/spork/bodies.json.gz | jq -r '.cases[].body' | each_line "$1" unhex ;;
	snapshot) cat $chain/snapshot.bin >"$corpus/$1/seed" ;;
	esac
}

# Adds the saved corpus, if there is one yet, to that in BUILD.
restore() {
	mkdir -p "$corpus/$1"
	[[ ! -e $saved/$1.tar.gz ]] || tar -xzf "$saved/$1.tar.gz" -C "$corpus/$1"
}

# fuzzer NAME ARGUMENT...
fuzzer() {
	"$build/fuzzers/$1" -max_len=10000 -timeout=20 -rss_limit_mb=1024 \
		-artifact_prefix="$build/$1-" "${@:2}"
}

fuzz() {
	restore "$1" && seed "$1" && fuzzer "$1" -max_total_time="$task" "$corpus/$1"
}

replay() {
	tar -xzf "$saved/$1.tar.gz" -C "$scratch" && fuzzer "$1" -runs=0 "$scratch"
}

# An input is kept for a new branch, not for a new count of one, which keeps the archive small.
save() {
	restore "$1" && fuzzer "$1" -merge=1 -use_counters=0 "$scratch" "$corpus/$1" &&
		tar -cf - -C "$scratch" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner . |
		gzip -9n >"$saved/$1.tar.gz"
}

action=$task scratch=$build/scratch failed=0
[[ $task == replay || $task == save ]] || action=fuzz
for name; do
	rm -rf "$scratch" && mkdir "$scratch"
	if "$action" "$name" 2>"$build/$name.log"; then
		printf 'ok     %-12s %s
' "$name" "$(grep -aE 'DONE|new files with' "$build/$name.log" | tail -n 1)"
	else
		printf 'FAILED %s
' "$name"
		tail -n 60 "$build/$name.log"
		failed=$((failed + 1))
	fi
done
echo "$(($# - failed)) passed, $failed failed"
((failed == 0))
