#!/usr/bin/env bats
# A long log, damaged evidence, a read-only copy, and backups.

load ../support/helpers

backup() {
	ledger-node --config "$(node_config "$1")" --backup "$2"
}

# Leaves a stopped sole validator whose log has over 4 MiB, of mints, since they need no signature.
make_long_log() {
	make_network 1
	seq -f "{\"recipient\":\"$BOB\",\"number\":%.0f,\"amount\":\"1\"}" 60000 |
		paste -sd, | sed 's/.*/{"grants":[&]}/' >mints.json
	start_node 1 --policy mints.json --grace-millis 1
	wait_for_height 1 60
	stop node1
	(($(stat -c %s "$(ledger_file 1 blocks.log)") > 4400000))
}

# The first block in the file heard.
blocks_heard() {
	ledger-decode --json --blocks heard | head -n 1
}

# read_only DIR COMMAND...
read_only() {
	# shellcheck disable=SC2016 # the inner shell expands them
	unshare -rm sh -c 'mount --bind "$0" "$0" && mount -o remount,ro,bind "$0" && "$@"' "$@"
}

@test "a start trusts the older blocks, and a later check mends their offsets or finds their damage" {
	make_long_log
	offsets=$(ledger_file 1 blocks.offsets)
	cp "$offsets" right
	printf XXXX | dd of="$offsets" bs=1 seek=4 conv=notrunc
	start_node 1 --grace-millis 1
	wait_for_log node1 'older blocks, up to height [0-9]+, have passed'
	cmp -n "$(stat -c %s right)" right "$offsets"
	wait_until holds '.status == "current"' api 1 /health
	crash node1

	printf XXXX | dd of="$(ledger_file 1 blocks.log)" bs=1 seek=100 conv=notrunc
	start_node 1 --grace-millis 1
	wait_until holds '.status == "halted" and (.reason | test("byte 0, height 1.*--repair"))' \
		api 1 /health
	logged node1 'error .*older blocks.*damaged at byte 0, height 1.*--repair'
	run -1 ctl 1 block 1
	run -1 ledger-fetch --data "$NET/node1" --heights 1:1 "$(cat "$NET/node1/rest.url")"
	[[ $output == *damaged* ]]
	run api 1 '/ledger/events?from=1' -i
	[[ $output == *text/event-stream* && $output != *event:* ]]
	printf '{"type":"block-request","requestId":"000000000000000%s","from":%s,"max":1}\n' 1 1 2 2 |
		ledger-encode >asked
	spawn talk sh -c "exec ledger-talk --quiet-millis 0 $(node_address 1) asked >heard"
	wait_until holds '.height == 2' blocks_heard

	run -1 backup 1 copy
	[[ $output == *"damaged at byte 0"* && -z $(compgen -G 'copy*') ]]
}

@test "a node with damaged evidence starts, names the byte, and leaves the files as they are" {
	make_network 1
	start_node 1 --grace-millis 1
	stop node1
	echo 'no frames' | tee "$(ledger_file 1 evidence.frames)" "$(ledger_file 1 rivals.frames)" >damage
	start_node 1 --grace-millis 1
	for file in evidence.frames rivals.frames; do
		wait_for_log node1 "warn .*$file: damaged at byte 0; 10 of its 10 bytes .* $file.left-out-"
		cmp damage "$(ledger_file 1 "$file")"
	done
}

@test "every reader works on a read-only copy, and --check keeps clear of a running node" {
	make_network 1
	read_only "$NET" true || skip "this machine allows no mount namespace"
	start_node 1 --journal --grace-millis 1
	pay 1
	run -2 read_only "$NET" ledger-node --config "$(node_config 1)" --check
	[[ $output == *"locked by another process"* ]]
	crash node1
	read_only "$NET" ledger-node --config "$(node_config 1)" --check
	read_only "$NET" ledger-fetch "$NET/node1" | cmp - <(ledger-fetch "$NET/node1")
	read_only "$NET" ledger-decode "$(ledger_file 1 blocks.log)"
	read_only "$NET" ledger-replay --genesis "$GENESIS" "$(ledger_file 1 blocks.log)"
	read_only "$NET" ledger-feed verify --genesis "$GENESIS" --open \
		--author "$(ledger-keygen --show "$NET/node1/validator.key")" "$(ledger_file 1 journal)"
	read_only "$NET" ledger-node --config "$(node_config 1)" --backup copy
	rm "$(ledger_file 1 ledger.lock)"
	read_only "$NET" ledger-node --config "$(node_config 1)" --check
}

@test "a backup follows links, takes only what may be restored, and replaces nothing" {
	make_network 1
	mkdir volume "$NET/node1/ledger"
	mv "$NET/node1/ledger" "$NET/node1/validator.key" volume
	ln -s "$PWD"/volume/* "$NET/node1"
	start_node 1 --journal --grace-millis 1
	pay 1
	stop node1
	touch "$NET/node1/passphrase" "$NET/node1/record"
	echo fork >"$(ledger_file 1 halted)"
	run -0 backup 1 copy/
	[[ $output == *"its copy is outside/genesis.json"*"backed up to height "* ]]
	(cd copy && find . -type f | sed 's|ledger/[0-9a-f]*/|ID/|' | LC_ALL=C sort) | diff - <(
		printf './%s\n' ID/{blocks.log,blocks.offsets,halted,index.db,ledger.lock} \
			node-id.key node.json outside/{genesis,policy}.json \
			rest.{crt,key,read-token} validator.key
	)
	cmp copy/ledger/*/blocks.log "$(ledger_file 1 blocks.log)"
	[ "$(stat -c %a copy copy/validator.key | xargs)" = '700 600' ]

	run -2 backup 1 copy
	[[ $output == *"copy: already exists"* ]]
	rm volume/validator.key
	run -2 backup 1 second
	[[ $output == *"validator.key: is a symbolic link"* && -z $(compgen -G 'second*') ]]
}
