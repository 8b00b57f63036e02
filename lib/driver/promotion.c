#include "driver/promotion.h"

static bool is_pending(const struct lg_promotion *promotion)
{
	return promotion->key != NULL && !promotion->done;
}

bool lg_promotion_try(struct lg_promotion *promotion, bool is_held, uint64_t now_ms)
{
	if (!is_pending(promotion) || now_ms < promotion->not_before_ms || is_held)
		return false;
	if (lg_sign_guard_open(promotion->sign_guard, &promotion->failure)) {
		promotion->done = true;
		promotion->failure = (struct lg_error){ 0 };
		return true;
	}
	promotion->delay_ms = lg_next_delay_ms(promotion->delay_ms);
	promotion->not_before_ms = now_ms + promotion->delay_ms;
	lg_log(promotion->log, LG_ERROR,
	       "cannot begin to vote, and will try again in %" PRIu64 " s: %s",
	       promotion->delay_ms / 1000, promotion->failure.text);
	return false;
}

uint64_t lg_promotion_deadline(const struct lg_promotion *promotion, uint64_t now_ms)
{
	return is_pending(promotion) && promotion->not_before_ms > now_ms ? promotion->not_before_ms
									  : LG_NEVER;
}

bool lg_promotion_is_validator(const struct lg_promotion *promotion)
{
	return promotion->key != NULL &&
	       lg_validators_has(promotion->tip->validators, promotion->key);
}

void lg_promotion_log_changes(struct lg_promotion *promotion, bool signs, bool is_syncing)
{
	int64_t height = promotion->tip->height + 1;
	bool is_validator = lg_promotion_is_validator(promotion);

	if (signs && !promotion->said_voting)
		lg_log(promotion->log, LG_INFO, "voting from height %" PRId64, height);
	else if (!is_validator && promotion->said_voting)
		lg_log(promotion->log, LG_INFO, "no longer a validator, from height %" PRId64,
		       height);
	promotion->said_voting = signs;
	if (is_validator && lg_sign_guard_status(promotion->sign_guard) == LG_KEY_IN_DOUBT &&
	    !is_syncing && promotion->said_sitting_out != height) {
		promotion->said_sitting_out = height;
		lg_log(promotion->log, LG_WARN,
		       "sitting out height %" PRId64
		       ": the key is in doubt, as it has signed what the sign state does not hold; "
		       "if the network cannot go on without us, and no other node has the key, "
		       "restart with --sign-now",
		       height);
	}
}

enum lg_role lg_promotion_role(const struct lg_promotion *promotion, uint64_t now_ms)
{
	if (promotion->key == NULL)
		return LG_ROLE_OBSERVER;

	enum lg_key_status key = lg_sign_guard_status(promotion->sign_guard);

	if (key == LG_KEY_USED_ELSEWHERE)
		return LG_ROLE_KEY_USED_ELSEWHERE;
	if (promotion->failure.code != LG_OK)
		return LG_ROLE_PROMOTION_FAILED;
	if (!promotion->done)
		return now_ms < promotion->not_before_ms ? LG_ROLE_IN_GRACE : LG_ROLE_CATCHING_UP;
	if (!lg_promotion_is_validator(promotion))
		return LG_ROLE_NO_VALIDATOR;
	return key == LG_KEY_IN_DOUBT ? LG_ROLE_SITTING_OUT : LG_ROLE_VOTING;
}

const char *lg_role_name(enum lg_role role)
{
	static const char *const names[] = {
		[LG_ROLE_OBSERVER] = "observer",
		[LG_ROLE_IN_GRACE] = "in-grace",
		[LG_ROLE_CATCHING_UP] = "catching-up",
		[LG_ROLE_PROMOTION_FAILED] = "promotion-failed",
		[LG_ROLE_NO_VALIDATOR] = "no-validator",
		[LG_ROLE_SITTING_OUT] = "sitting-out",
		[LG_ROLE_KEY_USED_ELSEWHERE] = "key-used-elsewhere",
		[LG_ROLE_SIGNER_DOWN] = "signer-down",
		[LG_ROLE_SIGNER_REFUSES] = "signer-refuses",
		[LG_ROLE_VOTING] = "voting",
		[LG_ROLE_STOPPED] = "stopped",
	};

	return names[role];
}
