#!/usr/bin/env bats
# ledger-replay offline. Receipts come from a node, and are tested with ledger-ctl too.
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/helpers
load ../support/vectors

replayed() {
	ledger-replay "${RULES[@]}" --json "$@" | jq -c '[.height, .tipHash, .stateRoot]'
}

expected() {
	jq -c ".heights[$1] | [.height, .hash, .stateRoot]" "$CHAIN/expected.json"
}

# decision BLOCK-IN-HEX: as a consensus frame.
decision() {
	local size=$((${#1} / 2))

	printf 'babe0faa%08x%08x03%08x%s' $((size + 9)) $((size + 5)) $size "$1" | unhex
}

@test "every chain replays to its tip, from frames, a block log or captured traffic" {
	for name in basic full corners crowded; do
		use_chain "chain-$name"
		for file in "$CHAIN"/*.frames "$CHAIN"/*.log; do
			[[ ! -e $file ]] || [ "$(replayed "$file")" = "$(expected -1)" ]
		done
	done
}

@test "--into writes the vector's log byte for byte, also in two overlapping runs" {
	for name in basic full corners; do
		use_chain "chain-$name"
		[ "$(replayed --into $name --heights :7 "$CHAIN/blocks.frames")" = "$(expected 6)" ]
		[ "$(replayed --into $name <"$CHAIN/blocks.frames")" = "$(expected -1)" ]
		cmp $name/ledger/*/blocks.log "$CHAIN/blocks.log"
		[ "$(replayed --into $name </dev/null)" = "$(expected -1)" ]
	done
}

@test "every invalid block is refused with its height and rule" {
	local count=0

	while read -r name after rule block; do
		use_chain "$name"
		[ -e "$name-$after" ] || ledger-decode --frames --heights ":$after" "$CHAIN/blocks.frames" >"$name-$after"
		decision "$block" >bad
		run -1 --separate-stderr ledger-replay "${RULES[@]}" --json "$name-$after" bad
		[[ $stderr == *"bad: byte 0: height "*": $rule: "* ]]
		[[ $output == *"\"height\":$after,"*'"complete":false'* ]]
		count=$((count + 1))
	done < <(jq -r '.cases[] | select(.certified) | "\(.chain) \(.after) \(.certified) \(.block)"' \
		"$DATA/ledger/invalid-blocks.json")
	((count > 60))
}

@test "--into keeps the blocks before an invalid one" {
	use_chain chain-basic
	ledger-decode --frames --heights :5 "$CHAIN/blocks.frames" >frames
	decision "$(jq -r '.cases[0].block' "$DATA/ledger/invalid-blocks.json")" >>frames
	run -1 ledger-replay "${RULES[@]}" --into data frames
	[ "$(replayed --into data </dev/null)" = "$(expected 4)" ]
}

@test "input cut inside a frame keeps the whole frames, and says where it ends" {
	use_chain chain-basic
	head -c -1 "$CHAIN/blocks.frames" >cut.frames
	run -3 --separate-stderr ledger-replay "${RULES[@]}" --json cut.frames
	[ "$(jq .height <<<"$output")" = 48 ]
	[[ $stderr == *"cut.frames: byte "* ]]
}

@test "a missing or different snapshot is refused before anything is written" {
	use_chain chain-full
	run -2 ledger-replay --genesis "$CHAIN/genesis.json" --into data "$CHAIN/blocks.frames"
	[[ $output == *snapshot* && ${#lines[@]} == 1 ]]
	run -2 ledger-replay --genesis "$CHAIN/genesis.json" --into data \
		--snapshot "$DATA/ledger/chain-corners/snapshot.bin" "$CHAIN/blocks.frames"
	[[ $output == *snapshot.bin* && ${#lines[@]} == 1 ]]
	[ ! -e data ]
}

@test "the wrong genesis, and a chain without the trusted block, are named" {
	use_chain chain-basic
	run -1 ledger-replay "${RULES[@]}" "$DATA/ledger/chain-corners/blocks.frames"
	[[ $output == *"is the genesis that of this chain?"* ]]
	hash=$(jq -r '.heights[8].hash' "$CHAIN/expected.json")
	ledger-replay "${RULES[@]}" --trusted "9:$hash" "$CHAIN/blocks.frames"
	run -1 ledger-replay "${RULES[@]}" --trusted "10:$hash" "$CHAIN/blocks.frames"
	[[ $output == *"height 10: block "*" is not the trusted one"* ]]
}

@test "a damaged directory is named and left as it is" {
	use_chain chain-basic
	ledger-replay "${RULES[@]}" --into data "$CHAIN/blocks.frames"
	log=$(echo data/ledger/*/blocks.log)
	printf x | dd of="$log" bs=1 seek=900 conv=notrunc status=none
	cp "$log" before
	run -1 ledger-replay "${RULES[@]}" --into data "$CHAIN/blocks.frames"
	[[ $output == *"$log: damaged at byte 792, height 2"* ]]
	cmp before "$log"
}

@test "a live input is stored as it comes, and locks the directory" {
	use_chain chain-basic
	mkfifo live
	exec 7<>live
	spawn replay ledger-replay "${RULES[@]}" --into data live
	cat "$CHAIN/blocks.frames" >&7
	wait_until sh -c "cmp data/ledger/*/blocks.log '$CHAIN/blocks.log'"
	run -2 ledger-replay "${RULES[@]}" --into data /dev/null
	signal replay TERM
	wait_for_exit replay || true
	[ ! -e "$(echo data/ledger/*)/open.group" ]
}

@test "a receipt holds for the validators of its height, and for nothing else" {
	use_chain chain-full
	receipt=$DATA/stored/receipt.json
	ledger-replay "${RULES[@]}" --validators-at 20 "$CHAIN/blocks.frames" >list
	jq -r '.heights[18].validators[]' "$CHAIN/expected.json" | diff - list
	run -0 ledger-replay --receipt "$receipt" --validators list --json
	[ "$(jq -c '[.valid, .height, .id]' <<<"$output")" = "$(jq -c '[true, 20, .id]' "$receipt")" ]
	ledger-replay --receipt "$receipt" --validators "$(paste -sd, list)"

	run -1 ledger-replay --receipt "$receipt" --validators "$DATA/ledger/chain-basic/genesis.json"
	[[ $output == *cert-signer* ]]
	run -2 ledger-replay --receipt "$receipt"
	for change in '.height += 1' '.index = (.index + 1) % .count' '.path |= reverse' \
		'.chainId = .id' '.certificate |= .[:-2] + "00"' '.note = "paid 1000"'; do
		jq "$change" "$receipt" >changed
		run -1 ledger-replay --receipt changed --validators list
	done
}

@test "a receipt of another block than the trusted one is refused" {
	jq '.heights[18]' "$DATA/ledger/chain-full/expected.json" >list
	check=(ledger-replay --receipt "$DATA/stored/receipt.json" --validators list)
	read -r height hash < <("${check[@]}" --json | jq -r '"\(.height) \(.blockHash)"')
	other=$(printf '1%.0s' {1..128})
	"${check[@]}" --trusted "$height:$hash"
	"${check[@]}" --trusted "$((height + 1)):$other"
	run -1 "${check[@]}" --trusted "$height:$other"
	[[ $output == *"not the trusted one of height $height" ]]
}
