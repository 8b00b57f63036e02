/* The routes under /gridspork. Each is answered on the spork thread, which delays no vote. */
#include <sodium.h>

#include "api/routes.h"
#include "conf/typed.h"
#include "driver/spork_keeper.h"
#include "dump/spork_json.h"
#include "os/clock.h"

static struct lg_sporks *sporks_of(const struct lg_request *request)
{
	return lg_spork_keeper_sporks(lg_node_of(request)->sporks);
}

static void to_keeper(struct lg_request *request)
{
	if (lg_node_of(request)->sporks != NULL)
		lg_request_move(request, lg_node_of(request)->spork_thread, "the sporks");
	else
		lg_api_unavailable(request,
				   "this node reads no sporks; start it with --network-keys");
}

/* The pieces of replies */

static void put_time(struct lg_json *json, const char *name, int64_t unix_ms)
{
	lg_json_string(json, name, lg_spork_time(unix_ms).text);
}

static void put_base64(struct lg_json *json, const char *name, struct lg_span bytes)
{
	size_t size = sodium_base64_encoded_len(bytes.len, sodium_base64_VARIANT_ORIGINAL);
	char *text = lg_alloc(size, 1);

	lg_json_string(
		json, name,
		sodium_bin2base64(text, size, bytes.p, bytes.len, sodium_base64_VARIANT_ORIGINAL));
	free(text);
}

static void put_data_members(struct lg_json *json, enum lg_spork_type type, struct lg_span data)
{
	struct lg_display display = { LG_DISPLAY_JSON, .json = *json };

	lg_spork_data_show(&display, type, data, LG_SPORK_FOR_API);
	*json = display.json;
}

static void put_data(struct lg_json *json, const char *name, enum lg_spork_type type,
		     struct lg_span data)
{
	lg_json_object(json, name);
	put_data_members(json, type, data);
	lg_json_object_end(json);
}

static void put_signers(struct lg_json *json, const struct lg_signed_spork *version)
{
	put_time(json, "timeStamp", version->spork->time);
	lg_json_string(json, "signer", version->signer.text);
	if (lg_has_cosigner(version))
		lg_json_string(json, "cosigner", version->cosigner.text);
}

static void put_summary(struct lg_json *json, const struct lg_signed_spork *version)
{
	lg_json_string(json, "type", lg_spork_specs[version->spork->type].name);
	put_signers(json, version);
	lg_json_hex(json, "digest", LG_SPAN_OF(version->spork->digest));
	lg_json_uint(json, "version", version->spork->log_count + 1);
	if (!lg_has_cosigner(version))
		put_time(json, "expires", version->spork->time + LG_PROPOSAL_LIFE_MS);
}

static void put_proposals(struct lg_json *json, const char *name, const struct lg_sporks *sporks,
			  bool with_data)
{
	lg_json_array(json, name);
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++) {
		const struct lg_signed_spork *proposal = lg_sporks_proposal(sporks, type);

		if (proposal == NULL)
			continue;
		lg_json_object(json, NULL);
		put_summary(json, proposal);
		if (with_data)
			put_data(json, "data", type, proposal->spork->data);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
}

static void reply_with_body(struct lg_request *request, const struct lg_spork *spork)
{
	lg_put_span(lg_reply(request, MHD_HTTP_OK, "application/octet-stream"),
		    lg_frame_of(lg_blob_span(spork->frame)).body);
}

static void reply_with_text(struct lg_request *request, unsigned status, const char *text)
{
	lg_put_text(lg_reply(request, status, "text/plain; charset=utf-8"), text);
}

/* Makes the reply a 204 unless there is some such version. */
static bool has_any(struct lg_request *request, bool proposals)
{
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if ((proposals ? lg_sporks_proposal : lg_sporks_stored)(sporks_of(request), type) !=
		    NULL)
			return true;
	lg_reply(request, MHD_HTTP_NO_CONTENT, NULL);
	return false;
}

/* Whole sporks */

/* The stored version of the type that the path names, or NULL with the reply made. */
static const struct lg_spork *named_spork(struct lg_request *request)
{
	enum lg_spork_type type = lg_spork_type_named(request->argument);

	if (type == LG_SPORK_TYPES)
		lg_reply_error(request, MHD_HTTP_NOT_FOUND,
			       "no such spork; see ledgerkit-sporks(7)");
	else if (lg_sporks_stored(sporks_of(request), type) == NULL)
		lg_reply(request, MHD_HTTP_NO_CONTENT, NULL);
	else
		return lg_sporks_stored(sporks_of(request), type)->spork;
	return NULL;
}

