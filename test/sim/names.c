/* A directory is its durable names and a list of renames that are not yet synced. */
#include "sim/names.h"

#include "base/memory.h"

struct entry {
	struct lg_list_node node;
	char *path;
	struct lg_content *present, *durable;
};

struct move {
	struct lg_list_node node;
	struct entry *from, *to;
	struct lg_content *content;
};

static void point(struct lg_content **name, struct lg_content *content)
{
	lg_content_share(content);
	lg_content_release(*name);
	*name = content;
}

static struct entry *find(const struct lg_names *names, const char *path)
{
	LG_LIST_FOR_EACH (struct entry, entry, &names->entries, node)
		if (strcmp(entry->path, path) == 0)
			return entry;
	return NULL;
}

static struct entry *find_or_add(struct lg_names *names, const char *path)
{
	struct entry *entry = find(names, path);

	if (entry == NULL) {
		entry = LG_NEW(struct entry);
		entry->path = lg_strdup(path);
		lg_list_append(&names->entries, &entry->node);
	}
	return entry;
}

static void settle(struct lg_names *names, struct move *move, bool lasts)
{
	if (lasts && move->from != NULL)
		point(&move->from->durable, NULL);
	if (lasts && move->to != NULL)
		point(&move->to->durable, move->content);
	lg_content_release(move->content);
	lg_list_remove(&names->unsynced, &move->node);
	free(move);
}

void lg_names_free(struct lg_names *names)
{
	LG_LIST_FOR_EACH (struct move, move, &names->unsynced, node)
		settle(names, move, false);
	LG_LIST_FOR_EACH (struct entry, entry, &names->entries, node) {
		lg_content_release(entry->present);
		lg_content_release(entry->durable);
		free(entry->path);
		free(entry);
	}
}

struct lg_content *lg_names_present(const struct lg_names *names, const char *path)
{
	struct entry *entry = find(names, path);

	return entry == NULL ? NULL : entry->present;
}

struct lg_content *lg_names_durable(const struct lg_names *names, const char *path)
{
	struct entry *entry = find(names, path);

	return entry == NULL ? NULL : entry->durable;
}

void lg_names_move(struct lg_names *names, const char *from, const char *to,
		   struct lg_content *content)
{
	struct move *move = LG_NEW(struct move);

	move->content = lg_content_share(content);
	if (from != NULL) {
		move->from = find_or_add(names, from);
		point(&move->from->present, NULL);
	}
	if (to != NULL) {
		move->to = find_or_add(names, to);
		point(&move->to->present, content);
	}
	lg_list_append(&names->unsynced, &move->node);
}

static bool lies_in(const struct entry *entry, const char *directory)
{
	size_t len = strlen(directory);

	return strncmp(entry->path, directory, len) == 0 &&
	       strrchr(entry->path, '/') == entry->path + len;
}

void lg_names_sync(struct lg_names *names, const char *directory)
{
	LG_LIST_FOR_EACH (struct move, move, &names->unsynced, node)
		if (lies_in(move->to != NULL ? move->to : move->from, directory))
			settle(names, move, true);
}

void lg_names_cut(struct lg_names *names, enum lg_power_cut cut, struct lg_rng *rng)
{
	uint64_t lasting = cut == LG_CUT_LOSE ? 0 : lg_rng_below(rng, names->unsynced.count + 1);
	uint64_t index = 0;

	LG_LIST_FOR_EACH (struct move, move, &names->unsynced, node)
		settle(names, move, index++ < lasting);
	LG_LIST_FOR_EACH (struct entry, entry, &names->entries, node) {
		point(&entry->present, entry->durable);
		if (entry->durable != NULL)
			lg_content_cut(entry->durable, cut, rng);
	}
}

uint64_t lg_names_bytes(const struct lg_names *names)
{
	uint64_t bytes = 0;

	LG_LIST_FOR_EACH (struct entry, entry, &names->entries, node)
		if (entry->present != NULL)
			bytes += entry->present->present.len;
	return bytes;
}
