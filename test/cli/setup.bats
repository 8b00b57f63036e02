#!/usr/bin/env bats
# Which ngtcp2 a build takes, in a tree with one source file and a mock of apt.
# shellcheck disable=SC2016,SC2154 # the mock's variables; $stderr is set by run

load ../support/helpers

setup() {
	common_setup
	! pkg-config --atleast-version=1.4 libngtcp2 || skip "the system's ngtcp2 is late enough"
	command -v dpkg-deb >/dev/null || skip "dpkg is not installed"
	unset BUILD NGTCP2
	cp -R "$TOP/Makefile" "$TOP/share" .
	rm share/install.mk
	mkdir -p lib/one mock mirror
	printf '#include <ngtcp2/version.h>\nconst char version[] = "<" NGTCP2_VERSION ">";\n' >lib/one/one.c
	cat >mock/apt-get <<-EOF
		#!/bin/sh
		case "\$*" in
		*--print-uris*) . /etc/os-release; echo "'file:/mirror/dists/\$VERSION_CODENAME/InRelease'" ;;
		*download*) cp "$PWD"/mirror/*.deb . ;;
		esac
	EOF
	chmod +x mock/apt-get
	PATH=$PWD/mock:$PATH
	SYSTEM=$(pkg-config --modversion libngtcp2)
}

# offer VERSION: puts a package that claims that version on the mirror.
offer() {
	mkdir -p package/{DEBIAN,usr/include/ngtcp2,usr/lib/any}
	chmod 755 package/DEBIAN
	echo "#define NGTCP2_VERSION \"$1\"" >package/usr/include/ngtcp2/version.h
	touch package/usr/lib/any/libngtcp2{,_crypto_gnutls}.a
	printf '%s\n' 'Package: libngtcp2-dev' "Version: $1" 'Architecture: all' 'Maintainer: test' \
		'Description: test' >package/DEBIAN/control
	dpkg-deb --build package mirror/libngtcp2-dev_any.deb
}

# builds_on VERSION [MAKE-ARGUMENT...]
builds_on() {
	make -s "${@:2}" && grep -qF "<$1>" "${BUILD:-build}/libledgerkit.a"
}

@test "what set-up fetched is used by every later make, and a change of library rebuilds" {
	builds_on "$SYSTEM"
	offer 1.9.0
	make setup
	builds_on 1.9.0
	run -0 make
	[[ $output != *CC* ]]
	BUILD=elsewhere builds_on 1.9.0
	builds_on "$SYSTEM" NGTCP2=system
	make clean
	builds_on 1.9.0
	offer 1.10.0
	make setup
	builds_on 1.10.0
	rm mirror/*
	make setup
	builds_on 1.10.0
}

@test "where none can be had, set-up says once what that means, and the system's is used" {
	run -0 --separate-stderr share/setup.sh build
	[[ $stderr == *"system's $SYSTEM. Any peer can abort"* ]]
	run -0 share/setup.sh build
	[ -z "$output" ]
	builds_on "$SYSTEM"
	offer 1.3.0
	run -0 make setup
	[[ $output == *"Any peer can abort"* ]]
	builds_on "$SYSTEM"
}
