# For the tests of the dissector: "load ../support/tshark" after helpers.

has_tshark() {
	type -P tshark
}

# tshark 4.4 loads no user's Lua script for root, so root runs it as nobody, on the files here.
tshark() {
	if ((EUID != 0)); then
		command tshark "$@"
	else
		chmod a+rX . ./*
		HOME=/nonexistent setpriv --reuid 65534 --regid 65534 --clear-groups tshark "$@"
	fi
}
export -f tshark
