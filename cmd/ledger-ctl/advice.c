#include "ledger-ctl/advice.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/brakes.h"

/* Each costs a request, and only someone at a terminal is told. */
#define MAX_RECIPIENTS_ASKED 1000

struct fees ask_fees(const json_t *info)
{
	const json_t *pool = get("/ledger/pool?limit=1");

	return (struct fees){ LG_MAX(coins_of(info, "minimumFee"), coins_of(pool, "relayFloor")),
			      coins_of(pool, "peersMinimumFee") };
}

int64_t default_fee(struct fees fees, int64_t amount)
{
	if (fees.required > LG_POLICY_MAX_FEE)
		cli_die(LG_EINVALID,
			"the node asks for a fee of %s; to pay that much, give it as --fee",
			lg_amount_text(fees.required).text);
	if (!cli_fee_is_excessive(amount, fees.of_peers, fees.required))
		return LG_MAX(fees.required, fees.of_peers);
	cli_doubt("the node's peers ask for a fee of %s, which is out of proportion; with %s the "
		  "payment may wait for ever, so to pay more give it as --fee",
		  lg_amount_text(fees.of_peers).text, lg_amount_text(fees.required).text);
	return fees.required;
}

/* Takes over `path`. The caller releases the answer, which is NULL if there is none. */
static json_t *try_get(struct advice *advice, char *path)
{
	struct answer answer = { 0 };
	struct lg_error error;

	while (advice->can_ask && !try_call("GET", path, NULL, 0, &answer, &error)) {
		if (answer.status == HTTP_TOO_MANY_REQUESTS && pause_briefly())
			continue;
		advice->can_ask = false;
		if (cli_is_strict()) {
			lg_error_locate(&error, "nothing was sent, as it could not be checked");
			cli_exit(&error);
		}
	}
	free(path);
	return answer.json;
}

/* Only a payment can give an account its first coins, and only a transfer can take them away. */
static bool point_out(struct advice *advice, const struct lg_address *recipient)
{
	struct lg_address_text text = lg_address_text(recipient);
	json_t *account = try_get(advice, lg_format("/ledger/account/%s", text.text));
	bool is_new = account != NULL && coins_of(account, "balance") == 0 &&
		      number_of(account, "nonce") == 0 && coins_of(account, "claimable") == 0 &&
		      has_text(account, "claimedBy", "");

	if (is_new)
		cli_warn("the chain has never seen %s; make sure that it is the right address",
			 text.text);
	json_decref(account);
	return is_new;
}

bool point_out_if_new(const struct lg_address *recipient)
{
	return cli_is_attended() && point_out(&(struct advice){ .can_ask = true }, recipient);
}

struct sender look_up_sender(struct advice *advice, const struct lg_key *key)
{
	json_t *account = try_get(advice, lg_format("/ledger/account/%s", LG_HEX(*key)));
	struct sender sender = { .balance = coins_of(account, "balance"),
				 .nonce = number_of(account, "nonce") };

	/* What has been committed since the first answer is listed too, so the two add up. */
	sender.later =
		try_get(advice, lg_format("/ledger/account/%s/transfers?from=%" PRId64 "&limit=%d",
					  LG_HEX(*key), sender.nonce, LG_REST_PAGE_MAX));
	sender.next_nonce = number_of(sender.later, "nextNonce");
	sender.is_known = sender.later != NULL;
	json_decref(account);
	return sender;
}

static int64_t required_fee(struct advice *advice)
{
	if (!advice->knows_fee) {
		json_t *info = try_get(advice, lg_strdup("/ledger"));
		json_t *pool = try_get(advice, lg_strdup("/ledger/pool?limit=1"));

		advice->required_fee =
			LG_MAX(coins_of(info, "minimumFee"), coins_of(pool, "relayFloor"));
		advice->knows_fee = true;
		json_decref(info);
		json_decref(pool);
	}
	return advice->required_fee;
}

int64_t try_required_fee(void)
{
	return required_fee(&(struct advice){ .can_ask = true });
}

static void check_transfer(struct advice *advice, const struct lg_transfer *transfer)
{
	if (advice->doubts >= CLI_MAX_DOUBTS)
		return;
	if (cli_check_recipient(&transfer->recipient))
		advice->doubts++;
	else if (advice->new_recipients < CLI_MAX_DOUBTS &&
		 advice->recipients_asked++ < MAX_RECIPIENTS_ASKED && cli_is_attended())
		advice->new_recipients += point_out(advice, &transfer->recipient);
	if (cli_fee_is_excessive(transfer->amount, transfer->fee, 0))
		advice->doubts +=
			cli_check_fee(transfer->amount, transfer->fee, required_fee(advice));
	if (advice->doubts >= CLI_MAX_DOUBTS)
		cli_doubt("the recipients and fees of any further transfers were not checked");
}

/* It stops at the highest amount that there is. */
static void add_cost(int64_t *total, int64_t amount, int64_t fee)
{
	if (__builtin_add_overflow(*total, amount, total) ||
	    __builtin_add_overflow(*total, fee, total))
		*total = INT64_MAX;
}

static int compare_nonce(const void *nonce, const void *tx)
{
	int64_t wanted = *(const int64_t *)nonce,
		held = (*(struct lg_tx *const *)tx)->transfer.nonce;

	return (wanted > held) - (wanted < held);
}

void check_transfers(struct advice *advice, struct sender *sender, struct lg_tx *const *txs,
		     size_t count)
{
	const json_t *later = json_object_get(sender->later, "transactions");
	int64_t cost = 0, others = 0, total = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lg_transfer *transfer = &txs[i]->transfer;

		if (transfer->nonce < sender->nonce)
			continue;
		check_transfer(advice, transfer);
		/* Of several with one nonce, only one can be paid. */
		if (i + 1 == count || txs[i + 1]->transfer.nonce != transfer->nonce)
			add_cost(&cost, transfer->amount, transfer->fee);
	}
	for (size_t i = 0; i < json_array_size(later); i++) {
		const json_t *other = json_array_get(later, i);
		int64_t nonce = number_of(other, "nonce");

		if (bsearch(&nonce, txs, count, sizeof *txs, compare_nonce) == NULL)
			add_cost(&others, coins_of(other, "amount"), coins_of(other, "fee"));
	}
	add_cost(&total, cost, others);
	if (sender->is_known && cost > 0 && total > sender->balance)
		cli_doubt("the balance of %s is %s, but its transfers here need %s and those that "
			  "already wait %s, so not all of them can be paid",
			  LG_HEX(txs[0]->transfer.sender), lg_amount_text(sender->balance).text,
			  lg_amount_text(cost).text, lg_amount_text(others).text);
	json_decref(sender->later);
}
