/* Whether a JSON value is as a check expects it. A value is its valid text, as in json/value.h. */
#pragma once

#include "request/check/lookup.h"

/* What a string stands for, in `scratch`; or any other value as it is written. */
Span json_plain_text(Span value, Buffer *scratch);

/* `wanted` and `wanted_kind` are as in a Lookup. */
bool json_compare(Span value, LookPurpose purpose, Span wanted, JsonKind wanted_kind,
                  Buffer *scratch);
