# The chains of test/data/ledger/, for a bats file that has loaded the helpers.

# use_chain NAME: sets CHAIN to its directory, and RULES to the options that name its files.
use_chain() {
	CHAIN=$DATA/ledger/$1
	RULES=(--genesis "$CHAIN/genesis.json")
	[[ ! -e $CHAIN/snapshot.bin ]] || RULES+=(--snapshot "$CHAIN/snapshot.bin")
}

# key_file PATH SEED
key_file() {
	(umask 077 && echo "$2" >"$1")
}
