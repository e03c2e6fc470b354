#include "request/check/json_compare.h"

#include <jansson.h>
#include <stdlib.h>

#include "request/input.h"

Span json_plain_text(Span value, Buffer *scratch)
{
    if (json_text_kind(value) != TOKEN_STRING)
        return value;
    scratch->length = 0;
    json_unescape(scratch, value);
    return buffer_span(scratch);
}

static bool is_positive_integer(Span number)
{
    return !input_holds(number, '-') && !input_holds(number, '.') && !input_holds(number, 'e') &&
           !input_holds(number, 'E');
}

static long double number_of(Span text, Buffer *scratch)
{
    scratch->length = 0;
    buffer_append(scratch, text);
    return strtold(buffer_text(scratch), NULL);
}

/* Below, at or above zero. Integers compare by their digits, since an id can be of any length. */
static int order_numbers(Span a, Span b, Buffer *scratch)
{
    if (is_positive_integer(a) && is_positive_integer(b))
        return a.length != b.length ? (a.length > b.length) - (a.length < b.length)
                                    : memcmp(a.data, b.data, a.length);
    long double left = number_of(a, scratch), right = number_of(b, scratch);
    return (left > right) - (left < right);
}

/* Blanks and the order of members do not count. */
static bool are_equal_trees(Span a, Span b)
{
    json_t *left = json_loadb(a.data, a.length, JSON_ALLOW_NUL, NULL);
    json_t *right = json_loadb(b.data, b.length, JSON_ALLOW_NUL, NULL);
    bool are_equal = json_equal(left, right);
    json_decref(left);
    json_decref(right);
    return are_equal;
}

static bool is_equal(Span value, Span wanted, JsonKind wanted_kind, Buffer *scratch)
{
    JsonKind kind = json_text_kind(value);
    if (wanted_kind && kind != wanted_kind)
        return false;
    if (span_equal(json_plain_text(value, scratch), wanted))
        return true;
    if (wanted_kind == TOKEN_NUMBER)
        return order_numbers(value, wanted, scratch) == 0;
    return (wanted_kind == TOKEN_OBJECT || wanted_kind == TOKEN_ARRAY) &&
           are_equal_trees(value, wanted);
}

static bool contains(Span value, Span wanted, JsonKind wanted_kind, Buffer *scratch)
{
    if (json_text_kind(value) != TOKEN_ARRAY)
        return json_text_kind(value) == TOKEN_STRING &&
               span_contains(json_plain_text(value, scratch), wanted);
    for (JsonItems items = {.rest = value}; json_items_next(&items);)
        if (is_equal(items.value, wanted, wanted_kind, scratch))
            return true;
    return false;
}

bool json_compare(Span value, LookPurpose purpose, Span wanted, JsonKind wanted_kind,
                  Buffer *scratch)
{
    if (purpose == LOOK_CONTAINS)
        return contains(value, wanted, wanted_kind, scratch);
    if (purpose == LOOK_EQUAL || purpose == LOOK_UNEQUAL)
        return is_equal(value, wanted, wanted_kind, scratch) == (purpose == LOOK_EQUAL);
    if (json_text_kind(value) != TOKEN_NUMBER || !json_text_is_valid(wanted) ||
        json_text_kind(wanted) != TOKEN_NUMBER)
        return false;
    int order = order_numbers(value, wanted, scratch);
    if (order == 0)
        return purpose == LOOK_AT_MOST || purpose == LOOK_AT_LEAST;
    return (order < 0) == (purpose == LOOK_AT_MOST || purpose == LOOK_BELOW);
}
