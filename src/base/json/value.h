/* Reading JSON that is all in memory. A value is its text as written, such as `"a\n"` or `[1]`. */
#pragma once

#include "base/buffer.h"
#include "base/json/scanner.h"

/* Whether `text` is one value, with nothing but blanks around it. */
bool json_text_is_valid(Span text);

/* The kind of a valid value that has no blank before it, or TOKEN_NONE for an empty span. */
JsonKind json_text_kind(Span value);

/* Appends what a valid, quoted string stands for. Half a surrogate pair becomes U+FFFD. */
void json_unescape(Buffer *out, Span string);

/* Whether a valid, quoted string stands for `plain`. */
bool json_string_is(Span string, Span plain);

/* Walks an object's members or an array's elements. Start with `{.rest = text}`. */
typedef struct {
    Span rest;
    Span key;   /* quoted; empty in an array */
    Span value; /* valid, without blanks around it */
    JsonScanner scanner;
} JsonItems;

/*
 * Moves to the next item. False at the end of the text, or at a fault: json_items_were_valid tells
 * which. A value that is no object or array has no items.
 */
bool json_items_next(JsonItems *items);
bool json_items_were_valid(const JsonItems *items);

/* The value of an object's first member of this name, or an empty span. */
Span json_member(Span object, Span name);
