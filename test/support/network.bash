# Nodes and networks of real processes. Node I is the process "nodeI", with UDP port PORT + I - 1
# and HTTP port PORT + I + 99. Every node is also given the words in $NODE_FLAGS.

node_address() {
	echo "127.0.0.1:$((PORT + $1 - 1))"
}

node_config() {
	echo "$NET/node$1/node.json"
}

# make_network VALIDATORS [TESTNET-OPTION...]: sets NET, GENESIS, ALICE and BOB; starts nothing.
make_network() {
	claim_ports
	NET=$(scratch_dir)/net
	ledger-testnet --init-only --dir "$NET" --base-port "$PORT" --validators "$@" >/dev/null
	ALICE=$(ledger-keygen --show "$NET/alice.key")
	BOB=$(ledger-keygen --show "$NET/bob.key")
	export NET ALICE BOB GENESIS=$NET/genesis.json
}

is_ready_or_gone() {
	logged "$1" 'ready: ' || has_ended "$1"
}

wait_until_ready() {
	wait_until is_ready_or_gone "$1"
	logged "$1" 'ready: '
}

# spawn_node I [OPTION...]: from its config if it has one, or else from the options alone.
spawn_node() {
	local number=$1 flags skew=()
	shift

	read -ra flags <<<"${NODE_FLAGS:-}"
	if [[ -e $(node_config "$number") ]]; then
		flags+=(--config "$(node_config "$number")")
	else
		flags+=(-H 127.0.0.1 -p $((PORT + number - 1)) -R 127.0.0.1 -r $((PORT + number + 99)))
	fi
	# See step_clocks in trials.bash.
	[[ ! -e skew$number ]] || skew=(env "LD_PRELOAD=$PWD/skew.so" "SKEW_FILE=$PWD/skew$number"
		"ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")
	spawn "node$number" "${skew[@]}" ledger-node "${flags[@]}" "$@"
}

# start_node I [OPTION...]: the same, and waits until it serves.
start_node() {
	spawn_node "$@"
	wait_until_ready "node$1"
}

# start_network VALIDATORS [TESTNET-OPTION...]: returns when all vote and the accounts are funded.
start_network() {
	make_network "$@"
	start_made_network "$1"
}

# start_made_network VALIDATORS: the same after make_network.
start_made_network() {
	local number

	for ((number = 1; number <= $1; number++)); do spawn_node "$number"; done
	for ((number = 1; number <= $1; number++)); do
		wait_until_ready "node$number"
		wait_until is_voting "$number"
		wait_for_height "$number" 1
	done
}

# Sets WATCHED to the words that run a program under support/preload/disk_calls.c.
watch_disk_calls() {
	local library=$BATS_FILE_TMPDIR/disk_calls.so

	[[ -e $library ]] ||
		cc -shared -fPIC -D_GNU_SOURCE -o "$library" "$TOP/test/support/preload/disk_calls.c" -ldl
	# shellcheck disable=SC2034 # for the caller
	WATCHED=(env "LD_PRELOAD=$library" "DISK_CALLS=$PWD/calls"
		"ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")
}

# stick_ledger NONCE: node 1, a sole validator that runs under WATCHED, takes a payment and then
# waits for its disk until the file calls.hold is removed.
stick_ledger() {
	wait_until is_voting 1
	wait_for_height 1 1
	: >calls
	printf blocks.log >calls.hold
	api 1 /ledger/transaction -d "{\"transaction\":\"$(transfers "$1" 1 | tail -c +13 | hex)\"}"
	wait_until grep -q ' held ' calls
}

is_voting() {
	logged "node$1" 'voting from height'
}

# probed I MEMBER: that member of what ledger-probe says of the node.
probed() {
	ledger-probe --json "$(node_address "$1")" | jq -er ".$2"
}

has_height() {
	[[ $(ledger-probe --json "$(node_address "$1")") =~ \"height\":([0-9]+) ]] &&
		((BASH_REMATCH[1] >= $2))
}

wait_for_height() {
	wait_until has_height "$@"
}

# have_one_tip I...
have_one_tip() {
	local number tip first=

	for number; do
		tip=$(ledger-probe --json "$(node_address "$number")" | grep -o '"tipHash":"[^"]*') || return
		[[ $tip == "${first:=$tip}" ]] || return
	done
}

# transfers NONCE COUNT: frames in which Alice pays Bob a coin, COUNT times.
transfers() {
	ledger-tx transfer --genesis "$GENESIS" --key "$NET/alice.key" --to "$BOB" --amount 1 \
		--fee 0.001 --nonce "$1" --count "$2" 2>/dev/null
}

# send_to I: sends it the frames on stdin.
send_to() {
	ledger-replay --peer "$(node_address "$1")"
}

# committed I KIND: the number of transactions of that kind in the node's chain.
committed() {
	ledger-fetch "$(node_address "$1")" | ledger-decode --json --transactions |
		awk -v kind="\"kind\":\"$2\"" 'index($0, kind) { count++ } END { print count + 0 }'
}

# has_committed I KIND COUNT
has_committed() {
	local found
	found=$(committed "$1" "$2")

	echo "node $1 has committed $found"
	[[ $found == "$3" ]]
}

# api I PATH [CURL-OPTION...]: plain curl, with the token and certificate that the node wrote.
api() {
	local data=$NET/node$1 path=$2
	shift 2

	curl -sS --noproxy '*' --cacert "$data/rest.crt" \
		-H "Authorization: Bearer $(<"$data/rest.token")" "$@" "$(<"$data/rest.url")$path"
}

# ctl I ARGUMENT...
ctl() {
	ledger-ctl --data "$NET/node$1" "${@:2}"
}

# holds JQ-FILTER COMMAND...: whether the filter is true of what the command prints.
holds() {
	local said
	said=$("${@:2}") || :

	jq -en "input | $1" <<<"$said" >/dev/null || { echo "not ($1): $said" && false; }
}

# pay I [OPTION...]: Alice pays Bob a coin through that node, and waits for the block.
pay() {
	ctl "$1" transfer --key "$NET/alice.key" --to "$BOB" --amount 1 --wait "${@:2}"
}

# start_observer I [OPTION...]: a node that the network's files know nothing of.
start_observer() {
	start_node "$@" --data "$NET/node$1" --genesis "$GENESIS" --policy "$NET/policy.json"
}

# ledger_file I NAME: the path of one of the node's stored files.
ledger_file() {
	local directory=("$NET/node$1"/ledger/*)

	echo "${directory[0]}/$2"
}

# in_no_log REGEX: true of every process that the test has started, in all its lives.
in_no_log() {
	! grep -rE -- "$1" "$(scratch_dir)/.processes"
}

# memory_of NAME FIELD: VmRSS or VmHWM, in KiB.
memory_of() {
	awk -v field="$2:" '$1 == field { print $2 }' "/proc/$(pid_of "$1")/status"
}
