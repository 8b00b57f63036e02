#!/usr/bin/env bash
# plant.sh NAME DIRECTORY: fills DIRECTORY with copies of the library's sources that have the fault
# NAME of planted-faults.txt. It fails unless each text that it looks for occurs exactly once.
set -euo pipefail

name=$1 copies=$2
top=$(dirname "$0")/../..

die() {
	echo "test/sim/planted-faults.txt: $name: $1" >&2
	exit 1
}

plant() {
	local old=$1 new=$2 places source copy text

	mapfile -t places < <(grep -oHF -- "$old" "$top"/lib/*/*.c)
	((${#places[@]} == 1)) || die "'$old' occurs ${#places[@]} times in lib/; choose a text that occurs once"
	source=${places[0]%:"$old"}
	copy=$copies/$(basename "$(dirname "$source")")-$(basename "$source")
	[[ -e $copy ]] || cp "$source" "$copy"
	text=$(<"$copy")
	printf '%s\n' "${text/"$old"/"$new"}" >"$copy"
}

rm -rf "$copies"
mkdir -p "$copies"
current='' find=''
while read -r key value; do
	case $key in
	name:) current=$value ;;
	find:) find=$value ;;
	put:) [[ $current != "$name" ]] || plant "$find" "$value" ;;
	esac
done <"$top/test/sim/planted-faults.txt"
compgen -G "$copies/*.c" >/dev/null || die "there is no such fault"
