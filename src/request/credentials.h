/* Keeping credentials out of what tactus shows. Each function appends its input with "***" for
 * them.
 */
#pragma once

#include "base/buffer.h"

/* Whether a header, parameter, JSON member or column of this name is taken for a credential. */
bool credentials_go_by(Span name);

/* A URL or a request target: its user and password, and parameters such as `token`. */
void credentials_mask_url(Buffer *out, Span url);

/* A header's value. The scheme of an Authorization stays, and a URL is masked as one. */
void credentials_mask_field(Buffer *out, Span name, Span value);

/* A request's head, line by line. */
void credentials_mask_head(Buffer *out, Span head);

/* A body: the members of JSON and the fields of a form. */
void credentials_mask_body(Buffer *out, Span body);
