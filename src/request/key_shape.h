/* Telling a random key from words, by its characters alone. docs/secrets.md gives the miss rate. */
#pragma once

#include "base/buffer.h"

/*
 * Appends the text with "***" for each key. Of a path, only the segments of the key are replaced.
 */
void key_shape_mask(Buffer *out, Span text);

bool key_shape_occurs(Span text);
