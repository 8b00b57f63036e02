/* long-spork FILE: writes a valid spork of 16 MiB with a full log, and prints its board's keys. */
#include <stdio.h>

#include "support/long_spork.h"

int main(int argc, char **argv)
{
	FILE *file = argc == 2 ? fopen(argv[1], "wb") : NULL;
	struct lg_board_keys founders;
	struct lg_buf frame = { 0 };

	if (file == NULL)
		return 2;
	put_long_spork(&frame, true, &founders);
	printf("%s,%s\n", founders.keys[0].text, founders.keys[1].text);

	bool is_written = fwrite(frame.p, frame.len, 1, file) == 1;

	lg_buf_free(&frame);
	return fclose(file) != 0 || !is_written;
}
