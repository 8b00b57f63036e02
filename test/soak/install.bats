#!/usr/bin/env bats
# Installing as a newcomer does.

load ../support/helpers

@test "installed from a clone of a local git URL, the programs run the demo" {
	[[ -n ${SOAK:-} ]] || skip "it builds everything again, so only make soak runs it"
	git clone -q "file://$TOP" clone
	env -u BUILD make -s -C clone -j2 install PREFIX="$PWD/installed"
	rm -rf clone
	claim_ports
	DEMO_PORT=$PORT PATH=$PWD/installed/bin:/usr/bin:/bin installed/share/ledgerkit/demo.sh | grep '^verified'
}