static void answer_wire(struct lg_request *request)
{
	const struct lg_spork *spork = named_spork(request);

	if (spork != NULL)
		reply_with_body(request, spork);
}

static void answer_spork(struct lg_request *request)
{
	const struct lg_spork *spork = named_spork(request);

	if (spork == NULL)
		return;

	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	put_time(json, "timeStamp", spork->time);
	put_time(json, "previousTimeStamp", spork->previous_time);
	lg_json_uint(json, "flags", spork->flags);
	lg_json_string(json, "type", lg_spork_specs[spork->type].name);
	put_data(json, "data", spork->type, spork->data);
	put_data(json, "previousData", spork->type, spork->previous_data);
	put_base64(json, "signature", spork->signature);
	put_base64(json, "cosignature", spork->cosignature);
	lg_json_bool(json, "counting", lg_sporks_counts(sporks_of(request), spork->type));
}

static void answer_pending(struct lg_request *request)
{
	if (has_any(request, true))
		put_proposals(lg_reply_json(request, MHD_HTTP_OK), NULL, sporks_of(request), true);
}

static void answer_proposal(struct lg_request *request)
{
	struct lg_hash digest;
	bool is_digest = lg_hex_parse(lg_span_text(request->argument), &digest, sizeof digest);

	lg_reply_error(request, MHD_HTTP_NOT_FOUND, "no proposal has that digest");
	for (enum lg_spork_type type = 0; is_digest && type < LG_SPORK_TYPES; type++) {
		const struct lg_signed_spork *proposal =
			lg_sporks_proposal(sporks_of(request), type);

		if (proposal != NULL && lg_hash_equal(&proposal->spork->digest, &digest))
			reply_with_body(request, proposal->spork);
	}
}

static void submit(struct lg_request *request, struct lg_spork *spork)
{
	struct lg_spork_keeper *keeper = lg_node_of(request)->sporks;
	struct lg_signed_spork version = lg_sporks_signers(sporks_of(request), spork);
	bool is_signed = lg_has_signer(&version) &&
			 (spork->cosignature.len == 0 || lg_has_cosigner(&version));
	struct lg_error reason;
	enum lg_spork_outcome outcome =
		lg_spork_keeper_submit(keeper, spork, lg_clock_now(), &reason);
	const struct lg_signed_spork *stored = lg_sporks_stored(sporks_of(request), spork->type);
	bool is_stored = stored != NULL && lg_hash_equal(&stored->spork->digest, &spork->digest);

	if (outcome == LG_SPORK_HELD) {
		struct lg_json *json = lg_reply_object(request, MHD_HTTP_ACCEPTED);

		put_summary(json, &version);
		put_data(json, "data", spork->type, spork->data);
	} else if (!is_signed) {
		reply_with_text(request, MHD_HTTP_UNAUTHORIZED,
				"a signature is not that of another active key of the board");
	} else if (lg_spork_keeper_unsaved(keeper) != NULL && is_stored) {
		lg_error_set(&reason, LG_EIO, "it is in force, but not saved: %s",
			     lg_spork_keeper_unsaved(keeper)->text);
		reply_with_text(request, MHD_HTTP_INSUFFICIENT_STORAGE, reason.text);
	} else if (outcome == LG_SPORK_STORED) {
		lg_reply(request, MHD_HTTP_OK, NULL);
	} else {
		reply_with_text(request, MHD_HTTP_CONFLICT, reason.text);
	}
}

static void answer_post(struct lg_request *request)
{
	struct lg_error error;
	struct lg_spork *spork = lg_spork_parse(*(struct lg_span *)request->state, &error);

	if (spork != NULL &&
	    lg_sporks_check_content(sporks_of(request), spork->type, spork->data, &error))
		submit(request, spork);
	else
		reply_with_text(request, MHD_HTTP_BAD_REQUEST, error.text);
	lg_spork_release(spork);
}

static void keep_body(struct lg_request *request)
{
	struct lg_span *body = lg_request_state(request, sizeof *body);

	body->len = request->body.len;
	body->p = lg_request_keep(request, lg_memdup(request->body.p, body->len));
}

/* Single entries */

