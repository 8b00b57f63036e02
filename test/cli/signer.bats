#!/usr/bin/env bats
# ledger-signer by itself, and behind a node. Its rule is tested in test/unit/sign_record.c.
# shellcheck disable=SC2030 # each test reads its own output

load ../support/helpers
load ../support/signer

sole_validator() {
	make_network 1
	use_signer 1
	read -ra SIGNER <<<"$(signer_of 1)"
	KEY=$(ledger-keygen --show "$NET/vault1/validator.key")
}

# ballot STEP HEIGHT DIGIT: a request for view 0 and the block whose hash ends in that digit.
ballot() {
	printf '{"type":"sign-ballot","step":"%s","height":%d,"view":0,"blockHash":"%0128d",' "$@"
	printf '"validator":"%064d","signature":"%0128d","validView":-1}\n' 0 0
}

# Takes requests as JSON Lines, and prints each answer's signature or reason.
answers() {
	ledger-encode | "${SIGNER[@]}" | ledger-decode --json | jq -r '.signature // .reason // empty'
}

has_role() {
	holds ".role == \"$2\" and (.roleReason // \"\" | contains(\"${3:-}\"))" api "$1" /health
}

metric() {
	api "$1" /metrics | sed -n "s/^ledger_$2 //p"
}

@test "it repeats a signature, and refuses a conflict, an older ballot, a transfer and a vote" {
	sole_validator
	signature=$(ballot prevote 5 1 | answers)
	run -0 answers < <(ballot prevote 5 2 && ballot precommit 4 1 && ballot prevote 5 1)
	[ "${lines[*]}" = "conflict older $signature" ]
	ballot prevote 5 1 | jq -c --arg key "$KEY" --arg signature "$signature" \
		'del(.step, .validView) | .type = "prevote" | .validator = $key | .signature = $signature' |
		ledger-encode | ledger-decode --genesis "$GENESIS" --json >checked
	holds '.type == "prevote" and .faults == null' cat checked
	own=(--genesis "$GENESIS" --key "$NET/vault1/validator.key")
	{
		ledger-tx transfer "${own[@]}" --to "$BOB" --amount 1 --fee 0 --nonce 0
		ledger-tx vote "${own[@]}" --candidate "$BOB" --add
	} | ledger-decode --json | answers >refusals
	[ "$(xargs <refusals)" = 'no-request no-request' ]
}

# refused STATUS PATTERN OPTION...: and nothing is written to the node.
refused() {
	run "-$1" --separate-stderr ledger-signer "${@:3}" </dev/null
	# shellcheck disable=SC2031,SC2154 # set by run
	[[ $output == '' && $stderr == *"$2"* ]]
}

@test "a record is made only by --init, and serves one key, one chain and one signer" {
	sole_validator
	own=("${SIGNER[@]:1:4}") record=$NET/vault1/record
	refused 2 '--init makes one' "${own[@]}" --state new
	[ ! -e new ]
	refused 2 exists "${own[@]}" --state "$record" --init
	refused 2 "record of key $KEY" --genesis "$GENESIS" --key "$NET/bob.key" --state "$record"
	ledger-genesis --validator "$KEY" --output other.json
	refused 2 'on chain' --genesis other.json "${SIGNER[@]:3}"
	head -c 100 "$record" >short
	refused 1 damaged "${own[@]}" --state short
	refused 2 'cannot carry both' --genesis "$GENESIS" --key - --state "$record"

	mkfifo requests
	spawn first sh -c "exec ${SIGNER[*]} <>requests >answers"
	wait_until test -s answers
	ln -s "$record" link
	refused 2 'locked by another' "${own[@]}" --state link
	rm "$record.lock"
	ballot prevote 1 1 | ledger-encode >requests
	wait_for_exit first && false
	[ "$(ledger-decode --json answers | jq -r .type)" = signer-hello ]
}

@test "it links no library for networks or databases" {
	readelf -d "$BUILD/bin/ledger-signer" | grep NEEDED >needed
	grep libsodium needed
	run -1 grep -E 'gnutls|curl|microhttpd|libuv|sqlite|cbor|secp|csv' needed
}

@test "--signer is refused beside --key and --journal, and overrides the key of a config" {
	make_network 1
	node=(ledger-node --config "$(node_config 1)" --check-config --signer true)
	run -0 "${node[@]}"
	[[ $output == *'with a signer'* ]]
	run -2 "${node[@]}" --key "$NET/bob.key"
	[[ $output == *'cannot be used together'* ]]
	run -2 "${node[@]}" --journal
	[[ $output == *'a signer vouches for nothing'* ]]
}

# from_recipe START: the line of ledgerkit-operations(7) that begins so, with this test's paths.
from_recipe() {
	sed -e ':more' -e '/\\e$/ { N; s/\\e\n *//; b more }' "$TOP/man/ledgerkit-operations.7" |
		grep -- "^$1" | sed "s|/var/lib/ledgerkit/node|$NET/node1|g"
}

