#include "store/halt.h"

#include "base/memory.h"

#define HALT_FILE_MOST (64 * LG_KIB)

bool lg_halt_save(const struct lg_directory *directory, const char *reason, struct lg_error *error)
{
	char *line = lg_format("%s\n", reason);
	bool saved = lg_directory_save(directory, LG_HALT_FILE, lg_span_text(line), error);

	free(line);
	return saved;
}

/* The file halts a node by being there, whatever an editor has left in it. */
static char *reason_in(const char *text)
{
	int length = (int)strcspn(text, "\r\n");

	return length > 0 ? lg_format("%.*s", length, text) : lg_strdup("no reason is recorded");
}

bool lg_halt_load(const struct lg_directory *directory, char **reason, struct lg_error *error)
{
	struct lg_buf text = { 0 };
	bool found = lg_directory_load(directory, LG_HALT_FILE, HALT_FILE_MOST, &text, error);

	*reason = found ? reason_in(lg_buf_text(&text)) : NULL;
	lg_buf_free(&text);
	return found || error->code == LG_EMISSING;
}

bool lg_halt_clear(const struct lg_directory *directory, struct lg_error *error)
{
	return lg_directory_remove(directory, LG_HALT_FILE, error);
}
