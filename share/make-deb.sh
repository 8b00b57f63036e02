#!/usr/bin/env bash
# make-deb.sh VERSION DIRECTORY: packages what "make install" installs. "make deb" calls it.
set -euo pipefail
umask 022

version=$1 output=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/ledgerkit

"$MAKE" --no-print-directory install PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions DESTDIR="$root"
strip "$root"/usr/bin/*
gzip -9nr "$root/usr/share/man"
mkdir -p "$root/DEBIAN" "$output"

# dpkg-shlibdeps works only in what looks like a source package.
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$root"/usr/bin/* 2>"$work/complaints") ||
	{ cat "$work/complaints" >&2 && false; }

cat >"$root/DEBIAN/control" <<EOF
Package: ledgerkit
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Section: net
Priority: optional
Description: node and tools for the Hedgehog ledger
 Runs a validator or an observer, and inspects, records, verifies and
 replays a network's traffic.
EOF

# It neither starts nor restarts the node: validators must be upgraded one at a time.
cat >"$root/DEBIAN/postinst" <<'EOF'
#!/bin/sh
set -e
if command -v systemd-sysusers >/dev/null; then systemd-sysusers ledgerkit.conf; fi
if [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
EOF
chmod 755 "$root/DEBIAN/postinst"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output"
