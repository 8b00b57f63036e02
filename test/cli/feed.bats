#!/usr/bin/env bats
# ledger-feed without a node. For pulls, see journal.bats.
# shellcheck disable=SC2154 # bats sets $stderr

load ../support/helpers
load ../support/vectors

setup() {
	common_setup
	use_chain chain-basic
	TRAFFIC=$CHAIN/traffic.frames
	ME=$(ledger-keygen me.key) YOU=$(ledger-keygen you.key)
}

feed() {
	ledger-feed "$1" --genesis "$CHAIN/genesis.json" "${@:2}"
}

# notes DIR FIRST LAST
notes() {
	seq "$2" "$3" | sed 's/.*/{"type":"note","timestamp":&}/' | feed append --key me.key --feed "$1"
}

# edited FILTER: the frames on standard input, with the filter applied to the list of them.
edited() {
	ledger-decode --json | jq -cs "$1 | .[]" | ledger-encode
}

@test "a sealed capture verifies and gives its bytes back, with either hash and key kind" {
	for options in "" "--hash sha256 --ed448"; do
		read -ra flags <<<"$options"
		feed seal --key me.key "${flags[@]}" "$TRAFFIC" >sealed
		run -0 feed verify --author "${ME^^}" sealed
		[[ $output == "sealed: 7 of entries 1 to 7"* ]]
		feed verify --last --author "$(feed read sealed | jq -rs '.[0].author')" sealed
		feed unseal --author "$ME" <sealed | cmp - "$TRAFFIC"
		feed unseal --author "$ME" --last sealed | cmp - "$TRAFFIC"
		cmp sealed <(edited . <sealed)
	done
}

@test "another author, another cap and an unknown version are refused by name" {
	feed seal --key me.key "$TRAFFIC" >sealed
	run -1 feed verify --author "$YOU" sealed
	[[ $output == *"entry 1 at byte 0: wrong author"* ]]
	run -1 ledger-feed verify --cap "$YOU" --author "$ME" sealed
	[[ $output == *"entry 1 at byte 0: "*cap* ]]
	run -2 feed verify sealed
	printf '\2' | dd of=sealed bs=1 seek=11 conv=notrunc status=none
	run -1 feed verify --author "$ME" sealed
	[[ $output == *"version 2 is unsupported"* ]]
}

@test "unseal gives nothing from a changed entry on, and under --last nothing at all" {
	feed seal --key me.key "$TRAFFIC" >sealed
	printf 'changed' | dd of=sealed bs=1 seek=130000 conv=notrunc status=none
	run -1 --separate-stderr feed verify --author "$ME" --json sealed
	[ "$(jq -c '[.verdict, .badEntry]' <<<"$output")" = '["invalid",4]' ]
	run -1 bash -c "ledger-feed unseal --genesis '$CHAIN/genesis.json' --author $ME sealed >given"
	head -c $((2 * 61440)) "$TRAFFIC" | cmp - given
	run -1 --separate-stderr feed unseal --author "$ME" --last sealed
	[ -z "$output" ]
}

@test "a capture that is cut, thinned or pruned is not called sealed" {
	feed seal --key me.key "$TRAFFIC" >sealed
	run -3 --separate-stderr feed verify --author "$ME" <(head -c -1 sealed)
	[[ $output == unsealed:* ]]
	edited '.[:-1]' <sealed >endless
	run -1 feed verify --author "$ME" endless
	[[ $output == unsealed:* ]]
	feed verify --author "$ME" --open endless
	run -1 feed verify --author "$ME" <(edited 'del(.[2])' <sealed)
	[[ $output == "unsealed: 6 of entries 1 to 7"* ]]
	run -1 feed verify --author "$ME" --open /dev/null

	feed prune --content --seqnos :2 sealed >pruned
	run -1 feed verify --author "$ME" pruned
	[[ $output == "sealed with omissions:"* ]]
	run -1 --separate-stderr feed unseal --author "$ME" pruned
	[ -z "$output" ]
	feed unseal --author "$ME" --open pruned | cmp - <(tail -c +61441 "$TRAFFIC")
}

@test "a live stream crosses seal and unseal at once, and a signal seals it" {
	mkfifo live sealed
	exec 7<>live
	spawn unseal sh -c "exec ledger-feed unseal --cap $YOU --author $ME sealed >given"
	spawn seal sh -c "exec ledger-feed seal --cap $YOU --key me.key live >sealed"
	echo first >&7
	wait_until grep first given
	stop seal
	wait_for_exit unseal
	logged unseal ': sealed: 3 of'
}

