#!/usr/bin/env bash
# check-layers.sh LIB OBJECTS: each folder of LIB may include and call only those before it, and
# the pure ones may call nothing that reaches a socket, file, clock, thread or random source.
set -euo pipefail

pure=(base crypto arbiter wire chain spork mempool store consensus gateway driver feed)
layers=("${pure[@]}" os quic conf dump client index api node)

# All that a pure folder may call outside the library. Add only what computes and nothing more.
harmless=(
	'(__)?(mem|str)[a-z]+(_chk)?' '(__)?v?(sn|as)printf(_chk)?' '__isoc[0-9]+_(sscanf|strto.*)'
	'(m|c|re|aligned_)alloc' reallocarray free 'qsort(_r)?' bsearch '(__)?explicit_bzero(_chk)?'
	'inet_(ntop|pton)' '__ctype_.*' 'to(lower|upper)' __errno_location ilogb ldexp
	abort __assert_fail '__stack_chk_.*' '__(a|ub|t)san_.*' '__gcov_.*' '__cpu_.*'
	'__[a-z]+[dt]i[234]' _GLOBAL_OFFSET_TABLE_
	'sodium_(bin2.*|.*2bin|base64_encoded_len|mem.*|is_zero|compare)'
	'crypto_(core_ed25519_(add|sub|is_valid_point|scalar_[^r].*|scalar_reduce))'
	'crypto_(generichash|hash|scalarmult|shorthash|secretbox|verify).*'
	'crypto_sign_(ed25519_)?(detached|verify_detached|seed_keypair|.k_to_.*)'
	crypto_auth 'crypto_aead_xchacha20poly1305_ietf_(en|de)crypt'
	'crypto_box_(easy|open_easy|seal_open|seed_keypair)'
	'gnutls_(hash|pubkey|privkey_(init|deinit|import|sign)|free).*' 'nettle_.*'
	'__gmpz_.*' 'secp256k1_.*' 'cbor_.*'
)
# Its last words, when memory has run out.
may_print=base/memory

lib=$1 objects=$2
declare -A rank home
for i in "${!layers[@]}"; do rank[${layers[i]}]=$i; done
faults=0

fault() {
	echo "$lib/$1" >&2
	faults=$((faults + 1))
}

# check_use FILE FOLDER WHAT: FILE uses WHAT, which belongs to FOLDER.
check_use() {
	((${rank[$2]:-99} <= ${rank[${1%%/*}]:-99})) || fault "$1: $3 belongs to a later layer, $2"
}

# symbols NM-OPTION: lines of FOLDER/FILE and a symbol, for the sources that exist.
symbols() {
	(cd "$lib" && printf '%s\n' */*.c) | sed 's/\.c$/.o/' |
		(cd "$objects" && xargs nm -APg "$1") | sed -E 's/\.o: ([^ ]+).*/ \1/'
}

for folder in "$lib"/*/; do
	folder=$(basename "$folder")
	[[ -v rank[$folder] ]] || fault "$folder: has no place among the layers in $0"
done

while IFS=: read -r file header; do
	check_use "$file" "${header%%/*}" "$header"
done < <(cd "$lib" && grep -r '^#include "' -- * | sed -E 's/#include "([^"]*)".*/\1/')

defined=$(symbols --defined-only)
called=$(symbols --undefined-only)
while read -r file symbol; do
	home[$symbol]=${file%%/*}
done <<<"$defined"

is_harmless="^($(IFS='|' && echo "${harmless[*]}"))\$"
while read -r file symbol; do
	if [[ -z $symbol ]]; then
		continue
	elif [[ -v home[$symbol] ]]; then
		check_use "$file.c" "${home[$symbol]}" "$symbol"
	elif ((${rank[${file%%/*}]:-99} < ${#pure[@]})) && [[ ! $symbol =~ $is_harmless ]] &&
		[[ ! "$file $symbol" =~ ^$may_print\ (stderr|fputs|fwrite|_*fprintf.*)$ ]]; then
		fault "$file.c: calls $symbol, but only the host may reach the machine"
	fi
done <<<"$called"

((faults == 0))
