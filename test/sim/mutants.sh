#!/usr/bin/env bash
# mutants.sh DIRECTORY: plants each fault of test/sim/mutants in a copy of the source there, and
# fails unless the simulator catches every one within $SEEDS seeds.
set -euo pipefail

copy=$1
seeds=${SEEDS:-3000}
patches=$PWD/test/sim/mutants
simulator=build/test/tools/simulate
survivors=0

rm -rf "$copy"
mkdir -p "$copy"
cp -R Makefile cmd lib share test "$copy"
cd "$copy"

for patch in "$patches"/*.patch; do
	patch --quiet --no-backup-if-mismatch -p0 <"$patch"
	env -u MAKEFLAGS make -s -j"$(nproc)" BUILD=build WERROR= $simulator >/dev/null
	verdict=$($simulator -s "$seeds" | tail -n 1) || :
	if [[ $verdict == "seed "*" failed: "* ]]; then
		printf 'caught    %s\n          %s\n' "$(head -n 1 "$patch")" "$verdict"
	else
		printf 'SURVIVED  %s\n          %s\n' "$(head -n 1 "$patch")" "$verdict"
		survivors=$((survivors + 1))
	fi
	patch --quiet --no-backup-if-mismatch -p0 --reverse <"$patch"
done
((survivors == 0))
