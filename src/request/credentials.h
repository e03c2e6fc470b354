/* Keeping credentials out of what tactus shows. A mask appends its input with "***" for them. */
#pragma once

#include "base/buffer.h"

#define CREDENTIALS_MASK SPAN("***")

/* Whether a header, parameter, JSON member or column of this name is taken for a credential. */
bool credentials_go_by(Span name);

/* Whether a word that stands where a name should is too short and plain to be a stray secret. */
bool credentials_is_plain_word(Span word);

/*
 * A URL, a request target or any other text: a URL's user and password, a JSON Web Token, and the
 * value of a parameter, form field, XML element or "Name: value" line with a credential's name.
 */
void credentials_mask_text(Buffer *out, Span text);

/* A header's value. The scheme of an Authorization stays. */
void credentials_mask_field(Buffer *out, Span name, Span value);

/* A request's head, line by line. */
void credentials_mask_head(Buffer *out, Span head);

/* A body: JSON by its members, and anything else as text. */
void credentials_mask_body(Buffer *out, Span body);
