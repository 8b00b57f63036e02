/* Any file is refused as corrupt, or opens as a log whose every block reads. */
#include "store/block_log.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lg_sim_disk *disk =
		disk_with("data/" LG_BLOCKS_FILE, (struct lg_span){ data, size });
	char path[] = "data";
	struct lg_directory directory = { lg_sim_disk_table(disk), .path = path };
	struct lg_error error;
	struct lg_block_log *log = lg_block_log_open(&directory, NULL, NULL, &error);
	struct lg_buf storage = { 0 };
	struct lg_block block;

	must(log != NULL || error.code == LG_ECORRUPT);
	for (int64_t height = 1; log != NULL && height <= lg_block_log_height(log); height++)
		must(lg_block_log_load(log, height, &storage, &block, &error) &&
		     block.header.height == height);
	lg_buf_free(&storage);
	lg_block_log_close(log);
	lg_sim_disk_free(disk);
	return 0;
}
