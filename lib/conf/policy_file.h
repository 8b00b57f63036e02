/* The policy file. Errors name the path; bad content is LG_ECONFIG. */
#pragma once

#include "chain/policy.h"

/* Release it with lg_policy_free. A failure leaves it zeroed. */
LG_MUST_USE bool lg_policy_file_read(const char *path, struct lg_policy *policy,
				     struct lg_error *error);
/* Never over another file. */
LG_MUST_USE bool lg_policy_file_create(const char *path, const struct lg_policy *policy,
				       struct lg_error *error);
