#!/usr/bin/env bats
# Users' text stays text wherever a program prints it: escaped once, and otherwise as it was typed.

load ../support/helpers

# A colour, a new line, a change of direction and broken UTF-8, between ordinary letters.
ODD=$'Zoë\e[31m\n\xe2\x80\xae\xff北'
SHOWN='Zoë\x1b[31m\x0a\xe2\x80\xae\xff北'
# What a JSON file and a line of text can hold of it.
# shellcheck disable=SC2034 # the table uses them
JSON='Zoë\u001b[31m' LINE=$'Zoë\e[31m' SHORT='Zoë\x1b[31m'

# shows TEXT COMMAND...: it prints that text, and nothing that a terminal would act on.
shows() {
	"${@:2}" >out 2>said </dev/null || :
	cat out >>said
	if ! grep -qF -- "$1" said || LC_ALL=C grep -q $'\e\\|\xff\\|\xe2\x80\xae' said; then
		printf '%q ' "${@:2}" && cat -v said && false
	fi
}

@test "every program escapes its arguments and its environment" {
	programs=("$TOP"/cmd/ledger-*)
	((${#programs[@]} >= 16))
	for program in "${programs[@]##*/}"; do
		shows "$SHOWN" "$program" "--$ODD"
		shows "$SHOWN" "$program" --config "$ODD"
		shows "$SHOWN" env LEDGER_CONFIG="$ODD" "$program"
	done
}

@test "every program escapes the names and contents of files" {
	make_network 1
	mkdir "$ODD"
	cp "$NET/alice.key" "$GENESIS" "$ODD"
	echo junk >"$ODD/junk"
	: >"$ODD/empty"
	echo "{\"$JSON\": 1}" >"$ODD/member.json"
	echo "{\"restport\": \"$JSON\"}" >value.json
	echo "{\"type\": \"$JSON\"}" >frame.json
	printf 'to;amount;%s fee\n%s;1;1\n' "$LINE" "$BOB" >heading.csv
	printf 'to,amount\n"%s",1\n' "$ODD" >cell.csv
	echo "$BOB $LINE" >names
	transfers 0 1 >frames
	# shellcheck disable=SC2034 # the table uses them
	chain=(--genesis "$GENESIS") payer=(--key "$NET/alice.key" --nonce 0 --fee 0)

	while read -r row; do
		eval "shows $row"
	done <<'TABLE'
"$SHOWN" ledger-arbiter "$ODD/empty" "$ODD/junk"
"$SHOWN" ledger-ctl --data "$ODD" info
"$SHOWN" ledger-ctl --data "$NET/node1" balance "$ODD"
"$SHOWN" ledger-decode "$ODD/junk"
"$SHORT" ledger-decode --names names frames
"$JSON"  ledger-decode --names names --json frames
"${SHORT#Z}" ledger-encode frame.json
"$SHOWN" ledger-feed append "${chain[@]}" --key "$NET/alice.key" --feed "$ODD/feed" "$ODD/junk"
"$SHOWN" ledger-fetch "./$ODD"
"$SHOWN" ledger-genesis --validator "$BOB@127.0.0.1" --dir "$ODD/founded"
"$SHORT" ledger-genesis --show "$ODD/member.json"
"$SHOWN" ledger-keygen "$ODD/alice.key"
"$SHORT" ledger-node --config value.json --check-config
"$SHOWN" ledger-node --config "$ODD/member.json" --check-config
"$SHOWN" ledger-node --config "$(node_config 1)" --data "$ODD" --check
"$SHOWN" ledger-probe "$ODD"
"$SHOWN" ledger-replay --genesis "$ODD/genesis.json" "$ODD/junk"
"$SHOWN" ledger-signer "${chain[@]}" --key "$ODD/alice.key" --state "$ODD/state"
"$SHOWN" ledger-spork keygen --show "$ODD/alice.key"
"$SHOWN" ledger-talk "$ODD"
"$SHOWN" ledger-testnet --init-only --dir "$ODD/junk/net"
"$SHORT" ledger-tx batch "${chain[@]}" "${payer[@]}" --strict heading.csv
"$SHOWN" ledger-tx batch "${chain[@]}" "${payer[@]}" cell.csv
TABLE

	spawn node ledger-node --config "$(node_config 1)" --data "$ODD"
	wait_until_ready node
	shows "$SHOWN" cat "$(log_of node)"
}

@test "a prompt is escaped, and so are the lines to paste, which still work" {
	echo secret >passphrase
	ledger-keygen --encrypt --memory 8 --passphrase-file passphrase "$ODD"
	# shellcheck disable=SC2016,SC2094 # the inner shell expands it; the answer waits for the prompt
	{ wait_until grep -qi passphrase screen && echo secret; } |
		ODD=$ODD SHELL=/bin/sh script -qefc 'ledger-keygen --decrypt "$ODD"' /dev/null >screen
	shows "$SHOWN" cat screen

	shows Zoë ledger-testnet --init-only --validators 1 --dir "$ODD net"
	eval "$(grep ^ledger-node out) --check-config"
}

@test "ledger-testnet refuses a snapshot whose path no config can hold, and writes nothing" {
	cp "$DATA/ledger/chain-corners/snapshot.bin" "$ODD"
	shows "$SHOWN: a config cannot hold" ledger-testnet --init-only --dir made --snapshot "$ODD"
	[ ! -e made ]

	mv "$ODD" "$LINE"
	ledger-testnet --init-only --validators 1 --dir made --snapshot "$LINE"
	ledger-node --config made/node1/node.json --check-config
}