/* Sets a status: 200 if the entry is found, 404 if it is not, and `if_unset` without the spork. */
static bool find_item(struct lg_request *request, enum lg_spork_type type, unsigned if_unset,
		      struct lg_spork_item *wanted)
{
	const struct lg_signed_spork *stored = lg_sporks_stored(sporks_of(request), type);
	struct lg_spork_list list = { 0 };
	struct lg_spork_item item;

	if (stored != NULL)
		list = lg_spork_list_of(type, stored->spork->data);
	while (lg_spork_next_item(&list, &item)) {
		if (lg_spork_item_compare(&item, wanted) == 0) {
			*wanted = item;
			lg_reply_json(request, MHD_HTTP_OK);
			return true;
		}
	}
	if (stored == NULL && if_unset == MHD_HTTP_NO_CONTENT)
		lg_reply(request, if_unset, NULL);
	else
		lg_reply_error(request, MHD_HTTP_NOT_FOUND, "%s has no such entry",
			       lg_spork_specs[type].name);
	return false;
}

static void answer_mint(struct lg_request *request)
{
	const char *slash = strchr(request->argument, '/');
	struct lg_spork_item mint = { .address = { (const uint8_t *)request->argument,
						   (size_t)(slash - request->argument) } };
	struct lg_error error;
	uint64_t number;

	if (!lg_typed_number(slash + 1, 0, UINT32_MAX, &number, &error)) {
		lg_api_refuse(request, "number", error.text);
		return;
	}
	mint.number = (uint32_t)number;
	if (find_item(request, LG_SPORK_MINTS, MHD_HTTP_NO_CONTENT, &mint))
		lg_put_span(&request->reply.body, mint.amount);
}

static void answer_vesting(struct lg_request *request)
{
	struct lg_spork_item vesting = { .address = lg_span_text(request->argument) };
	struct lg_display display = { LG_DISPLAY_JSON, .json.out = &request->reply.body };

	if (!find_item(request, LG_SPORK_VESTINGS, MHD_HTTP_NOT_FOUND, &vesting))
		return;
	lg_display_object(&display, NULL);
	lg_spork_item_show(&display, &vesting, LG_SPORK_FOR_API);
	lg_display_object_end(&display);
}

static void answer_whitelisted(struct lg_request *request)
{
	struct lg_address address;
	struct lg_spork_item item = { .address = { address.body.bytes, LG_LEGACY_ADDRESS_SIZE } };

	if (!lg_address_parse(request->argument, &address) || address.type != LG_ADDRESS_LEGACY) {
		lg_reply_error(request, MHD_HTTP_BAD_REQUEST, "that is no legacy address");
	} else if (!lg_sporks_is_usable(sporks_of(request), LG_SPORK_WHITELIST)) {
		lg_reply_error(request, MHD_HTTP_NOT_FOUND,
			       "the list is unset, lags or does not count");
	} else if (find_item(request, LG_SPORK_WHITELIST, MHD_HTTP_NOT_FOUND, &item)) {
		struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

		lg_json_string(json, "address", request->argument);
		lg_json_bool(json, "approved", true);
		put_signers(json, lg_sporks_stored(sporks_of(request), LG_SPORK_WHITELIST));
	}
}

/* All sporks at once */

static void put_log(struct lg_json *json, const struct lg_signed_spork *version)
{
	struct lg_spork_entry entry;

	lg_json_object(json, lg_spork_specs[version->spork->type].name);
	lg_json_array(json, "entries");
	for (struct lg_span log = version->spork->log; lg_spork_next_entry(&log, &entry);) {
		lg_json_object(json, NULL);
		put_time(json, "timeStamp", entry.time);
		lg_json_text(json, "signer", entry.signer);
		lg_json_text(json, "cosigner", entry.cosigner);
		lg_json_hex(json, "digest", LG_SPAN_OF(entry.digest));
		lg_json_hex(json, "signature", entry.signature);
		lg_json_hex(json, "cosignature", entry.cosignature);
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	lg_json_object(json, "head");
	put_signers(json, version);
	lg_json_object_end(json);
	lg_json_object_end(json);
}

static void answer_log(struct lg_request *request)
{
	if (!has_any(request, false))
		return;

	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++)
		if (lg_sporks_stored(sporks_of(request), type) != NULL)
			put_log(json, lg_sporks_stored(sporks_of(request), type));
}