@test "the recipe for a signer on another machine, with a local stand-in for ssh" {
	make_network 1
	mkdir vault bin
	cp "$GENESIS" vault && mv "$NET/node1/validator.key" vault
	echo secret >vault/passphrase
	ledger-keygen --encrypt --memory 8 --passphrase-file vault/{passphrase,validator.key}
	(cd vault && eval "$(from_recipe 'ledger-signer .*--init')")
	forced=$(from_recipe 'restrict,command=' | cut -d '"' -f 2)
	printf '#!/bin/sh\ncd %s/vault && %s\n' "$PWD" "$forced" >bin/ssh && chmod +x bin/ssh
	jq "del(.key) + {$(from_recipe '"signer":')}" "$(node_config 1)" >node.json
	mv node.json "$(node_config 1)"
	PATH=$PWD/bin:$PATH start_node 1 --heartbeat-millis 100 --tick-millis 100
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	pay 1
	spawn traffic ledger-fetch --traffic -o traffic.frames "$(node_address 1)"
	wait_until sh -c 'ledger-decode --type heartbeat traffic.frames | grep .'
}

@test "a node follows the chain while its signer is missing or hangs, and votes when it is back" {
	make_network 4
	use_signer 4 "echo \$\$ >$NET/vault4/pid && . $PWD/signer"
	echo 'echo no route to vault >&2' >signer
	for number in 1 2 3; do spawn_node $number; done
	start_node 4 --signer-timeout-millis 600000
	wait_for_height 4 1
	has_role 4 signer-down 'it has ended: no route to vault'
	run ctl 4 why
	[[ $output == *'its signer is down'*'run the command of --signer'* ]]
	(($(metric 4 signer_down) == 1 && $(metric 4 signer_failures_total) > 0))
	wait_for_log node4 'started again in 500 ms'

	echo "exec $(signer_of 4)" >signer.new && mv signer.new signer
	ctl 4 wait --voting --timeout "$PATIENCE"
	signal_signer 4 STOP
	pay 4
	stop node4
	start_node 4
	ctl 4 wait --voting --timeout "$PATIENCE"
	# From here on nothing is decided without its signatures.
	stop node1
	pay 4
	(($(metric 4 signer_down) == 0))
}

# fails_as REASON COMMAND
fails_as() {
	start_node 1 --signer "$2" "${@:3}"
	wait_for_log node1 "the signer has failed.*$1"
	stop node1
}

@test "a signer that is late or answers wrongly is stopped, and the log says why" {
	sole_validator
	"${SIGNER[@]}" </dev/null >hello
	ballot prevote 1 1 | ledger-encode | "${SIGNER[@]}" | tail -c 84 >signature
	ledger-decode --json hello | jq -c '.chainId = "0" * 128' | ledger-encode >stranger
	fails_as 'has not answered in 40 ms' 'exec sleep 600' --signer-timeout-millis 10
	fails_as 'has not answered in 100 ms' 'cat hello; exec sleep 600' --signer-timeout-millis 100
	fails_as 'has not answered in 200 ms' \
		'while dd bs=1 count=1 status=none; do sleep 0.05; done <hello' --signer-timeout-millis 50
	fails_as 'other than the answer' yes
	fails_as 'another chain' 'cat stranger -'
	fails_as 'a wrong signature' 'cat hello; head -c 184 >/dev/null; cat signature -'

	start_node 1 --signer "echo \$\$ >$NET/vault1/pid && exec ${SIGNER[*]}"
	wait_for_height 1 1
	cp "$NET/bob.key" "$NET/vault1/validator.key"
	ledger-signer "${SIGNER[@]:1:4}" --state other --init && mv other "$NET/vault1/record"
	signal_signer 1 KILL
	wait_until has_role 1 signer-down "another key, $BOB"
}

@test "a sole validator that has lost its directory cannot fork, and goes on once it has its blocks" {
	sole_validator
	start_node 1
	wait_for_height 1 1
	pay 1
	stop node1
	ledger-fetch "$NET/node1" >chain.frames
	rm -r "$NET/node1/ledger"
	start_node 1 --sign-now
	wait_until has_role 1 signer-refuses 'its record is at height 2'
	(($(metric 1 height) == 0 && $(metric 1 signer_refusals_total) > 0))
	stop node1
	ledger-replay --genesis "$GENESIS" --into "$NET/node1" chain.frames
	start_node 1 --sign-now
	ctl 1 wait --voting --timeout "$PATIENCE"
	pay 1
}

@test "a node that has forgotten a view follows its signer there, though nothing is refused" {
	make_network 4
	use_signer 1
	echo '{}' >"$NET/policy.json" # so that it has nothing to propose
	read -ra SIGNER <<<"$(signer_of 1)"
	ballot prevote 1 0 | jq -c '.view = 1' | answers
	start_node 1 --sign-now --heartbeat-millis 200
	wait_until holds '.view == 1' api 1 /ledger/round
	(($(metric 1 signer_refusals_total) == 0))
}
