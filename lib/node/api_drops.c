#include "node/api_drops.h"

#include <stdio.h>

#include "driver/driver.h"

#define MOST_REMEMBERED 10000

static void remember(struct lg_pool_listener *listener, const struct lg_drop *drop)
{
	struct lg_api_drops *drops = LG_CONTAINER_OF(listener, struct lg_api_drops, listener);
	struct lg_dropped *dropped = lg_lru_put(&drops->by_id, &drop->entry->id);

	*dropped = (struct lg_dropped){ .tx = drop->entry->tx };
	if (drop->cause == LG_DROP_REFUSED)
		snprintf(dropped->reason, sizeof dropped->reason, "%s: %s",
			 lg_rule_name(drop->rule), lg_rule_meaning(drop->rule));
	else
		snprintf(dropped->reason, sizeof dropped->reason, "%s", lg_drop_meaning(drop));
	if (drop->cause == LG_DROP_REPLACED || drop->cause == LG_DROP_CONFLICTED)
		dropped->successor = drop->successor;
}

static void start_listening(struct lg_node_watcher *watcher, struct lg_driver *driver,
			    struct lg_now now)
{
	struct lg_api_drops *drops = LG_CONTAINER_OF(watcher, struct lg_api_drops, watcher);

	(void)now;
	if (driver == NULL || drops->is_listening)
		return;
	lg_pool_listen(lg_driver_pool(driver), &drops->listener);
	drops->is_listening = true;
}

static void stop_listening(struct lg_node_watcher *watcher, struct lg_driver *driver)
{
	struct lg_api_drops *drops = LG_CONTAINER_OF(watcher, struct lg_api_drops, watcher);

	if (drops->is_listening)
		lg_pool_unlisten(lg_driver_pool(driver), &drops->listener);
}

void lg_api_drops_start(struct lg_api_drops *drops, struct lg_node *node)
{
	*drops = (struct lg_api_drops){
		.watcher = { .stepped = start_listening, .stopping = stop_listening },
		.listener = { .dropped = remember },
		.by_id = LG_LRU(struct lg_hash, struct lg_dropped, MOST_REMEMBERED),
	};
	lg_node_watch(node, &drops->watcher);
}

void lg_api_drops_free(struct lg_api_drops *drops)
{
	lg_lru_free(&drops->by_id);
}

const struct lg_dropped *lg_api_drops_find(const struct lg_api_drops *drops,
					   const struct lg_hash *id)
{
	return lg_lru_get(&drops->by_id, id);
}
