/* A form (application/x-www-form-urlencoded) as it is typed in a .http file. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Appends one trimmed line of fields to a form, without the spaces around names and values, and
 * with what a form cannot hold encoded. Placeholders stay as they are, unless `literal`.
 */
bool form_append_line(Buffer *form, Span line, bool literal, Error *error);

/* Whether form_append_line changes this character, unless it begins a %XX or a placeholder. */
bool form_encodes(char byte);