@test "a private capture verifies for anyone, and opens only for a recipient" {
	echo "a secret" | feed seal --key me.key --recipient "$YOU" >sealed
	run -1 grep "a secret" sealed
	feed verify --author "$ME" sealed
	[ "$(feed unseal --author "$ME" --key you.key sealed)" = "a secret" ]
	run -1 --separate-stderr feed unseal --author "$ME" --key me.key sealed
	[[ -z $output && $stderr == *recipient* ]]
}

@test "a box for a bare X25519 key opens with its secret as the key file" {
	# The first key pair of RFC 7748, section 6.1.
	(umask 077 && echo 77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a >bare.key)
	echo "a secret" | feed seal --key me.key \
		--recipient x25519:8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a >sealed
	[ "$(feed unseal --author "$ME" --key bare.key sealed)" = "a secret" ]
	run -1 feed unseal --author "$ME" --key you.key sealed
	run -2 feed seal --key me.key --recipient "x25519:$(printf %064d 0)" /dev/null
}

@test "append keeps JSON as it is meant, however it is laid out, until the feed ends" {
	content='{"a\"\u001b":[1,-2,1.0,0.1,1e300,null,true,{}],"type":"é","timestamp":5}'
	{ printf '\xef\xbb\xbf' && jq . <<<'{"type":"first"}' | sed 's/$/\r/' && echo "$content"; } |
		feed append --key me.key --feed mine >ids
	[ "$(ledger-feed read mine | jq -r '"\(.seqno) \(.id)"')" = "$(<ids)" ]
	[ "$(ledger-feed read mine --seqnos 2 | jq -cS .content)" = "$(jq -cS . <<<"$content")" ]
	ledger-feed read mine | grep -F '[1,-2,1.0,0.1,1e+300,'
	run -2 feed append --key you.key --feed mine <<<'{"type":"x"}'
	run -2 ledger-feed append --cap "$YOU" --key me.key --feed mine <<<'{"type":"x"}'
	[[ $output == *"wrong cap"* ]]
	ledger-feed end --key me.key --feed mine
	feed verify --author "$ME" mine
	run -1 notes mine 1 1
	[[ $output == *"ended at entry 3"* ]]
}

@test "bad content is refused by line and cause, and the entries before it stand" {
	deep=$(printf '[%.0s' {1..32})$(printf ']%.0s' {1..32})
	large=$(head -c 70000 /dev/zero | tr '\0' x)
	while IFS='#' read -r object cause; do
		run -1 feed append --key me.key --feed mine <<<$'{"type":"good"}\n\n'"$object"
		[[ $output == *"line 3: "*"$cause"* ]]
	done <<-END
		{"text":1}#type
		{"type":"x","timestamp":-1}#timestamp
		{"type":"x","type":"y"}#duplicate
		[1]#object
		{"type":"x","a":$deep}#32 deep
		{"type":"x","a":"$large"}#65536
	END
	[ "$(ledger-feed read mine | wc -l)" = 6 ]
}

@test "attachments are kept, opened for a recipient, and gone from the disk once pruned" {
	echo "in the clear" >clear
	feed append --key me.key --feed mine --attach clear <<<'{"type":"public"}'
	feed append --key me.key --feed mine --attach "$TRAFFIC" --recipient "$YOU" <<<'{"type":"hidden"}'
	[ "$(ledger-feed read mine | jq -r .content.type | xargs)" = "public private" ]
	[ "$(ledger-feed read mine --key you.key | jq -r .content.type | xargs)" = "public hidden" ]
	ledger-feed export mine | feed read --key you.key --attachment 1 | cmp - <(cat clear "$TRAFFIC")
	ledger-feed prune --attachments --seqnos 1 mine
	run -1 grep -r "in the clear" mine
	[ "$(ledger-feed read mine | jq '.attachments[0].held' | xargs)" = "false true" ]
	feed verify --open --author "$ME" mine
}

@test "read gives an entry's own attachment or none, and passes entries that list none" {
	echo first >first
	echo other >other
	feed append --key me.key --feed mine --attach first <<<'{"type":"file"}'
	feed append --key me.key --feed mine --recipient "$YOU" <<<'{"type":"hidden"}'
	# Entry 513 is the first to be checked in memory that another has used.
	notes mine 3 512
	feed append --key me.key --feed mine --attach other <<<'{"type":"file"}'
	[ "$(feed read mine --key you.key --attachment 1 | xargs)" = "first other" ]
	ledger-feed export mine | feed prune --attachments --seqnos 513 >pruned
	run -1 --separate-stderr feed read pruned --seqnos 513 --attachment 1
	[[ -z $output && $stderr == *"entry 513: attachment 1 is not held"* ]]
}

