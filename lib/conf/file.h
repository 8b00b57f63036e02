/* The small files that people edit. Errors name the path; bad content is LG_ECONFIG. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "conf/tree.h"

/*
 * The text as UTF-8, without a byte order mark. "-" is standard input. A file of more than `max`
 * bytes is refused. The caller frees `text`, whatever the result.
 */
LG_MUST_USE bool lg_text_file_read(const char *path, size_t max, struct lg_buf *text,
				   struct lg_error *error);

/* One JSON object, as lg_tree_parse reads it, which the caller releases. NULL on failure. */
json_t *lg_json_file_read(const char *path, size_t max_bytes, size_t max_values,
			  struct lg_error *error);

/* Durably, and never over another file: LG_EEXISTS. A failure leaves nothing behind. */
LG_MUST_USE bool lg_file_create(const char *path, mode_t mode, struct lg_span content,
				struct lg_error *error);
/* The same for JSON, indented by two spaces. Takes over `object`. */
LG_MUST_USE bool lg_json_file_create(const char *path, json_t *object, struct lg_error *error);
/*
 * Durably puts an owner-only file in place of one that exists, or of the target of a link, and
 * keeps its owner. After a failure or a crash the file is wholly old or wholly new.
 */
LG_MUST_USE bool lg_file_replace_privately(const char *path, struct lg_span content,
					   struct lg_error *error);

/* `path` as it is meant in the file `beside`: relative to that file's directory. Free it. */
char *lg_path_beside(const char *beside, const char *path);
