/* One option of a program, and the types that its value can have. */
#pragma once

#include "cli/output.h"
#include "conf/typed.h"

enum cli_option_flag {
	CLI_REQUIRED = 1,
	CLI_CONFIG = 2,	      /* taken from a config by a program that does not own it */
	CLI_NEVER_CONFIG = 4, /* refused in a config by the program that owns it */
	CLI_SECRET = 8,	      /* no message repeats the value */
};

struct cli_option {
	const char *name; /* without the dashes; also its name in a config */
	const struct cli_type *type;
	void *value; /* left alone unless the option is given, so it holds the default */
	const char *help;
	const char *placeholder; /* if the type's will not do */
	char letter;
	const char *alias; /* a second long name */
	unsigned flags;	   /* of enum cli_option_flag */
	uint64_t min, max; /* for numbers; a `max` of 0 is all that the type holds */
};

struct cli_type {
	const char *placeholder; /* NULL if the option takes no value */
	/* `text` has no space around it. The error gives only the cause. */
	bool (*parse)(const struct cli_option *option, const char *text, struct lg_error *error);
	bool repeats; /* `parse` is called for each use; the command line replaces a config's */
	bool is_path; /* in a config it is relative to the config */
};

/* Each with what `value` points to. A program may define more. */
extern const struct cli_type cli_flag;	  /* bool; --name=false undoes a config's true */
extern const struct cli_type cli_counter; /* unsigned: how often it was given */
extern const struct cli_type cli_text;	  /* const char * */
extern const struct cli_type cli_texts;	  /* struct cli_words */
extern const struct cli_type cli_file;	  /* const char * */
extern const struct cli_type cli_files;	  /* struct cli_words */
extern const struct cli_type cli_dir;	  /* const char * */
extern const struct cli_type cli_u64;	  /* uint64_t */
extern const struct cli_type cli_i64;	  /* int64_t, never negative */
extern const struct cli_type cli_port;	  /* uint16_t; 0 passes unless `min` is set */
extern const struct cli_type cli_real;	  /* double, above 0 */
extern const struct cli_type cli_amount;  /* int64_t units, typed in coins, above 0 */
extern const struct cli_type cli_fee;	  /* the same, or 0 */
extern const struct cli_type cli_address; /* struct lg_address: an account or a legacy address */
extern const struct cli_type cli_account; /* struct lg_key */
extern const struct cli_type cli_hash;	  /* struct lg_hash */
extern const struct cli_type cli_time;	  /* int64_t Unix milliseconds */
extern const struct cli_type cli_heights; /* struct lg_heights */
extern const struct cli_type cli_trusted; /* struct lg_trusted */
