#!/usr/bin/env bash
# run.sh [SUITE...]: tests the programs of $BUILD against each release, from the top of the tree.
# It builds the release from git history, and then runs mixed.bats, which uses old and new programs
# together, and the release's own bats files, which are given the new programs. A SUITE is the name
# of one of those files; the default is all of them.
set -euo pipefail

here=test/upgrade
build=$(realpath "${BUILD:-build}")
passed=0 failed=0

without_comments() {
	grep -v '^\(#\|$\)' "$1"
}

# build_release COMMIT TREE: its programs, and the mock peers and other tools of its tests.
build_release() {
	local tools

	if [[ ! -e $2 ]]; then
		mkdir -p "$2.new"
		git archive "$1" | tar -x -C "$2.new"
		mv "$2.new" "$2"
	fi
	mapfile -t tools < <(cd "$2" && find test -path '*/tools/*.c' -printf 'build/test/tools/%f\n')
	# A later compiler may warn of more than the release knew, and -O1 halves the time.
	env -u MAKEFLAGS -u MAKELEVEL make -s -C "$2" -j"$(nproc)" BUILD=build WERROR= CFLAGS=-O1 \
		all "${tools[@]%.c}" >"$2.log" 2>&1 || { tail -n 30 "$2.log" && false; }
}

# leave_out LIST TREE: takes the tests that the list names out of the release's files. A line of it
# is "FILE" or "FILE: TEST", and the indented lines below give the reason.
leave_out() {
	local entry file text number=0

	while IFS= read -r entry; do
		file=$2/test/${entry%%: *}
		[[ ! -e $file ]] || text=$(<"$file")
		if [[ -e $file && $entry != *': '* ]]; then
			rm "$file"
		elif [[ -e $file && $text == *"@test \"${entry#*: }\" {"* ]]; then
			echo "${text/"@test \"${entry#*: }\" {"/"left_out_$((++number))() {"}" >"$file"
		else
			echo "$1: the release has no such test: $entry" >&2
			return 1
		fi
	done < <(without_comments "$1" | grep -v '^[[:space:]]')
}

# test_release VERSION COMMIT [SUITE...]
test_release() {
	local work=$build/upgrade/$1 tree=$build/upgrade/$1/$2 suite suites=() good bad

	echo "building release $1"
	build_release "$2" "$tree"
	# The tests are unpacked afresh, since an earlier run has edited them.
	git archive "$2" test | tar -x -C "$tree"
	leave_out "$here/$1.left-out" "$tree"

	# The tests find the new programs, and the release's own tools, in this build directory.
	mkdir -p "$work/mixed/test"
	ln -sfn "$build/bin" "$work/mixed/bin"
	ln -sfn "$tree/build/test/tools" "$work/mixed/test/tools"

	# The largest files come first, so that no long one is left to run alone at the end.
	while read -r suite; do
		[[ $# -gt 2 && " ${*:3} " != *" ${suite##*/} "* ]] || suites+=("$suite")
	done < <(echo $here/mixed.bats && find "$tree/test" -name '*.bats' -printf '%s %p\n' |
		sort -rn | cut -d ' ' -f 2-)
	BUILD=$work/mixed RELEASE=$1 RELEASE_BIN=$tree/build/bin test/run.sh "${suites[@]}" |
		sed -u "s|$tree/test|$1|; s/^[0-9]* passed, /release $1: &/" | tee "$work/log" || :
	read -r good bad < <(sed -En 's/^release .*: ([0-9]+) passed, ([0-9]+) failed.*/\1 \2/p' "$work/log")
	passed=$((passed + good)) failed=$((failed + (good + bad > 0 ? bad : 1)))
}

while read -r -u 3 version commit; do
	if git cat-file -e "$commit^{commit}" 2>/dev/null; then
		test_release "$version" "$commit" "$@"
	else
		echo "release $version is skipped: this copy's git history lacks commit ${commit:0:7}"
	fi
done 3< <(without_comments $here/releases)

echo "$passed passed, $failed failed"
((failed == 0))
