# Nodes on public addresses, in a network namespace of the test's own. On loopback each port is a
# peer id of its own, so only here can two nodes share one.

# make_addresses: 192.0.2.0/24 is then this machine's. It skips the test if that is not allowed.
make_addresses() {
	unshare --map-root-user --net ip address add 192.0.2.1 dev lo || skip "cannot make a network namespace"
	spawn addresses unshare --map-root-user --net sh -c 'ip link set lo up &&
		ip address add 192.0.2.1/24 dev lo && echo "ready: " && exec sleep 600'
	wait_until_ready addresses
	INSIDE=(nsenter --target "$(pid_of addresses)" --user --net --preserve-credentials)
}

ctl() {
	"${INSIDE[@]}" ledger-ctl --data "$NET/node$1" "${@:2}"
}

# at I LAST-BYTE: where node I listens if it is started at that address.
at() {
	echo "192.0.2.$2:$((PORT + $1 - 1))"
}

# start_at I LAST-BYTE [OPTION...]: a validator if it has a config, and otherwise an observer.
start_at() {
	local role=(--config "$(node_config "$1")")

	[[ -e ${role[1]} ]] || role=(--data "$NET/node$1" --genesis "$GENESIS" -p $((PORT + $1 - 1)) -r 0)
	spawn "node$1" "${INSIDE[@]}" ledger-node "${role[@]}" -H "192.0.2.$2" "${@:3}"
	wait_until_ready "node$1"
}

# Observers 2 and 3 share an address, and their one peer, node 1, proves no key.
both_follow_a_keyless_peer() {
	start_at 2 2 --peer "$(at 1 1)" --status-millis 1000 -v
	ctl 2 wait --height 1 --timeout "$PATIENCE"
	start_at 3 2 --peer "$(at 1 1)" --status-millis 1000
	ctl 3 wait --height 1 --timeout "$PATIENCE"
	pay 1
	ctl 3 wait --height 2 --timeout "$PATIENCE"
	ctl 2 wait --height 2 --timeout "$PATIENCE"
	logged node2 'asked for a status'
	run -1 logged node2 'lost the link'
	holds 'all(.links[]; .score == 0)' ctl 1 peers --json
}
