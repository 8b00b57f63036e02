#!/usr/bin/env bash
# A tour of ledgerkit on four real validators. It needs the programs in PATH, and leaves nothing.
# $DEMO_PORT is the first UDP port.
set -euo pipefail
unset LEDGER_CONFIG

port=${DEMO_PORT:-53001}
first=127.0.0.1:$port
last=127.0.0.1:$((port + 3))
bold='' plain=''
[[ ! -t 1 || -n ${NO_COLOR:-} ]] || bold=$'\e[1m' plain=$'\e[0m'

clean_up() {
	local running
	mapfile -t running < <(jobs -p)

	((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null || :
	wait
	cd / && rm -rf "$scratch"
}

explain() {
	printf '\n# %s\n' "$*"
}

# Shows the very text that it runs.
step() {
	printf '%s$ %s%s\n' "$bold" "$1" "$plain"
	eval "$1"
}

# await PID COMMAND...: until the command succeeds, for as long as the process lives.
await() {
	local pid=$1 deadline=$((SECONDS + 60))
	shift

	until "$@" 2>/dev/null; do
		if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
			echo "demo: gave up; if a port is taken, set DEMO_PORT to another" >&2
			exit 1
		fi
		sleep 0.1
	done
}

has_recorded() {
	[[ $(ledger-decode traffic.frames) == *"$1"* ]]
}

has_the_payment() {
	[[ $(ledger-fetch "$last" | ledger-decode --json --transactions) == *'"transfer"'* ]]
}

has_the_fee() {
	[[ $(ledger-probe "$last") == *"minimum fee 0.01000000"* ]]
}

scratch=$(mktemp -d)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
cd "$scratch"

explain "Start four validators on loopback, with two funded accounts and a board."
step "ledger-testnet --validators 4 --sporks --dir net --base-port $port >testnet.out &"
testnet=$!
await "$testnet" grep '^ready' testnet.out

explain "Inspect one of them."
step "ledger-probe $first"

explain "Record what it tells its peers, while Alice pays Bob through it."
step "ledger-fetch --traffic $first >traffic.frames &"
recorder=$!
await "$recorder" has_recorded status
# shellcheck disable=SC2016 # step expands it
step 'bob=$(ledger-keygen --show net/bob.key)'
step "ledger-tx transfer --genesis net/genesis.json --key net/alice.key --to \$bob \\
    --amount 1.5 --fee 0.001 --nonce 0 | ledger-replay --peer $first"
await "$testnet" has_the_payment
await "$recorder" has_recorded precommit
kill "$recorder"
wait "$recorder" || :

explain "The traffic, frame by frame."
step "ledger-decode --type status,transaction,proposal,prevote,precommit,decision traffic.frames"

explain "Sync the chain from another validator, and verify every block offline."
step "ledger-fetch $last >chain.frames"
step "ledger-decode --transactions chain.frames"
step "ledger-replay --genesis net/genesis.json chain.frames"

explain "Two members of the board raise the fee through one validator, and the others follow."
step "export LEDGER_CONFIG=net/node1/node.json"
step "echo '{\"minimumTransferFee\": \"0.01\"}' | ledger-spork propose --key net/board1.key ledger-fee |
    ledger-spork cosign --key net/board2.key | ledger-ctl submit"
await "$testnet" has_the_fee
step "ledger-probe $last | grep policy"

explain "Done. The validators stop, and their files are removed."
