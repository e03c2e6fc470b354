/* Header fields, kept as the text that is sent: "Name: value\r\n" each. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    Span name, value;
} Field;

/* Whether the text is free of line breaks and other controls, tabs aside. */
bool fields_is_one_line(Span text);

/* Reads "Name: value" as a user typed it. The error never shows the value. */
bool fields_parse(Span line, Field *field, Error *error);

void fields_add(Buffer *fields, Span name, Span value);

/* Adds an Authorization field for "user:password". */
void fields_add_basic(Buffer *fields, Span user_and_password);

/* Likewise, but with a placeholder it is added as it is, for draft_compile to have it encoded. */
void fields_add_typed_basic(Buffer *fields, Span user_and_password, bool literal);

/* Takes the user from such credentials: up to the first of `stops` that is not in a placeholder. */
Span fields_take_user(Span *credentials, const char *stops);

/* Takes the next field from the front of `*rest`. False at the end or at a blank line. */
bool fields_next(Span *rest, Field *field);

/* The value of the last field of this name, in any letter case; its `data` is NULL without one. */
Span fields_find(Span fields, const char *name);

bool fields_have(Span fields, Span name);

/* The value of a parameter in a Content-Type, without quotes; or an empty span. */
Span fields_parameter(Span content_type, const char *name);

static inline bool field_is(Field field, const char *name)
{
    return span_equal_nocase(field.name, span_of(name));
}
