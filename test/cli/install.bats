#!/usr/bin/env bats
# What make install, dist and deb give, used outside the checkout.

load ../support/helpers

make_here() {
	make -s -C "$TOP" BUILD="${BUILD#"$TOP"/}" "$@"
}

# runs_the_demo PREFIX: with no other ledgerkit in PATH.
runs_the_demo() {
	claim_ports
	DEMO_PORT=$PORT PATH=$1/bin:/usr/bin:/bin "$1/share/ledgerkit/demo.sh" | grep '^verified'
}

@test "install honours PREFIX and DESTDIR, and uninstall leaves no file" {
	make_here install PREFIX=/opt/kit DESTDIR="$PWD/a stage"
	for program in "a stage"/opt/kit/bin/*; do
		[ -e "a stage/opt/kit/share/man/man1/${program##*/}.1" ]
		grep -w "${program##*/}" "a stage/opt/kit/share/zsh/site-functions/_ledgerkit"
		bash -c 'source "$0" && complete -p "${0##*/}"' "a stage/opt/kit/share/bash-completion/completions/${program##*/}"
	done
	grep '^ExecStart=/opt/kit/bin/ledger-node ' "a stage/opt/kit/lib/systemd/system/ledger-node.service"
	ledger-decode --dissector | cmp - "a stage/opt/kit/share/ledgerkit/ledger.lua"
	runs_the_demo "$PWD/a stage/opt/kit"
	make_here uninstall PREFIX=/opt/kit DESTDIR="$PWD/a stage"
	[ -z "$(find "a stage" ! -type d)" ]
}

@test "the package names its libraries, leaves the service to the operator, and runs the demo" {
	command -v dh || skip "debhelper is not installed"
	DEBFULLNAME='R&D / ops' make_here deb OUTPUT="$PWD/a folder" PACKAGE_BUILD="${BUILD#"$TOP"/}"
	mv "a folder/ledgerkit_$(ledger-node --version | awk '{ print $NF; exit }')_$(dpkg --print-architecture).deb" kit.deb
	dpkg-deb --field kit.deb Depends | grep libsodium
	dpkg-deb --field kit.deb Maintainer | grep '^R&D / ops <'
	dpkg-deb --raw-extract kit.deb root
	[ "$(cd root && echo * DEBIAN/*)" = "DEBIAN usr DEBIAN/control DEBIAN/md5sums DEBIAN/postinst DEBIAN/postrm" ]
	for script in root/DEBIAN/post*; do
		[ "$(grep -Eo 'deb-systemd[a-z-]*|systemctl [a-z-]*' "$script")" = "systemctl daemon-reload" ]
	done
	grep '^ExecStart=/usr/bin/ledger-node ' root/usr/lib/systemd/system/ledger-node.service
	runs_the_demo "$PWD/root/usr"
}

@test "the caller's flags add to the package's hardening" {
	command -v dh || skip "debhelper is not installed"
	# The compiler refuses this flag, so the build ends at its first command.
	run -2 make_here deb OUTPUT="$PWD" PACKAGE_BUILD="$PWD/objects" V=1 CPPFLAGS=--no-such-flag
	[[ $output == *" -D_FORTIFY_SOURCE="[23]" --no-such-flag "* ]]
}

@test "the tarball holds the whole source, and nothing that was built" {
	make_here dist OUTPUT="$PWD"
	tar -xzf ledgerkit-*.tar.gz
	for part in Makefile cmd lib man share test; do diff -r "$TOP/$part" ledgerkit-*/"$part"; done
	run -1 test -e ledgerkit-*/build
}

@test "systemd accepts the unit, and finds it well confined" {
	command -v systemd-analyze || skip "systemd is not installed"
	make_here install PREFIX="$PWD"
	run -0 systemd-analyze verify --man=no "$PWD/lib/systemd/system/ledger-node.service"
	[[ $output != *ledger-node.service* ]]
	systemd-analyze security --offline=yes --threshold=20 "$PWD/lib/systemd/system/ledger-node.service"
}

bash_offers() {
	# shellcheck disable=SC2016 # the inner shell expands them
	bash -c 'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _ledgerkit; echo "${COMPREPLY[*]}"' \
		"$TOP/share/completions/ledgerkit.bash" "$@"
}

@test "bash completes commands and their options, and leaves values to file names" {
	[ "$(bash_offers ledger-ctl --json peer)" = "peers peer-add peer-remove" ]
	[ "$(bash_offers ledger-ctl --data x submit --pa)" = --package ]
	[ "$(bash_offers ledger-node --check)" = "--check-config --check" ]
	[ "$(bash_offers ledger-ctl --config pe)" = "" ]
}

zsh_offers() {
	# shellcheck disable=SC2016 # zsh expands them
	zsh -fc 'fpath=($0); autoload _ledgerkit; compadd() { print -l -- ${@:2} }; _files() { print FILES }
		words=("$@") CURRENT=$#; _ledgerkit' "$TOP/share/completions" "$@"
}

@test "so does zsh" {
	command -v zsh || skip "zsh is not installed"
	zsh_offers ledger-ctl --json peer | grep -x peer-add
	zsh_offers ledger-ctl --data x submit --pa | grep -x -e --package
	[ "$(zsh_offers ledger-ctl --config pe)" = FILES ]
}
