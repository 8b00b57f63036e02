# Validators whose keys are with ledger-signer: "load ../support/signer" after helpers.

# signer_of I: the command that signs for that node.
signer_of() {
	echo "ledger-signer --genesis $GENESIS --key $NET/vault$1/validator.key --state $NET/vault$1/record"
}

# use_signer I [COMMAND]: takes the key out of the node's directory and config.
use_signer() {
	local config
	config=$(node_config "$1")

	mkdir "$NET/vault$1"
	mv "$NET/node$1/validator.key" "$NET/vault$1"
	$(signer_of "$1") --init
	jq --arg command "${2:-echo \$\$ >$NET/vault$1/pid && exec $(signer_of "$1")}" \
		'del(.key) | .signer = $command' "$config" >"$config.new"
	mv "$config.new" "$config"
}

# signal_signer I SIGNAL
signal_signer() {
	kill -s "$2" "$(<"$NET/vault$1/pid")"
}
