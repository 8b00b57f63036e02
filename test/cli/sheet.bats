#!/usr/bin/env bats
# The reader of spreadsheets. For what they may look like, see tx.bats.

load ../support/helpers

@test "a sheet that is full of short cells takes little more memory than its text" {
	to=$(ledger-keygen key)
	cells=$(printf ',x%.0s' {1..254})
	{ echo "to,amount$cells" && seq -f "$to,%.0f$cells" 27000 && echo "$to,x"; } >wide.csv
	cap_memory 128
	run -1 ledger-tx batch --genesis "$DATA/ledger/chain-basic/genesis.json" --key key \
		--fee 0 --nonce 0 wide.csv
	[[ $output == *"1 of 27001 rows are bad"* ]]
}
