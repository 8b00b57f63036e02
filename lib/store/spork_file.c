#include "store/spork_file.h"

#include "base/memory.h"
#include "wire/frame.h"

static bool restore_body(struct lg_sporks *sporks, struct lg_span body, struct lg_error *error)
{
	struct lg_spork *spork = lg_spork_parse(body, error);
	bool restored =
		spork != NULL && (lg_sporks_restore(sporks, spork, error) ||
				  lg_fail_in(error, "%s", lg_spork_specs[spork->type].name));

	lg_spork_release(spork);
	return restored;
}

bool lg_sporks_restore_all(struct lg_sporks *sporks, struct lg_span frames, struct lg_error *error)
{
	struct lg_span rest = frames;
	struct lg_frame frame;
	struct lg_error later;
	bool is_whole = true;

	for (int wants_keys = 1; wants_keys >= 0; wants_keys--)
		for (rest = frames; lg_frame_take(&rest, &frame) == LG_VALID;)
			if ((lg_spork_type_of(frame.body) == LG_SPORK_BOARD_KEYS) == wants_keys)
				is_whole &=
					restore_body(sporks, frame.body, is_whole ? error : &later);
	return is_whole && (rest.len == 0 || lg_fail(error, LG_EINVALID, "byte %zu: no whole frame",
						     frames.len - rest.len));
}

static bool copy_aside(const struct lg_directory *data, struct lg_span content, struct lg_log *log,
		       struct lg_error *error)
{
	char *name = lg_left_out_name(LG_SPORK_FILE, content);

	lg_log(log, LG_WARN,
	       "%s/" LG_SPORK_FILE ": %s; it is left out, and the file is copied to %s. "
	       "Check --network-keys",
	       data->path, error->text, name);

	bool copied = lg_directory_save(data, name, content, error);

	free(name);
	return copied;
}

bool lg_spork_file_load(const struct lg_directory *data, struct lg_sporks *sporks,
			struct lg_log *log, struct lg_error *error)
{
	struct lg_buf content = { 0 };
	bool loaded = lg_directory_load(data, LG_SPORK_FILE, LG_SPORK_FILE_MAX, &content, error)
			      ? lg_sporks_restore_all(sporks, lg_buf_span(&content), error) ||
					copy_aside(data, lg_buf_span(&content), log, error)
			      : error->code == LG_EMISSING;

	lg_buf_free(&content);
	return loaded;
}

bool lg_spork_file_save(const struct lg_directory *data, const struct lg_sporks *sporks,
			struct lg_error *error)
{
	struct lg_buf content = { 0 };

	for (enum lg_spork_type type = 0; type < LG_SPORK_TYPES; type++) {
		const struct lg_signed_spork *stored = lg_sporks_stored(sporks, type);

		if (stored != NULL)
			lg_put_span(&content, lg_blob_span(stored->spork->frame));
	}

	bool saved = lg_directory_save(data, LG_SPORK_FILE, lg_buf_span(&content), error);

	lg_buf_free(&content);
	return saved;
}
