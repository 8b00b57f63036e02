#!/usr/bin/env bats
# A node says what is happening: in its log, in health, in ledger-ctl validators and to Prometheus.

load ../support/helpers
load ../support/trials

key_of() {
	ledger-keygen --show "$NET/node$1/validator.key"
}

@test "a restarted validator blames nobody, and the log tells of a quorum lost and back" {
	export NODE_FLAGS='--tick-millis 100'
	start_network 3
	wait_for_log node1 'health is now current'
	stop node3
	start_node 3 --grace-millis 600000
	wait_until holds '.reason | test("own vote")' api 3 /health
	run -0 ctl 3 why
	[[ $output == *"during its grace"* && $output != *missing* && $output != *"to try"* ]]

	stop node3
	start_node 3
	wait_until holds '.role == "voting" and .peers == 2' api 3 /health
	wait_until holds '.status != "alone"' api 3 /health
	ctl 3 health
	wait_for_log node3 'the role is now voting'

	stop node2
	stop node3
	wait_for_log node1 'warn +the quorum is lost'
	start_node 2 --grace-millis 100
	start_node 3 --grace-millis 100
	wait_for_log node1 'the quorum is back after [0-9]+ s; health is now current'
	[ "$(grep -c 'the quorum is' "$(log_of node1)")" = 2 ]
}

@test "validators shows who has missed its turn and its votes, and how an election stands" {
	start_network 4 --round-millis 3600000
	stop node3
	ctl 1 vote --key "$NET/node1/validator.key" --candidate "$BOB" --add --wait
	ctl 1 vote --key "$NET/node2/validator.key" --candidate "$BOB" --add --wait
	holds '.height == 3 and .recentHeights == 3 and .quorum == 3 and
		([.validators[].proposalsMade] | add) == 3 and
		(.validators[2] | .proposalsMissed > 0 and .votesMissed >= 2) and
		([.validators[0, 1, 3].votesMade] | min) >= 2 and
		all(.validators[]; .votesMade + .votesMissed + .votesLeftOut == 3)' ctl 1 validators --json
	holds ".motions == [{candidate: \"$BOB\", action: \"add\", votes: 2}] and
		.roundLeftMillis > 0 and .roundLeftMillis < 3600000" ctl 1 validators --json
	ctl 1 validators >table
	grep -E "^$(key_of 3) +[01] +[1-3] +[01] +[23] " table
	grep -E '^round [0-9]+ ends in 0:[0-9]{2}:[0-9]{2}$' table
	grep -x "add $BOB: 2 of the 3 votes that it needs" table
	api 1 /metrics | grep -x "ledger_validator_votes_total{validator=\"$(key_of 3)\",outcome=\"missed\"} [23]"
}

# has_samples QUERY: Prometheus finds a number for it.
has_samples() {
	holds 'any(.data.result[]; .value[1] != "NaN")' curl -sS --noproxy '*' \
		--data-urlencode "query=$1" "http://127.0.0.1:$((PORT + 119))/api/v1/query"
}

@test "each query of the dashboard finds data in a Prometheus that scrapes two nodes" {
	command -v prometheus || skip "prometheus is not installed"
	make_network 1 --round-millis 3600000
	step_clocks 0 1
	start_node 1 --openport $((PORT + 110)) --openhost 127.0.0.1 --grace-millis 100
	wait_for_height 1 1
	start_observer 2 --no-discovery --openport $((PORT + 111)) --openhost 127.0.0.1
	cat >prometheus.yml <<-END
		global: {scrape_interval: 500ms, evaluation_interval: 1s}
		rule_files: [$TOP/share/alerts.yml]
		scrape_configs:
		  - job_name: ledgerkit
		    static_configs: [{targets: ["127.0.0.1:$((PORT + 110))", "127.0.0.1:$((PORT + 111))"]}]
	END
	spawn prometheus prometheus --config.file prometheus.yml --storage.tsdb.path series \
		--web.listen-address "127.0.0.1:$((PORT + 119))"
	# A rate needs a sample from before the event.
	wait_until has_samples 'count(ledger_height) == 2'
	ctl 1 vote --key "$NET/node1/validator.key" --candidate "$BOB" --add --wait
	pay 1
	ctl 2 peer-add "$(node_address 1)"

	jq -r '.panels[].targets[].expr | gsub("\\$instance"; ".+") | gsub("\\$__rate_interval"; "5m")' \
		"$TOP/share/dashboard.json" >queries
	(($(wc -l <queries) > 20))
	while read -r query; do wait_until has_samples "$query"; done <queries
	has_samples "$(jq -r '.templating.list[1].query | scan("ledger_\\w+")' "$TOP/share/dashboard.json")"
	wait_until has_samples "ledger_file_bytes{file=\"blocks.log\"} == $(stat -c %s "$(ledger_file 1 blocks.log)")"
	has_samples 'ledger_frames_total{type="block-batch", direction="received"} > 0'
	run -1 has_samples 'ALERTS{alertstate="firing"}'

	step_clocks 3600 1
	wait_for_log node1 "the validators number 2, and a quorum 2; added $BOB"
	holds '.motions == [] and [.validators[].proposalsMade > 0] == [true, false]' ctl 1 validators --json
}

@test "the alerts fire for a crash loop, missed votes and a filling disk, and not for their like" {
	command -v promtool || skip "promtool is not installed"
	promtool test rules "$TOP/test/support/alerts-test.yml"
}
