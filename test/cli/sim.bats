#!/usr/bin/env bats
# The simulator's short form. make sim runs any number of seeds.

load ../support/helpers

@test "1,000 seeds keep every rule of safety and liveness, and reach every situation" {
	run -0 simulate -s 1000 -j 2
	[[ ${lines[0]} == "1000 seeds passed: "* ]]
	((${#lines[@]} > 20))
	for situation in "${lines[@]:1}"; do
		read -r seeds _ <<<"$situation"
		((seeds > 0))
	done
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

@test "with locking removed, the fork check fires within 100 seeds" {
	run -0 simulate -F -s 100
	run -1 simulate-no-locks -F -s 100
	[[ ${lines[-1]} == "seed "*" failed: S1: fork: "* ]]
}

@test "with over a third of the keys hostile, both twins and the adversary fork within 100 seeds" {
	run -1 simulate -F -H -k -s 100
	by_twins=0 by_adversary=0
	for failure in "${lines[@]:0:20}"; do
		[[ $failure =~ ^seed\ ([0-9]+)\ failed:\ S1:\ fork ]]
		if [[ $(simulate -F -H -t -f "${BASH_REMATCH[1]}") == *"is a twin"* ]]; then
			by_twins=1
		else
			by_adversary=1
		fi
	done
	((by_twins && by_adversary))
}

@test "every planted fault still finds its place in the source" {
	mapfile -t names < <(sed -n 's/^name: //p' "$TOP/test/sim/planted-faults.txt")
	((${#names[@]} > 0))
	for name in "${names[@]}"; do "$TOP/test/sim/plant.sh" "$name" planted; done
	run -1 "$TOP/test/sim/plant.sh" unheard-of planted
}
