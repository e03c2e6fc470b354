/* Keeping text from a user or a server as text. */
#pragma once

#include "base/buffer.h"

/*
 * Appends `bytes` as printable UTF-8 on one line, safe for a terminal and valid in JSON and XML:
 * controls (C1 and direction overrides too) and bytes that are not UTF-8 become \n, \r, \t or \xNN.
 */
void text_append_printable(Buffer *out, Span bytes);

/* The same as a new string, for free(). */
char *text_printable(Span bytes);

/* Prints "tactus: " and the formatted text, made printable, as one line on standard error. */
void text_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
