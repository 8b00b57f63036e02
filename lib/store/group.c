#include "store/group.h"

#include "wire/crc32c.h"

#define BOUNDS_SIZE 16
#define GROUP_SIZE (BOUNDS_SIZE + 4)

bool lg_group_save(const struct lg_directory *directory, struct lg_group group,
		   struct lg_error *error)
{
	struct lg_buf bytes = { 0 };

	lg_put_u64(&bytes, group.start);
	lg_put_u64(&bytes, group.end);
	lg_put_u32(&bytes, lg_crc32c(lg_buf_span(&bytes)));
	bool saved = lg_directory_save(directory, LG_GROUP_FILE, lg_buf_span(&bytes), error);

	lg_buf_free(&bytes);
	return saved;
}

static struct lg_group decode(struct lg_span bytes)
{
	struct lg_reader reader = { .rest = bytes };
	uint64_t start = lg_read_u64(&reader);
	uint64_t end = lg_read_u64(&reader);
	uint32_t check = lg_read_u32(&reader);

	if (reader.ran_out || check != lg_crc32c((struct lg_span){ bytes.p, BOUNDS_SIZE }))
		return (struct lg_group){ 0 };
	return (struct lg_group){ start, end };
}

bool lg_group_load(const struct lg_directory *directory, struct lg_group *group,
		   struct lg_error *error)
{
	struct lg_buf bytes = { 0 };
	bool loaded = lg_directory_load(directory, LG_GROUP_FILE, GROUP_SIZE, &bytes, error);

	*group = loaded ? decode(lg_buf_span(&bytes)) : (struct lg_group){ 0 };
	lg_buf_free(&bytes);
	return loaded || error->code == LG_EMISSING || error->code == LG_ECORRUPT;
}
