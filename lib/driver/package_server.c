/* Answers a peer's questions about packages, from the pool alone: orphans are never passed on. */
#include "base/memory.h"
#include "driver/core.h"
#include "wire/package.h"

static void say_not_found(struct lg_driver *driver, uint64_t stream,
			  const struct lg_package_frame *request)
{
	lg_packages_send(driver, stream,
			 &(struct lg_package_frame){ LG_FRAME_NOTFOUND, request->orphan,
						     .asked = request->type });
}

static bool list_ancestors(struct lg_driver *driver, uint64_t stream,
			   const struct lg_package_frame *request)
{
	const struct lg_pool *pool = driver->setup.pool;
	const struct lg_pool_entry *child = lg_pool_find(pool, &request->orphan);

	if (child == NULL || child->tx.kind != LG_TX_TRANSFER || !child->ready)
		return false;

	const struct lg_transfer *last = &child->tx.transfer;
	int64_t lacking = LG_MAX(last->nonce - request->from_nonce, 0);
	int64_t parents = LG_MIN(lacking, lg_pool_nonce_lead(pool, child));

	if ((uint64_t)parents >= LG_MIN(driver->options->max_package, LG_PACKAGE_MAX_TXS))
		return false;

	struct lg_hash *ids = lg_alloc((size_t)parents + 1, sizeof *ids);

	for (int64_t i = 0; i <= parents; i++)
		ids[i] = lg_pool_transfer(pool, &last->sender, last->nonce - parents + i)->id;
	lg_packages_send(driver, stream,
			 &(struct lg_package_frame){ LG_FRAME_ANCPKGINFO, request->orphan,
						     .count = (uint16_t)(parents + 1),
						     .ids = ids });
	free(ids);
	return true;
}

static bool send_members(struct lg_driver *driver, uint64_t stream,
			 const struct lg_package_frame *request)
{
	struct lg_buf txs = { 0 };
	bool has_all = request->count <= LG_PACKAGE_MAX_TXS;

	for (size_t i = 0; has_all && i < request->count; i++) {
		const struct lg_pool_entry *entry =
			lg_pool_find(driver->setup.pool, &request->ids[i]);

		has_all = entry != NULL && entry->tx.kind == LG_TX_TRANSFER;
		if (has_all)
			lg_put_tx(&txs, &entry->tx);
	}
	if (has_all)
		lg_packages_send(driver, stream,
				 &(struct lg_package_frame){ LG_FRAME_PKGTXNS, request->orphan,
							     .count = request->count,
							     .txs = lg_buf_span(&txs) });
	lg_buf_free(&txs);
	return has_all;
}

void lg_packages_serve(struct lg_driver *driver, uint64_t stream,
		       const struct lg_package_frame *request)
{
	if (!(request->type == LG_FRAME_GETANCPKGINFO ? list_ancestors(driver, stream, request)
						      : send_members(driver, stream, request)))
		say_not_found(driver, stream, request);
}
