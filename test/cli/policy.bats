#!/usr/bin/env bats
# Nodes that disagree about policy say so.

load ../support/helpers

@test "a refused proposal is logged once and named by why, and peers tell whose policy differs" {
	make_network 2
	jq '.grants = [] | .minimumFee = "0.25"' "$NET/policy.json" >other.json
	start_node 1
	start_node 2 --policy "$PWD/other.json"
	wait_until holds '.reason | test("policy refuses.*policy-mint")' api 2 /health
	id=$(api 2 /health | grep -oE '[0-9a-f]{128}')
	for _ in {1..14}; do
		ctl 2 why >said
		grep -q "^no-quorum: .*$id: policy-mint" said
		grep -q "^policy differs: $(node_address 1) .* fee of 0.00000000" said
	done
	holds '.peers != [] and (.peers | all(.differs and .minimumFee == "0.25000000"))' api 1 /ledger/policy
	ours=$(api 1 /ledger/policy | jq -r .digest)
	[ "$(probed 1 policyDigest)" = "$ours" ]
	ledger-probe "$(node_address 1)" "$(node_address 2)" >table
	[ "$(grep -c 'other policy' table)" -eq 1 ]
	holds '.minimumFee == "0.25000000"' ledger-probe --json "$(node_address 2)"
	[ "$(grep -rh "policy refuses.*$id" "$(scratch_dir)/.processes" | wc -l)" -eq 1 ]

	# The same policy in other words has the same digest.
	jq '.grants |= reverse' "$NET/policy.json" >other.json
	kill -HUP "$(pid_of node2)"
	wait_until holds '.peers != [] and (.peers | all(.differs | not))' api 1 /ledger/policy
	wait_until holds '.status == "current" and .height == 1' api 2 /health
}
