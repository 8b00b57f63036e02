#!/usr/bin/env bats
# The benchmark at a hundredth of its size: that it works, and never how fast.

load ../support/helpers

bench() {
	claim_ports
	env -u COMETBFT "$BUILD/bench/ledger-bench" --dir work --shrink 100 --runs 1 --base-port "$PORT" "$@"
}

@test "every row is measured, or says that it was not run" {
	LEDGER_CPU=avx2 run -0 bench
	[ "$(grep -cE ': (holds|FALLS SHORT)$' <<<"$output")" = 28 ]
	[ "$(grep -c 'not run: COMETBFT' <<<"$output")" = 3 ]
}

@test "a wrong root fails the benchmark" {
	bench replay
	printf wrong | dd of=work/full20k-100/tip bs=1 seek=64 conv=notrunc status=none
	run -1 bench replay
	[[ $output == *"wrong tip or root"* ]]
}
