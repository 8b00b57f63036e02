#!/usr/bin/env bash
# make-deb.sh VERSION BUILD OUTPUT: has debhelper compile into BUILD, and puts the package in OUTPUT.
# "make deb" calls it. debhelper wants debian/ at the top of a tree, so it gets a tree of its own.
set -euo pipefail
umask 022

version=$1 output=$3
export PACKAGE_BUILD=$2
maintainer="${DEBFULLNAME:-local build} <${DEBEMAIL:-nobody@ledgerkit.invalid}>"
date=$(date -Ru ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/tree" "$output"
cp -R share/debian "$work/tree"
ln -s "$PWD" "$work/tree/source"
for file in "$work"/tree/debian/{control,changelog}; do
	text=$(<"$file")
	text=${text//@VERSION@/"$version"} text=${text//@DATE@/"$date"}
	printf '%s\n' "${text//@MAINTAINER@/"$maintainer"}" >"$file"
done

# The caller's flags are added to Debian's. Left as they are, they would replace the hardening.
for name in CPPFLAGS CFLAGS LDFLAGS; do
	[[ -z ${!name:-} ]] || export "DEB_${name}_APPEND=${!name}"
done
unset CPPFLAGS CFLAGS LDFLAGS MAKEFLAGS MAKELEVEL MFLAGS

(cd "$work/tree" && DEB_RULES_REQUIRES_ROOT=no debian/rules binary)
mv "$work"/*.deb "$output"
echo "The package is $output/ledgerkit_${version}_$(dpkg --print-architecture).deb"