static void put_keys(struct lg_json *json, const char *name, const struct lg_board_keys *keys)
{
	lg_json_array(json, name);
	for (size_t i = 0; i < keys->count; i++)
		lg_json_string(json, NULL, keys->keys[i].text);
	lg_json_array_end(json);
}

static void answer_board(struct lg_request *request)
{
	const struct lg_sporks *sporks = sporks_of(request);
	const struct lg_signed_spork *chain = lg_sporks_stored(sporks, LG_SPORK_BOARD_KEYS);
	const struct lg_board *board = lg_sporks_board(sporks);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);

	lg_json_int(json, "epoch", LG_BOARD_EPOCH);
	put_keys(json, "builtInKeys", lg_sporks_founders(sporks));
	if (chain != NULL)
		put_data_members(json, LG_SPORK_BOARD_KEYS, chain->spork->data);
	else
		lg_json_raw(json, "chain", "[]");
	put_keys(json, "active", &board->active);
	lg_json_array(json, "inactive");
	for (size_t i = 0; i < board->known_count; i++)
		if (!lg_board_keys_have(&board->active, lg_p521_key_span(&board->known[i])))
			lg_json_string(json, NULL, board->known[i].text);
	lg_json_array_end(json);
}

static void put_figure(struct lg_json *json, const char *name, const struct lg_signed_spork *stored)
{
	lg_json_object(json, name);
	if (stored == NULL)
		lg_json_int(json, "amount", 0);
	else if (stored->spork->type == LG_SPORK_SUPPLY)
		lg_json_raw(json, "amount", (const char *)stored->spork->data.p);
	else
		lg_json_uint(json, "amount",
			     lg_spork_list_of(stored->spork->type, stored->spork->data).left);
	lg_json_string(json, "lastChanged",
		       stored != NULL ? lg_spork_time(stored->spork->time).text : "never");
	lg_json_object_end(json);
}

static void answer_overview(struct lg_request *request)
{
	const struct lg_sporks *sporks = sporks_of(request);
	struct lg_json *json = lg_reply_object(request, MHD_HTTP_OK);
	unsigned not_counting = 0;

	put_figure(json, "mintStorageEntries", lg_sporks_stored(sporks, LG_SPORK_MINTS));
	put_figure(json, "mintSupply", lg_sporks_stored(sporks, LG_SPORK_SUPPLY));
	put_figure(json, "vestingStoragEntries", lg_sporks_stored(sporks, LG_SPORK_VESTINGS));
	lg_json_array(json, "stored");
	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++) {
		if (lg_sporks_stored(sporks, type) == NULL)
			continue;
		not_counting |= (unsigned)!lg_sporks_counts(sporks, type) << type;
		lg_json_object(json, NULL);
		put_summary(json, lg_sporks_stored(sporks, type));
		lg_json_bool(json, "counting", lg_sporks_counts(sporks, type));
		lg_json_bool(json, "lagging", lg_sporks_lags(sporks, type));
		lg_json_object_end(json);
	}
	lg_json_array_end(json);
	put_proposals(json, "pending", sporks, false);
	lg_json_spork_names(json, "notCounting", not_counting);
}

static const struct lg_http_quota posts = { 4, "sporks are being judged already" };

const struct lg_http_route lg_api_spork_routes[] = {
	{ "GET", "/gridspork", .steps = { to_keeper, answer_overview } },
	{ "POST", "/gridspork/wire", .steps = { keep_body, to_keeper, answer_post },
	  LG_SPORK_MAX_SIZE, &posts },
	{ "GET", "/gridspork/wire/*", .steps = { to_keeper, answer_wire } },
	{ "GET", "/gridspork/pending", .steps = { to_keeper, answer_pending } },
	{ "GET", "/gridspork/pending/*", .steps = { to_keeper, answer_proposal } },
	{ "GET", "/gridspork/log", .steps = { to_keeper, answer_log } },
	{ "GET", "/gridspork/board-keys", .steps = { to_keeper, answer_board } },
	{ "GET", "/gridspork/mint-storage/*/*", .steps = { to_keeper, answer_mint } },
	{ "GET", "/gridspork/vesting-storage/*", .steps = { to_keeper, answer_vesting } },
	{ "GET", "/gridspork/legacy-whitelist/*", .steps = { to_keeper, answer_whitelisted } },
	{ "GET", "/gridspork/*", .steps = { to_keeper, answer_spork } },
	{ 0 },
};
