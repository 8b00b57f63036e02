#!/usr/bin/env bash
# store.sh BIN DIRECTORY: has the programs in BIN write the files that test/cli/stored.bats opens.
# Run it once for each release, with test/data/stored/VERSION as the directory.
set -euo pipefail

PATH=$(realpath "$1"):$PATH
port=${PORT:-53001}
mkdir "$2"
cd "$2"
trap 'jobs -p | xargs -r kill 2>/dev/null || :' EXIT

ctl() {
	ledger-ctl --data net/node1 "$@"
}

ledger-testnet --init-only --validators 2 --dir net --base-port "$port" >/dev/null
ledger-node --config net/node1/node.json --journal --capture capture.frames &
ledger-node --config net/node2/node.json &
ctl wait --voting --height 1
bob=$(ledger-keygen --show net/bob.key)
for amount in 1 2.5 0.00000003; do
	ctl transfer --key net/alice.key --to "$bob" --amount $amount --fee 0.001 --wait
done
# A last block pays out the fees, and after it the chain rests.
until ledger-fetch net/node1 | ledger-replay --genesis net/genesis.json --json >replay.json &&
	jq -e '.unpaidFees | tonumber == 0' replay.json; do
	sleep 0.1
done
ledger-ctl --data net/node2 wait --height "$(jq .height replay.json)"
until ctl history "$bob" --json >history.jsonl && (($(wc -l <history.jsonl) == 4)); do sleep 0.1; done
jobs -p | xargs kill
wait

ledger-decode --json capture.frames >capture.jsonl
ledger-feed read net/node1/ledger/*/journal >journal.jsonl
