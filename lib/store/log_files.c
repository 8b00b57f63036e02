#include "store/log_files.h"

#include "store/group.h"
#include "store/log_reader.h"
#include "wire/record.h"

#define OFFSETS_AT_ONCE 4096

/* What reading the log, and changing nothing, has shown. */
struct survey {
	struct lg_log_extent whole;
	struct lg_log_extent listed; /* as far as the file of offsets is right */
	uint64_t torn_bytes;
};

static bool holds_bytes(struct lg_disk *disk, struct lg_file *file, uint64_t offset,
			struct lg_span expected)
{
	uint8_t found[OFFSETS_AT_ONCE * LG_OFFSET_SIZE];
	struct lg_error ignored;

	return file != NULL && disk->read(file, offset, found, expected.len, &ignored) &&
	       memcmp(found, expected.p, expected.len) == 0;
}

/* Reads on for up to OFFSETS_AT_ONCE blocks, and lists where they start. */
static enum lg_log_step read_stretch(struct lg_log_reader *reader, struct lg_log_extent *extent,
				     struct lg_buf *offsets, struct lg_error *error)
{
	struct lg_block block;

	offsets->len = 0;
	for (size_t i = 0; i < OFFSETS_AT_ONCE; i++) {
		enum lg_log_step step = lg_log_reader_next(reader, &block, error);

		if (step != LG_LOG_BLOCK)
			return step;
		lg_put_u64(offsets, extent->size);
		extent->height++;
		extent->size = lg_log_reader_offset(reader);
	}
	return LG_LOG_BLOCK;
}

static bool survey_log(const struct lg_directory *directory, struct survey *survey,
		       struct lg_error *error)
{
	struct lg_disk *disk = directory->disk;
	struct lg_log_reader *reader = lg_log_reader_open(directory, error);

	if (reader == NULL)
		return error->code == LG_EMISSING;
	struct lg_file *stored = lg_directory_open(directory, LG_OFFSETS_FILE, LG_OPEN_READ, error);
	struct lg_buf offsets = { 0 };
	enum lg_log_step step = LG_LOG_BLOCK;

	while (step == LG_LOG_BLOCK) {
		int64_t before = survey->whole.height;

		step = read_stretch(reader, &survey->whole, &offsets, error);
		if (survey->listed.height == before && offsets.len > 0 &&
		    holds_bytes(disk, stored, lg_offset_place(before + 1), lg_buf_span(&offsets)))
			survey->listed = survey->whole;
	}
	survey->torn_bytes = lg_log_reader_torn_bytes(reader);
	lg_buf_free(&offsets);
	if (stored != NULL)
		disk->close(stored);
	lg_log_reader_close(reader);
	return step == LG_LOG_END;
}

/* Lists the records beyond `listed`, which are known to be good. */
static bool list_offsets(const struct lg_log_files *files, struct lg_log_extent listed,
			 int64_t height, struct lg_error *error)
{
	struct lg_disk *disk = files->directory->disk;
	uint8_t offset[LG_OFFSET_SIZE], length[4];

	while (listed.height < height) {
		lg_store_be(offset, sizeof offset, listed.size);
		if (!disk->write(files->offsets, lg_offset_place(++listed.height),
				 LG_SPAN_OF(offset), error) ||
		    !disk->read(files->blocks, listed.size, length, sizeof length, error))
			return false;
		listed.size += LG_RECORD_HEADER_SIZE + lg_load_be(length, sizeof length);
	}
	return disk->truncate(files->offsets, lg_offset_place(height + 1), error);
}

bool lg_log_files_open(struct lg_log_files *files, struct lg_log_extent *extent,
		       struct lg_log *events, struct lg_error *error)
{
	const struct lg_directory *directory = files->directory;
	struct lg_disk *disk = directory->disk;
	struct survey survey = { 0 };

	if (!survey_log(directory, &survey, error))
		return false;
	*extent = survey.whole;
	files->blocks = lg_directory_open(directory, LG_BLOCKS_FILE, LG_OPEN_UPDATE, error);
	if (files->blocks == NULL)
		return false;
	if (survey.torn_bytes > 0) {
		if (!disk->truncate(files->blocks, extent->size, error))
			return false;
		lg_log(events, LG_WARN,
		       "%s/" LG_BLOCKS_FILE ": cut %" PRIu64
		       " bytes of an unfinished write after height %" PRId64,
		       directory->path, survey.torn_bytes, extent->height);
	}
	files->offsets = lg_directory_open(directory, LG_OFFSETS_FILE, LG_OPEN_UPDATE, error);

	/* The last writer may have died before its sync. The removal also saves the log's name. */
	return files->offsets != NULL && disk->sync(files->blocks, error) &&
	       lg_directory_remove(directory, LG_GROUP_FILE, error) &&
	       list_offsets(files, survey.listed, extent->height, error);
}

void lg_log_files_close(struct lg_log_files *files)
{
	if (files->blocks != NULL)
		files->directory->disk->close(files->blocks);
	if (files->offsets != NULL)
		files->directory->disk->close(files->offsets);
}
