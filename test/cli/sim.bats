#!/usr/bin/env bats
# The simulator's short form. make sim runs any number of seeds.

load ../support/helpers

@test "300 seeds keep every rule of safety and liveness" {
	run -0 simulate -s 300
	[[ $output == "300 seeds passed: "* ]]
}

@test "a network of 20 validators gets through a storm" {
	run -0 simulate -v 20 -s 2
}

@test "a seed tells the same story each time" {
	simulate -f 7 -t | sed '$d' >first
	simulate -f 7 -t | sed '$d' >second
	grep -q 'committed block' first
	cmp first second
}

@test "every planted fault still applies to the source" {
	for patch in "$TOP"/test/sim/mutants/*.patch; do
		patch --dry-run --fuzz=0 -p0 -d "$TOP" <"$patch"
	done
}
