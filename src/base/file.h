/* Whole files in and out. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file ("-" is standard input) to `out`. Errors name the file. */
bool file_read(const char *path, size_t limit_bytes, Buffer *out, Error *error);

/* Likewise for what an editor saved: `*text` is the content without a BOM. UTF-16 is refused by
 * name. */
bool file_read_text(const char *path, size_t limit_bytes, Buffer *out, Span *text, Error *error);

/* Whether file_write could write there. Changes nothing, so call it before a run. */
bool file_check_writable(const char *path, Error *error);

/* Writes a file ("-" is standard output). A regular file is replaced whole or not at all. */
bool file_write(const char *path, Span content, Error *error);
