#!/usr/bin/env bash
# fetch-ngtcp2.sh DIR: unpacks the headers and static libraries of ngtcp2 1.x into DIR, from the
# backports of this machine's own Debian mirror. It installs nothing.
set -euo pipefail

suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
mirror=$(apt-get update --print-uris | sed -n "s|^'\(.*\)/dists/$suite/InRelease'.*|\1|p" | sed 1q)

mkdir -p "$1"/{lists/partial,cache}
cd "$1"
echo "deb $mirror $suite-backports main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
	-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)")

rm -f ./*.deb
"${apt[@]}" update
"${apt[@]}" download {libngtcp2-dev,libngtcp2-crypto-gnutls-dev}/"$suite-backports"
for package in *.deb; do
	dpkg-deb --extract "$package" .
done
cp usr/lib/*/*.a .