@test "export says when an attachment does not fit in its frame" {
	head -c 524288 /dev/zero >large
	feed append --key me.key --feed mine --attach large <<<'{"type":"fits"}'
	echo >>large
	feed append --key me.key --feed mine --attach large <<<'{"type":"too large"}'
	ledger-feed export mine 2>said | feed read | jq '.attachments[0].held' | xargs | grep -x 'true false'
	grep 'left out 1 attachments' said
}

@test "an object has 1 MiB, and a private attachment 16 bytes less than another" {
	spaced() { printf '{"type":"x"%*s}' $(($1 - 12)) ''; }
	spaced 1048576 | feed append --key me.key --feed mine
	run -1 feed append --key me.key --feed mine <(spaced 1048577)
	[[ $output == *"line 1: an object is over 1 MiB" ]]
	head -c $((16777216 - 16)) /dev/zero >large
	feed append --key me.key --feed mine --recipient "$YOU" --attach large <(spaced 12)
	echo >>large
	run -1 feed append --key me.key --feed mine --recipient "$YOU" --attach large <(spaced 12)
	[[ $output == *"a private one has at most 16777200 bytes" ]]
}

@test "a proof holds one entry and its path, from a directory or a file" {
	notes mine 1 120
	ledger-feed prove 100 mine >proof
	ledger-feed export mine | feed prove 100 | cmp - proof
	feed verify --open --author "$ME" proof
	[ "$(feed read proof | jq .seqno | xargs)" = "1 4 13 40 80 93 97 98 99 100" ]
	[ "$(feed read proof | jq '.content.timestamp // empty')" = 100 ]
	run -1 bash -c 'ledger-feed prove 121 mine >proof'
}

@test "two histories are called forked, and a replica keeps the proof and its entries" {
	notes one 1 5
	cp -r one two
	notes one 10 11
	notes two 20 20
	ledger-feed export one >one.feed
	ledger-feed export two >two.feed
	run -1 --separate-stderr feed verify --open --author "$ME" <(cat one.feed two.feed)
	[ "$output" = "forked: at entry 6" ]
	run -1 feed import --author "$ME" --feed replica one.feed two.feed
	[ "$(ledger-feed read replica | jq 'select(.disputed).seqno' | xargs)" = "6 7" ]
	run -1 --separate-stderr feed verify --open --author "$ME" <(ledger-feed export replica)
	[ "$output" = "forked: at entry 6" ]
}

@test "a feed can go on from an older one, but two that go on from one place are rivals" {
	notes old 1 3
	feed append --key you.key --feed new --same-as me.key --after old </dev/null
	feed verify --open --author "$ME" new
	[[ $(feed successor --author "$ME" old new) == "ed25519:$YOU 3 blake2b:"* ]]
	feed append --key you.key --ed448 --feed rival --same-as me.key --after old </dev/null
	run -1 --separate-stderr feed successor --author "$ME" new rival
	[[ -z $output && $stderr == *"follow neither"* ]]
}

@test "a feed can go on from one of another format, named by its last entry" {
	id=sha256:$(sha256sum <"$TRAFFIC" | cut -c -64)
	feed append --key you.key --feed new --same-as me.key --after-entry "25000:$id" </dev/null
	[ "$(feed successor --author "$ME" new)" = "ed25519:$YOU 25000 $id" ]
	for bad in "$id" "0:$id" 25000 25000:; do
		run -2 feed append --key you.key --feed other --same-as me.key --after-entry "$bad" </dev/null
	done
	run -2 feed append --key you.key --feed other --after-entry "1:$id" </dev/null
	run -1 feed append --key you.key --feed other --same-as me.key --attach me.key </dev/null
	[[ $output == *"no JSON object"* ]]
}

@test "a writer whose durable entries are lost refuses to go on" {
	notes mine 1 3
	notes mine 4 6
	truncate -s 300 mine/feed.log
	run -1 notes mine 7 7
	[[ $output == *mine/feed.log* ]]
}

@test "a stored feed and a sealed capture of the first release still open" {
	cp -r "$DATA/stored/feed" feed
	author=$(<"$DATA/stored/feed.author")
	feed verify --author "$author" feed
	[ "$(feed unseal --author "$author" "$DATA/stored/capture.sealed")" = "a stored capture" ]
}
