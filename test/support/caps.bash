# Caps on what the programs of $BUILD may take.

is_sanitized() {
	grep -qE '__[at]san_init' "$BUILD/bin/ledger-node"
}

# cap_memory MIB: for each process that this shell starts. A sanitizer reserves terabytes.
cap_memory() {
	is_sanitized || ulimit -d $(($1 * 1024))
}

# The same, besides the stacks of a thread or two for each core.
cap_heap() {
	cap_memory $(($1 + 16 * $(nproc)))
}

# "${WITH_DESCRIPTORS[@]}" N COMMAND...: it may have N. Those that bats has open would count too.
# shellcheck disable=SC2016,SC2034 # for the inner shell, and for the suites
WITH_DESCRIPTORS=(bash -c
	'for ((fd = 3; fd < 64; fd++)); do exec {fd}>&-; done; ulimit -c 0 -n "$1"; exec "${@:2}"' -)
