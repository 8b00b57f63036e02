# Ports that no other test has, in this run or in any other on the machine.

# Whether any socket is bound to one of the 20 ports from PORT, or from PORT + 100.
ports_in_use() {
	local pattern
	pattern=$(seq -f %.0f "$1" $(($1 + 19)); seq -f %.0f $(($1 + 100)) $(($1 + 119)))
	pattern=$(xargs printf '|%04X' <<<"$pattern")

	# State 06 is TIME_WAIT, which belongs to no process.
	grep -Eqs "^ *[0-9]+: [0-9A-F]+:(${pattern#|}) [0-9A-F:]+ 0[^6] " /proc/net/{udp,tcp}{,6}
}

# Sets PORT. The caller then has PORT to PORT + 19, and the same plus 100, until it and its
# children have ended. They lie below the range from which the kernel picks ports.
claim_ports() {
	local blocks=250 first=$RANDOM tried block lock lock_fd

	for ((tried = 0; tried < blocks; tried++)); do
		block=$(((first + tried) % blocks))
		# shellcheck disable=SC2017 # five blocks share each 200 ports
		export PORT=$((10000 + block / 5 * 200 + block % 5 * 20))
		lock=/tmp/ledgerkit-test-ports/$PORT
		mkdir -m 1777 "${lock%/*}" 2>/dev/null || :
		mkdir -m 755 "$lock" 2>/dev/null || :
		exec {lock_fd}<"$lock"
		if flock -n "$lock_fd" && ! ports_in_use "$PORT"; then
			return 0
		fi
		exec {lock_fd}<&-
	done
	echo "no free ports" >&2
	return 1
}
