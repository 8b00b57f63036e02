/*
 * Secrets in memory, and the ways by which they come in: a private file, a pipe or the terminal.
 * Errors are LG_ECONFIG unless a file is missing. They name the path and never the content.
 */
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/memory.h"

/*
 * Zeroed memory between guard pages, which is locked against swapping where the system allows it
 * and is left out of core dumps. Since a secret passes through the stack and the registers, a
 * call also sets the process's core limit to 0.
 */
LG_ALLOCATES void *lg_secret_alloc(size_t size);
/* Wipes it. Takes NULL too. */
void lg_secret_free(void *secret);

#define LG_SECRET_NEW(type) ((type *)lg_secret_alloc(sizeof(type)))

#define LG_SECRET_TEXT_MAX 1024

/* Each function below returns one for lg_secret_free, or NULL on failure. */
struct lg_secret_text {
	struct lg_span text; /* points into `bytes`, and has no white space around it */
	size_t size;	     /* of all that was read */
	uint8_t bytes[LG_SECRET_TEXT_MAX + 1];
};

/*
 * Reads a file or a pipe to its end; "-" is standard input. It refuses one that others may use,
 * unless it is among the credentials that systemd has given this service.
 */
struct lg_secret_text *lg_secret_read(const char *path, struct lg_error *error);

/* A passphrase is one line of UTF-8. The file's permissions are not checked. */
struct lg_secret_text *lg_passphrase_read(const char *path, struct lg_error *error);
/* On the controlling terminal, without echo. LG_EMISSING if there is none. */
struct lg_secret_text *lg_passphrase_ask(const char *prompt, struct lg_error *error);
