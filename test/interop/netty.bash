# The Java peer: "load netty" after helpers. See Peer.java for what it does.

LEDGER=hedgehog-ledger/0.0.1
ALL=$LEDGER,hedgehog-proxy/0.0.1,hedgehog/0.0.9,hedgehog/0.0.4,gridspork/0.0.4

# netty IP GENESIS [PROPERTY=VALUE...]: it listens on PORT + 10. Sets NETTY to that address.
# By default it pings every 2 s and hangs up after 6 s of silence, ten times as soon as upstream.
netty() {
	local ip=$1 at=$((PORT + 10)) facts

	mapfile -t facts < <(ledger-genesis --show "$2" --json |
		jq -r '"-Dchain=\(.chainId)", "-Dvalidators=\(.validators | join(","))"')
	shift 2
	spawn netty java -Xmx192m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
		-Dip="$ip" -Dport="$at" -Dprotocols="$ALL" -Dhaste=10 \
		"${facts[@]}" "${@/#/-D}" -cp "$BUILD/interop/classes:$BUILD/interop/dependency/*" \
		ledgerkit.Peer
	wait_until_ready netty
	export NETTY=$ip:$at
	[[ $ip != *:* ]] || NETTY=[$ip]:$at
}

# netty_holding IP CHAIN HEIGHT [PROPERTY=VALUE...]
netty_holding() {
	netty "$1" "$2/genesis.json" blocks="$2/blocks.frames" height="$3" "${@:4}"
}

# has_logged NAME REGEX TIMES
has_logged() {
	(($(grep -Ec -- "$2" "$(log_of "$1")") >= $3))
}

ends_with_no_charge() {
	run -1 grep -E 'charge:|^java|^io.netty|DecoderException|failed:' "$(log_of netty)"
	in_no_log 'is charged'
	crash netty
}
