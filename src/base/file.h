/* Reading whole files. draft.h writes them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a file ("-" is standard input) to `out`. Errors name the file. */
bool file_read(const char *path, size_t limit_bytes, Buffer *out, Error *error);

/* Likewise for what an editor saved: `*text` is the content without a BOM. UTF-16 is refused by
 * name. */
bool file_read_text(const char *path, size_t limit_bytes, Buffer *out, Span *text, Error *error);

Span file_without_bom(Span text);

/* Whether the path is "-". */
bool file_is_standard_stream(const char *path);

/* Whether two paths lead to one regular file, by whatever links. */
bool file_is_same(const char *a, const char *b);

/*
 * Makes file_read refuse this file under any name, because the output of `option` will replace it.
 * That covers inputs that no option names, such as a file that a mix includes. Call it before any
 * thread starts, with strings that last.
 */
void file_forbid_reading(const char *path, const char *option);

/* Appends about the first `limit_bytes` of a regular file, forbidden or not; else nothing. */
void file_peek(const char *path, size_t limit_bytes, Buffer *out);
