#!/usr/bin/env bats
# Keys under a passphrase, from a pipe and from systemd's credentials.

load ../support/helpers

setup() {
	common_setup
	echo 'correct horse' >pass
	A=$(ledger-keygen plain.key)
	ledger-genesis --validator "$A" --output genesis.json >/dev/null
	PAY=(ledger-tx transfer --genesis genesis.json --to "$A" --amount 1 --fee 0 --nonce 0)
	"${PAY[@]}" --key plain.key >expected
	cp plain.key a.key
	encrypt --passphrase-file pass a.key
}

encrypt() {
	ledger-keygen --encrypt --memory 8 "$@"
}

# signs OPTION...: as the plain key does.
signs() {
	"${PAY[@]}" "$@" | cmp - expected
}

# refused PATTERN COMMAND...: with status 2 and one line, where no terminal can be asked.
refused() {
	run -2 setsid -w "${@:2}"
	[[ ${#lines[@]} == 1 && $output == *"$1"* ]]
}

has_prompts() {
	(($(grep -c ' for .*: ' screen) >= $1))
}

# typing ANSWER... -- COMMAND: runs it on a terminal, and answers each prompt once it shows.
typing() {
	local answer count=0

	: >screen
	for answer in "${@:1:$#-2}"; do
		wait_until has_prompts $((++count))
		printf '%s\n' "$answer"
	done | SHELL=/bin/sh script -qefc "${*: -1}" /dev/null >>screen
}

@test "an encrypted key signs as the plain one did, and is shown without its passphrase" {
	signs --key a.key --passphrase-file pass
	[ "$(setsid -w ledger-keygen --show a.key)" = "$A" ]
	[ "$(stat -c %a a.key)" = 600 ]
	run -1 grep -i "$(<plain.key)" a.key
	ledger-keygen --decrypt --passphrase-file pass a.key
	cmp a.key plain.key
}

@test "a new key takes 256 MiB, and a passphrase without --encrypt makes no plain key" {
	B=$(ledger-keygen --encrypt --passphrase-file pass b.key)
	[[ $(<b.key) == "ledgerkit-encrypted-key 1 ed25519 $B 3 256 "* ]]
	refused 'only with --encrypt' ledger-keygen --passphrase-file pass c.key
	refused 'give --passphrase-file' ledger-keygen --encrypt c.key
	[ ! -e c.key ]
}

@test "a key that release 0.2.0 encrypted opens" {
	install -m 600 "$DATA/stored/encrypted.key" old.key
	ledger-keygen --decrypt --passphrase-file pass old.key
	[ "$(<old.key)" = "$(printf '%064d' 7)" ]
}

@test "the passphrase is changed behind a link, and a failure leaves the file as it was" {
	echo 'battery staple' >new
	ln -s a.key link && cp a.key before
	change=(ledger-keygen --encrypt --memory 8 --new-passphrase-file new link)
	refused 'link: wrong passphrase' "${change[@]}" --passphrase-file new
	refused 'give --new-passphrase-file' ledger-keygen --encrypt --passphrase-file pass link
	run -1 prlimit --fsize=100 "${change[@]}" --passphrase-file pass
	cmp a.key before
	[ "$(echo a.key*)" = a.key ]
	[ "$("${change[@]}" --passphrase-file pass)" = "$A" ]
	[ -L link ]
	signs --key a.key --passphrase-file new
	refused 'wrong passphrase' "${PAY[@]}" --key a.key --passphrase-file pass
}

# altered WORD VALUE: a.key with that word changed, and with a checksum that fits.
altered() {
	local words line

	read -ra words <a.key
	words[$1]=$2
	line=${words[*]:0:9}
	echo "$line $(printf %s "$line" | b2sum -l 128 | cut -d ' ' -f 1)"
}

@test "damage is told from a wrong passphrase, and a file cannot demand more than the limits" {
	for word in 4 5 6 7 8 9 10; do
		refused 'is damaged' ledger-keygen --show \
			<(awk -v n=$word '{ $n = ($n ~ /^1/ ? 2 : 1) substr($n, 2) } 1' a.key)
	done
	refused 'is damaged' ledger-keygen --show <(head -c 200 a.key)
	refused 'later release' ledger-keygen --show <(altered 1 2)
	refused 'another kind of key' ledger-keygen --show <(altered 2 rsa)
	use=("${PAY[@]}" --passphrase-file pass --key)
	refused 'the limits are' "${use[@]}" <(altered 5 1025)
	refused 'the limits are' "${use[@]}" <(altered 4 17)
	refused 'wrong passphrase' "${use[@]}" <(altered 3 "$(ledger-keygen other.key)")
	cap_memory 64
	is_sanitized || refused 'needs 1024 MiB of memory' "${use[@]}" <(altered 5 1024)
}

@test "key and passphrase files are read as people save them" {
	signs --key <(printf '\xef\xbb\xbf' && fold -sw 100 a.key | sed 's/$/\r/') \
		--passphrase-file <(printf '\xef\xbb\xbfcorrect horse \r\n\r\n')
	signs --key a.key --passphrase-file <(printf 'correct horse')
	use=("${PAY[@]}" --key a.key --passphrase-file)
	refused 'NFC or NFD' "${use[@]}" <(printf 'corre\xcc\x81ct horse')
	refused 'several lines' "${use[@]}" <(cat pass pass)
	refused 'not UTF-8' "${use[@]}" <(iconv -t UTF-16 pass)
	refused 'is empty' "${use[@]}" <(echo)
	refused 'limit of 1024 bytes' "${use[@]}" <(yes)
}

@test "a key comes from a pipe or standard input, and is never taken for data" {
	signs --key <(cat plain.key)
	signs --key - --passphrase-file pass <a.key
	signs --key a.key --passphrase-file - <pass
	mkfifo -m 600 fifo
	spawn writer sh -c 'exec >fifo && head -c 9 plain.key && tail -c +10 plain.key'
	signs --key fifo
	chmod 644 fifo
	refused 'chmod 600' "${PAY[@]}" --key fifo
	refused 'is empty' "${PAY[@]}" --key <(false)
	refused 'cannot carry both' "${PAY[@]}" --key - --passphrase-file - <a.key
	refused 'cannot carry both' ledger-tx batch --genesis genesis.json --fee 0 --nonce 0 --key - <plain.key
	refused 'cannot carry both' ledger-feed append --feed feed --key - <plain.key
	refused 'cannot carry both' ledger-feed seal --key - <plain.key
}

@test "the terminal is asked without echo: twice for a new passphrase, and again after a wrong one" {
	typing 'correct horse' secret secret -- 'ledger-keygen --encrypt --memory 8 a.key'
	run -1 grep -E 'horse|secret' screen
	typing wrong secret -- "${PAY[*]} --key a.key >signed"
	grep 'a.key: wrong passphrase' screen
	cmp signed expected
	run -2 typing one two -- 'ledger-keygen --encrypt plain.key'
	grep 'passphrases differ' screen
	signs --key plain.key
}

@test "every command that takes --key takes --passphrase-file" {
	for command in ledger-node 'ledger-tx '{transfer,batch,vote} 'ledger-ctl '{transfer,bump,vote} \
		'ledger-feed '{seal,append,end,read}; do
		$command --help | grep -q -- --passphrase-file
	done
	encrypt --passphrase-file pass b.key
	ledger-feed append --genesis genesis.json --feed feed --key b.key --same-as a.key --passphrase-file pass </dev/null
	ledger-feed read feed | grep "$A"
}

@test "the recipe for systemd starts a validator, which keeps its key out of swap and core dumps" {
	make_network 1
	encrypt --passphrase-file pass "$NET/node1/validator.key"
	refused 'give --passphrase-file' ledger-node --config "$(node_config 1)"
	# These are the modes that systemd's access lists show.
	mkdir credentials
	install -m 440 pass credentials/passphrase
	install -m 440 "$NET/node1/validator.key" credentials/key
	refused 'chmod 600' ledger-keygen --show credentials/key
	read -ra command < <(sed -n '/^ExecStart=ledger-node/{N; s/\\e\n//; s/^ExecStart=//p}' \
		"$TOP/man/ledgerkit-operations.7" | sed "s|/var/lib/ledgerkit/node|$NET/node1|; s|%d|credentials|")
	CREDENTIALS_DIRECTORY=$PWD/credentials spawn node1 "${command[@]}" --key credentials/key
	wait_for_height 1 1
	grep -E 'Max core file size +0 +0 ' "/proc/$(pid_of node1)/limits"
	# A sanitizer turns mlock off.
	is_sanitized || grep -E '^VmFlags:.* lo .* dd' "/proc/$(pid_of node1)/smaps"
	stop node1
	setsid -w ledger-node --config "$(node_config 1)" --check
}
