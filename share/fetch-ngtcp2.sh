#!/usr/bin/env bash
# fetch-ngtcp2.sh DIR: fills DIR with the headers and static libraries of ngtcp2 1.4 or later, from
# the backports of this machine's own apt mirror. apt checks their signatures. It needs no root and
# installs nothing. If it fails, DIR is as it was.
set -euo pipefail

suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
mkdir -p "$(dirname "$1")"
target=$(realpath "$1")
work=$(mktemp -d "$target.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache result

# Lists of our own, and none of the machine's hooks, leave its apt untouched.
cat >apt.conf <<EOF
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$work/lists";
Dir::Cache "$work/cache";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
EOF

# Other people's repositories use the suite's name too, so each source is tried in turn.
download() {
	local mirror

	for mirror in $(apt-get update --print-uris | sed -n "s|^'\(.*\)/dists/$suite/InRelease'.*|\1|p"); do
		echo "deb $mirror $suite-backports main" >sources.list
		apt-get -qq -c apt.conf update &&
			apt-get -qq -c apt.conf download libngtcp2{,-crypto-gnutls}-dev/"$suite-backports" &&
			return
	done
	echo "no apt source of this machine has ngtcp2 in $suite-backports" >&2
	return 1
}

download
for package in *.deb; do
	dpkg-deb --extract "$package" .
done
dpkg-deb --field libngtcp2-dev_*.deb Version >result/version
dpkg --compare-versions "$(<result/version)" ge 1.4 ||
	{ echo "$suite-backports has only ngtcp2 $(<result/version)" >&2 && false; }
mv usr/include usr/lib/*/*.a result
rm -rf "$target"
mv result "$target"
