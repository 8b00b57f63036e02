#!/usr/bin/env bats
# ledger-node as a service: a slow start, systemd, shortages, localhost, SIGHUP and --check-config.

load ../support/helpers
load ../support/mock
load ../support/vectors

# The process "systemd" then logs what a node tells it.
stand_in_for_systemd() {
	spawn systemd notify-listener manager
	wait_until test -S manager
	export NOTIFY_SOCKET=$PWD/manager
}

open_health() {
	curl -sS --noproxy '*' "http://${1:-127.0.0.1}:$((PORT + 101))/health"
}

# The start of node 1 waits until the pipe "frames" has a reader.
start_slowly() {
	make_network 1
	mkfifo frames
	spawn_node 1 --capture frames --openport $((PORT + 101))
	wait_until holds '.status == "starting" and (.reason | test("other files"))' open_health
}

# Sends the request from the process "client", and returns once the node has it.
ask_in_background() {
	spawn client curl -sSv --noproxy '*' --cacert "$NET/node1/rest.crt" -w ' %{http_code}\n' \
		-H "Authorization: Bearer $(<"$NET/node1/rest.token")" "${@:2}" "$(<"$NET/node1/rest.url")$1"
	wait_for_log client "^> [A-Z]+ $1"
	holds '.status == "starting"' api 1 /health
}

@test "a slow start shows in health, the log and systemd, and other requests wait for its end" {
	stand_in_for_systemd
	start_slowly
	run -1 ctl 1 health
	[[ $output == "starting: opening the other files"* ]]
	wait_for_log node1 'starting: opening the other files'
	wait_for_log systemd '^STATUS=starting: opening the other files$'
	logged systemd '^EXTEND_TIMEOUT_USEC=[0-9]+$'
	run -1 logged systemd READY

	# This one gives up, so it must never be carried out.
	ask_in_background /stop -X POST
	crash client
	ask_in_background /ledger
	run -1 logged client '^< HTTP'
	spawn reader cat frames
	wait_for_exit client
	logged client '"running":true.* 200$'
	ctl 1 wait --voting --height 1 --timeout "$PATIENCE"
	logged systemd '^READY=1$'
	run -1 logged node1 'asked to stop'
}

@test "a signal ends a slow start cleanly, and a request that waits is told so" {
	start_slowly
	ask_in_background /ledger
	stop node1
	wait_for_exit client
	logged client 'the node is stopping.* 503$'
	[[ ! -e $NET/node1/rest.token && ! -e $NET/node1/rest.url ]]
}

# told TEXT: how many such lines systemd has had.
told() {
	grep -c "^$1" "$(log_of systemd)" || :
}

has_been_told() {
	(($(told "$1") >= $2))
}

next_status() {
	wait_until has_been_told STATUS $(($(told STATUS) + 1))
}

@test "the watchdog is fed only while the ledger turns, and the status line follows health" {
	stand_in_for_systemd
	make_network 1
	watch_disk_calls
	spawn node1 "${WATCHED[@]}" ledger-node --config "$(node_config 1)"
	wait_for_log systemd '^WATCHDOG=1$'
	stick_ledger 0
	next_status
	next_status
	fed=$(told WATCHDOG)
	next_status
	[ "$(told WATCHDOG)" = "$fed" ]
	logged systemd '^STATUS=current: at height 1, with 1 of 1 validators'
	rm calls.hold
	wait_until has_been_told WATCHDOG $((fed + 1))
	grep -q '^WatchdogSec=[1-9]' "$TOP/share/ledger-node.service"
}

@test "metrics and health are answered while the disk hangs" {
	make_network 1
	watch_disk_calls
	spawn node1 "${WATCHED[@]}" ledger-node --config "$(node_config 1)"
	wait_until_ready node1
	printf statvfs >calls.hold
	run -0 api 1 /metrics --max-time "$PATIENCE"
	[[ $output == *'ledger_disk_free_bytes{file="blocks.log"} '[1-9]* ]]
	holds .status api 1 /health
	rm calls.hold
}

