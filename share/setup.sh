#!/usr/bin/env bash
# setup.sh [--refresh] GROUP...: installs, with apt, whatever those groups need and this machine
# lacks. Where there is no apt, it names what is missing. What a distribution may lack goes into
# .deps instead: a later ngtcp2, and Python packages for the tests. --refresh asks the mirror for
# ngtcp2 again, whatever came of the last attempt.
set -euo pipefail
cd "$(dirname "$0")/.."

# Pinned, because the test peer reaches into aioquic's private parts, and so that the verdict on
# the API's description changes only with the description.
python_packages=(aioquic==1.3.0 openapi-spec-validator==0.9.0)

read -ra compiler <<<"${CC:-cc}"
pkg_config=${PKG_CONFIG:-pkg-config}

# A group, what it needs (a program, pkg-config module, header, Python module or clang runtime),
# and its package.
needs() {
	cat <<-EOF
		build program ${compiler[0]} gcc
		build program $pkg_config pkg-config
		build header stdio.h libc6-dev
		build header csv.h libcsv-dev
		build module gmp libgmp-dev
		build module gnutls libgnutls28-dev
		build module jansson libjansson-dev
		build module libcbor libcbor-dev
		build module libcurl libcurl4-gnutls-dev
		build module libmicrohttpd libmicrohttpd-dev
		build module libngtcp2 libngtcp2-dev
		build module libngtcp2_crypto_gnutls libngtcp2-crypto-gnutls-dev
		build module libsecp256k1 libsecp256k1-dev
		build module libsodium libsodium-dev
		build module libuv libuv1-dev
		build module nettle nettle-dev
		build module sqlite3 libsqlite3-dev
		test module cmocka libcmocka-dev
		test header gmp.h libgmp-dev
		test program bats bats
		test program curl curl
		test program git git
		test program jq jq
		test program patch patch
		test python ensurepip python3-venv
		test program script bsdutils
		test program setpriv util-linux
		mutants program python3 python3
		interop program javac default-jdk-headless
		interop program mvn maven
		fuzz program clang clang
		fuzz runtime fuzzer libclang-rt-dev
		deb program dh debhelper
		lint program clang-format clang-format
		lint program clang-tidy clang-tidy
		lint program flake8 flake8
		lint program lintian lintian
		lint program mandoc mandoc
		lint program shellcheck shellcheck
		ci program prometheus prometheus
		ci program promtool $(promtool_package)
		ci program systemd-analyze systemd
		ci program ip iproute2
		ci program tshark tshark
		ci program zsh zsh
	EOF
}

# Debian 12 has promtool only together with the server.
promtool_package() {
	if grep -qs bookworm /etc/os-release; then echo prometheus; else echo promtool; fi
}

is_present() {
	case $1 in
	program) command -v "$2" ;;
	module) "$pkg_config" --exists "$2" ;;
	python) python3 -c "import $2" ;;
	runtime) [[ -e $(clang -print-file-name="libclang_rt.$2-$(uname -m).a") ]] ;;
	header) echo "#include <$2>" | "${compiler[@]}" -E - ;;
	esac >/dev/null 2>&1
}

# Sets `missing` and `packages`.
find_missing() {
	local group kind name package

	missing=() packages=()
	while read -r group kind name package; do
		if [[ " $* " == *" $group "* ]] && ! is_present "$kind" "$name"; then
			missing+=("$kind $name")
			packages+=("$package")
		fi
	done < <(needs)
}

give_up() {
	echo "setup: $1. Install these and try again:" >&2
	for i in "${!missing[@]}"; do
		printf '  %-32s (on Debian, %s)\n' "${missing[i]}" "${packages[i]}" >&2
	done
	exit 1
}

install_packages() {
	local as_root=() answer
	local install=(apt-get install -y --no-install-recommends "${packages[@]}")

	command -v apt-get >/dev/null || give_up "there is no apt here"
	if ((EUID != 0)); then
		command -v sudo >/dev/null || give_up "you are not root, and there is no sudo"
		as_root=(sudo)
	fi
	echo "Some packages are missing. This installs them:" >&2
	echo " " "${as_root[@]}" "apt-get update &&" "${as_root[@]}" "${install[@]}" >&2
	if ((EUID != 0)) && [[ -t 0 ]]; then
		read -rp "Run it? [Y/n] " answer
		[[ ${answer,,} =~ ^(y|yes|)$ ]] || give_up "nothing was installed"
	fi
	# One broken source of someone else's need not keep us from the distribution's packages.
	"${as_root[@]}" apt-get update -qq || true
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" </dev/null ||
		give_up "apt failed"
}

# A failure is remembered, so that it is reported once and later targets do not wait for the mirror.
fetch_ngtcp2() {
	local log=.deps/ngtcp2.log

	if [[ ${NGTCP2:-} == system ]] || "$pkg_config" --atleast-version=1.4 libngtcp2; then
		return
	fi
	[[ $1 == --refresh || ! (-e .deps/ngtcp2/version || -e $log) ]] || return 0
	mkdir -p .deps
	if share/fetch-ngtcp2.sh .deps/ngtcp2 >$log 2>&1; then
		rm $log
		echo "setup: builds now use ngtcp2 $(<.deps/ngtcp2/version), from this machine's mirror." >&2
	elif [[ -e .deps/ngtcp2/version ]]; then
		echo "setup: keeping ngtcp2 $(<.deps/ngtcp2/version); $log says why the mirror gave none." >&2
	else
		cat >&2 <<-EOF
			setup: ngtcp2 1.4 or later cannot be had here ($log says why), so builds use the
			system's $("$pkg_config" --modversion libngtcp2). Any peer can abort a program that is built on it: connect only to peers
			that you trust, and let no others reach a node's UDP port. "make setup" tries again.
		EOF
	fi
}

# Only two suites need them, so a failure here is left for those to report.
install_python_packages() {
	local home=.deps/python

	if grep -qsx "${python_packages[*]}" $home/installed && $home/bin/python -c 'import aioquic' 2>/dev/null; then
		return
	fi
	echo "setup: installing ${python_packages[*]} with pip into $home, for the tests." >&2
	if python3 -m venv --clear $home && $home/bin/python -m pip install --quiet "${python_packages[@]}"; then
		echo "${python_packages[*]}" >$home/installed
	else
		echo "setup: pip could not install them, so the tests of QUIC frames and of OpenAPI will fail." >&2
	fi
}

find_missing "$@"
if ((${#missing[@]} > 0)); then
	install_packages
	find_missing "$@"
	((${#missing[@]} == 0)) || give_up "apt did not provide everything"
fi
[[ " $* " != *" build "* ]] || fetch_ngtcp2 "$1"
[[ " $* " != *" test "* ]] || install_python_packages
