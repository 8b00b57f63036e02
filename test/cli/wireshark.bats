#!/usr/bin/env bats
# The dissector, on files of ledger-decode --pcapng. manual.bats tries it on real packets.
# shellcheck disable=SC2016 # jq's variables

load ../support/helpers
load ../support/frames
load ../support/tshark

setup() {
	has_tshark || skip "tshark is not installed"
	common_setup
	ledger-decode --dissector >ledger.lua
}

# dissect FIELD...: reads frames, and prints an object for each packet that ends one.
dissect() {
	ledger-decode --pcapng >packets
	tshark -r packets -X lua_script:ledger.lua -Y ledger -T json "${@/#/-e}" | jq -c '.[]._source.layers'
}

@test "tshark reads every type of frame as ledger-decode does" {
	fields=(height view nonce round port wanted tokens seqno sporkType timeMicros signature validator
		sender orphan requestId token author answer event direction)
	{
		grep -v '"type":"mark"' "$DATA/odd-frames.jsonl" | ledger-encode
		for type in prevote precommit proposal decision heartbeat status block-request transaction; do
			ledger-decode --frames --count 2 --type $type "$FULL/traffic.frames"
		done
		ledger-decode --frames --count 1 --type proposal "$FULL/traffic.frames" | edit '.type = "sign-proposal"'
		for kind in mint vote claim transfer; do
			ledger-decode --frames --count 1 --type $kind "$FULL/blocks.frames"
		done
		ledger-decode --frames --count 1 "$DATA/ledger/chain-crowded/blocks.frames"
		random-frames --count 400 </dev/null | ledger-decode --frames --invert --type mark
	} >sample
	ledger-decode --json sample >wanted
	dissect ledger.name ledger.malformed _ws.lua.error "${fields[@]/#/ledger.}" <sample >shown
	sed -n 's/^  { type = [0-9]*, name = "\([a-z-]*\)".*/\1/p' ledger.lua | grep -vx mark | sort >known
	[ "$(wc -l <known)" -gt 50 ]
	jq -r .type wanted | sort -u | comm -13 - known | diff /dev/null -
	jq -en --slurpfile wanted wanted --slurpfile shown shown '
		def values_of($name): [(if .type == "decision" then del(.height) else . end) | .. | objects |
			.[$name] | scalars | select(. != null)];
		def same($a): . == ($a | tostring) or ($a | type == "number" and fabs > 1e15) or
			($a | type == "boolean") and IN("1", "True") == $a;
		($wanted | length) == ($shown | length) and all(range($wanted | length);
			$wanted[.] as $frame | $shown[.] as $packet |
			($packet["ledger.name"] == [$frame.type] and $packet["ledger.malformed"] == null and
			$packet["_ws.lua.error"] == null and all($ARGS.positional[]; . as $name |
				($frame | values_of($name)) as $values | ($packet["ledger." + $name] // []) |
				length == ($values | length) and all(to_entries[]; .key as $i | .value | same($values[$i]))))
			or error("\($frame | tojson[:600]) is shown as \($packet | tojson[:600])"))' --args "${fields[@]}"
}

@test "packets have the times, peers and directions of their marks, and large frames are joined" {
	mark() {
		ledger-encode <<<'{"type":"mark","timeMicros":179000000000000'"$1"',"direction":"'"$2"'","dropped":0,"peer":"'"$3"'"}'
	}
	{ unhex <<<babe07e400180000; head -c $((0x180000)) /dev/zero; } >large
	ledger-encode >hello <<<'{"type":"hello","port":7}'
	{
		mark 1 received 192.0.2.1:443 && cat large
		mark 2 sent '[2001:db8::1]:53001' && cat hello
		mark 3 received node.example:9 && cat hello
	} | dissect frame.time_epoch frame.packet_flags_direction frame.comment ip.src ipv6.dst tcp.port \
		ledger.type ledger.length | jq -c '[.[][]] | sort' >shown
	diff - shown <<-EOF
		["0x00000001","1","1572864","1790000000.000001000","192.0.2.1","2020","443"]
		["0x00000002","1","16","1790000000.000002000","2001:db8::1","250","53001"]
		["0x00000001","1","16","1790000000.000003000","198.18.0.3","250","9","node.example:9"]
	EOF
}