@test "a stop that cannot save the last blocks exits 1" {
	use_chain chain-basic
	# The sync waits for blocks that never come, so its group stays open.
	start_mock peer --chain "$CHAIN/blocks.frames" --claim 1000 --answer none --honest-to 40
	spawn node1 ledger-node "${RULES[@]}" --data data -H 127.0.0.1 -p 0 -r 0 \
		--peer "$(address_of peer)" --request-timeout-millis 600000 --tick-millis 600000
	wait_until holds '.height > 0' ledger-ctl --data data info --json
	group=$(echo data/ledger/*)/open.group
	rm -f "$group"
	mkdir "$group"
	status=0
	stop node1 || status=$?
	[ "$status" = 1 ]
	logged node1 'the last blocks were not saved: .*open.group'
	run -1 logged node1 'info +stopped'
}

# Starts a command again after a failure, if the unit tells systemd to.
# shellcheck disable=SC2016 # the inner shell expands them
SUPERVISE='unit=$1; shift
	until setpriv --pdeathsig KILL "$@"; do
		status=$?
		grep -qx Restart=on-failure "$unit" && grep -qx StartLimitIntervalSec=0 "$unit" &&
			! grep -E "^(RestartPrevent|Success)ExitStatus=" "$unit" | grep -qw $status || exit
		sleep 0.1
	done'

@test "under the unit a node outlasts a name, an address, a port and a lock that are not there yet" {
	unshare --map-root-user --mount --net ip address add 192.0.2.1 dev lo || skip "cannot make namespaces"
	stand_in_for_systemd
	make_network 1
	: >hosts
	echo 'hosts: files' >nsswitch.conf
	spawn machine unshare --map-root-user --mount --net sh -c 'ip link set lo up && mount --bind hosts /etc/hosts &&
		mount --bind nsswitch.conf /etc/nsswitch.conf && echo "ready: " && exec sleep 600'
	wait_until_ready machine
	inside=(nsenter --target "$(pid_of machine)" --user --mount --net --preserve-credentials --wd="$PWD")
	spawn squatter "${inside[@]}" ledger-node --no-ledger --data other -p 0 -R 127.0.0.1 -r $((PORT + 100))
	spawn leaver "${inside[@]}" ledger-node --no-ledger --data "$NET/node1" -p 0 -r 0
	wait_until_ready squatter
	wait_until_ready leaver

	spawn node1 "${inside[@]}" bash -c "$SUPERVISE" bash "$TOP/share/ledger-node.service" \
		ledger-node --config "$(node_config 1)" -H validator.example
	wait_for_log node1 'cannot resolve validator.example'
	echo '192.0.2.1 validator.example' >>hosts
	wait_for_log systemd '^STATUS=cannot listen on UDP 192.0.2.1'
	"${inside[@]}" ip address add 192.0.2.1 dev lo
	wait_for_log systemd '^STATUS=cannot listen on TCP'
	stop squatter
	wait_for_log systemd '^STATUS=.*node.lock'
	stop leaver
	wait_until_ready node1
	"${inside[@]}" ledger-ctl --data "$NET/node1" stop
	wait_for_exit node1
}

@test "however little memory there is for buffers and threads, a start is an error and no abort" {
	! is_sanitized || skip "a sanitizer reserves terabytes"
	make_network 1
	for ((mib = 4; mib < 4096; mib += 4 + mib / 4)); do
		spawn node1 prlimit --stack=$((8 << 20)) --data=$((mib << 20)) \
			ledger-node --config "$(node_config 1)"
		until logged node1 'ready: ' || has_ended node1; do sleep 0.01; done
		! logged node1 'ready: ' || break
		status=0
		wait_for_exit node1 || status=$?
		[ "$status" = 1 ]
		logged node1 '^ledgerkit: cannot get '
	done
	logged node1 'ready: '
	grep -q 'cannot get a thread: the limit on threads or on memory' .processes/node1.earlier
}

@test "however few descriptors there are, a start is an error and no abort" {
	! is_sanitized || skip "a sanitizer needs descriptors of its own"
	make_network 1
	for ((limit = 4; limit < 64; limit++)); do
		spawn node1 "${WITH_DESCRIPTORS[@]}" $limit ledger-node --config "$(node_config 1)"
		until logged node1 'ready: ' || has_ended node1; do sleep 0.01; done
		! logged node1 'ready: ' || break
		status=0
		wait_for_exit node1 || status=$?
		((status == 1 || status == 2))
		logged node1 '[Tt]oo many open files'
	done
	logged node1 'ready: '
}

@test "localhost is 127.0.0.1 and ::1, for each port and for a dial" {
	grep -q '^0*1 ' /proc/net/if_inet6 || skip "this machine has no IPv6 loopback"
	make_network 1
	start_node 1 -H localhost -R localhost --openport $((PORT + 101))
	for host in 127.0.0.1 '[::1]'; do
		ledger-probe "$host:$PORT"
		ctl 1 -R "$host" -r $((PORT + 100)) info
		holds .status open_health "$host"
	done
	run -2 ledger-node --no-ledger --data bare -H ::1 -p "$PORT" -r 0
	spawn node2 ledger-node --no-ledger --data bare -H ::1 -p $((PORT + 1)) -r 0
	wait_until_ready node2
	ledger-probe "localhost:$((PORT + 1))"
	run -2 ledger-node --no-ledger --data other -H localhost -p $((PORT + 1)) -r 0
	[[ $output == *"cannot listen on UDP [::1]:$((PORT + 1))"* ]]
}

@test "without IPv6, localhost is 127.0.0.1 alone" {
	unshare --map-root-user --net ip link set lo up || skip "cannot make a network namespace"
	spawn node1 unshare --map-root-user --net sh -c 'ip link set lo up && ip -6 address flush dev lo;
		exec ledger-node --no-ledger --data bare -H localhost --openport 9100'
	wait_until_ready node1
	inside=(nsenter --target "$(pid_of node1)" --user --net --preserve-credentials)
	"${inside[@]}" ledger-probe localhost
	"${inside[@]}" ledger-ctl --data bare info
	run -1 "${inside[@]}" ledger-probe localhost:1
	[[ $output == *"nothing listens there"* ]]
	run -2 "${inside[@]}" ledger-node --no-ledger --data other -p 0 -R ::1
	[[ $output == *"TCP [::1]:52884: "*"; check --resthost and --restport" ]]
}

# reload JQ-FILTER: changes the config of node 1, and tells it so.
reload() {
	jq "$1" "$(node_config 1)" >changed
	mv changed "$(node_config 1)"
	signal node1 HUP
}

# names_ports OFFSET...: the peers that node 1 is to keep links to.
names_ports() {
	holds "[.known[] | select(.configured) | .name | split(\":\")[1] | tonumber - $PORT] | sort ==
		[$(IFS=, && echo "$*")]" ctl 1 peers --json
}

@test "SIGHUP reloads peers and the log level, and names what needs a restart" {
	start_network 1
	start_observer 2
	ctl 1 peer-add "$(node_address 4)"
	reload ".peer = [\"$(node_address 2)\", \"$(node_address 3)\"] | .\"log-level\" = \"debug\""
	wait_for_log node1 "linked to $(node_address 2)"
	names_ports 1 2 3
	run -1 logged node1 'only a restart'
	wait_for_height 2 1
	pay 1
	wait_for_log node1 ' debug '

	reload 'del(.peer[0], ."log-level") | .restrate = 5000 | ."grace-millis" = 7'
	wait_for_log node1 'warn +only a restart applies the change of: restrate, grace-millis$'
	logged node1 "removed the peer $(node_address 2)"
	names_ports 2 3
	pay 1
	stop node1
	run -1 grep ' debug ' <(sed '1,/only a restart/d' "$(log_of node1)")
}

@test "a peer that is listed by name and by address stays while either line does" {
	make_network 1
	start_node 1
	start_observer 2
	reload ".peer = [\"localhost:$((PORT + 1))\"]"
	wait_for_log node1 'linked to localhost'
	reload ".peer += [\"$(node_address 2)\"]"
	wait_for_log node1 "added the peer $(node_address 2)"
	reload 'del(.peer[0])'
	wait_for_log node1 'removed the peer localhost'
	names_ports 1
	wait_for_log node1 "linked to $(node_address 2)"
}

@test "a broken config changes nothing at SIGHUP, and a flag still overrides a good one" {
	make_network 1
	cp "$(node_config 1)" good.json
	start_node 1 --log-level info
	while read -r member value; do
		cp good.json "$(node_config 1)"
		reload ".peer = [\"$(node_address 2)\"] | .\"$member\" += $value"
		wait_for_log node1 "error keeping the old config: .*node.json: member \"$member\""
	done <<-EOF
		peer ["host:port"]
		peers []
		restrate 0
		mirror ["00"]
		network-keys "00"
		trusted "1:00"
		sign-now true
	EOF
	echo '{' >"$(node_config 1)"
	signal node1 HUP
	wait_for_log node1 'keeping the old config: .*node.json: line'
	names_ports

	cp good.json "$(node_config 1)"
	reload '."log-level" = "error"'
	wait_for_log node1 'info +read the config again'
}

@test "--check-config finds what cannot be written and ports that clash, and writes nothing" {
	make_network 1
	check=(ledger-node --config "$(node_config 1)" --check-config)
	# Root may write anything, but not from a user namespace that maps nobody.
	[[ $EUID != 0 ]] || check=(unshare --user "${check[@]}")
	[[ $EUID != 0 ]] || unshare --user true || skip "cannot make a user namespace"
	"${check[@]}" --data new/data --capture frames --openport $((PORT + 100)) --openhost 127.0.0.2
	[[ ! -e new && ! -e frames ]]

	mkdir -m 555 closed
	for option in --data=closed --data=closed/new/data --capture=closed/frames; do
		run -2 "${check[@]}" "$option"
		[[ $output == *"closed cannot be written: Permission denied" ]]
	done
	run -2 "${check[@]}" --data "$GENESIS"
	[[ $output == *"genesis.json is not a directory" ]]
	run -2 "${check[@]}" --capture missing/frames
	[[ $output == *"--capture: missing: No such file or directory" ]]
	ln -s unmounted dangling
	for option in --data=dangling --data=dangling/data --capture=dangling; do
		run -2 "${check[@]}" "$option"
		[[ $output == *"dangling: is a symbolic link to unmounted, which is missing"* ]]
	done
	start_node 1
	stop node1
	chmod 444 "$(ledger_file 1 blocks.log)"
	run -2 "${check[@]}"
	[[ $output == *"blocks.log cannot be written"* ]]

	for host in localhost 127.0.0.1 0.0.0.0 ::; do
		run -2 "${check[@]}" --openport $((PORT + 100)) --openhost "$host"
		[[ $output == *"--restport and --openport are both $((PORT + 100))"* ]]
	done
}

@test "--check-config refuses the node key, the sporks and the links that a start refuses" {
	make_network 1 --sporks
	node=(ledger-node --config "$(node_config 1)")
	for damage in 'truncate -s 3 node-id.key' 'truncate -s 1G sporks.frames' 'ln -s missing rest.url'; do
		file=$NET/node1/${damage##* }
		rm -f "$file"
		(umask 077 && cd "$NET/node1" && $damage)
		run ! timeout "$PATIENCE" "${node[@]}"
		refusal=${lines[-1]}
		run "-$status" "${node[@]}" --check-config
		[[ $output == "$refusal" && $output == *"$file"* ]]
		rm "$file"
	done
	echo junk >"$NET/node1/sporks.frames"
	run -0 "${node[@]}" --check-config
	[[ $output == *"sporks.frames: byte 0: no whole frame; a start leaves it out"* ]]
}
