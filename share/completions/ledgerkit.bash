# Completion for bash. It reads each program's --help, and so cannot fall behind it.

_ledgerkit() {
	local program=${COMP_WORDS[0]} typed=${COMP_WORDS[COMP_CWORD]} commands word command=() choices

	commands=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p')
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		if [[ $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* && -n $word ]]; then
			command=("$word")
			break
		fi
	done

	local help
	help=$("$program" "${command[@]}" --help 2>/dev/null)
	COMPREPLY=()
	# After an option that takes a value, bash's own choice of file names stands.
	if grep -Eq -- "^ +(-., )?${COMP_WORDS[COMP_CWORD - 1]//[^a-zA-Z0-9-]/}(, --[a-z-]+)? [A-Za-z]" <<<"$help" &&
		[[ ${COMP_WORDS[COMP_CWORD - 1]} == --* ]]; then
		return
	elif [[ $typed == -* ]]; then
		choices=$(sed -n 's/^ \{2,6\}\(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"${help%%Example:*}")
	elif ((${#command[@]} == 0)); then
		choices=$commands
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$typed")
}

complete -o default -F _ledgerkit ledger-{arbiter,ctl,decode,encode,feed,fetch,genesis,keygen,node,probe,replay,signer,spork,talk,testnet,tx}
