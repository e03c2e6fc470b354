/*
 * A search follows the path as the tokens go by, and keeps only the value's text. A negative index
 * cannot be followed so, since the array's length is not yet known. The search then keeps the whole
 * array, and follows the rest of the path in memory.
 */
#include "base/json/path.h"

#include <stdlib.h>

#include "base/memory.h"

enum { PATH_MAX_STEPS = 64, ESCAPE_MAX_BYTES = 6 };

typedef struct {
    enum { STEP_NAME, STEP_INDEX, STEP_FROM_END, STEP_ANY } kind;
    Buffer name;
    uint64_t index; /* from the end, 1 is the last */
} Step;

struct JsonPath {
    Step *steps;
    size_t count;
    size_t streamed_count; /* the steps before the first negative index */
};

static bool take_prefix(Span *rest, Span prefix)
{
    return span_starts_with(*rest, prefix) && span_take(rest, prefix.length).length;
}

static bool parse_dotted(Span *rest, Step *step, Error *error)
{
    if (span_starts_with(*rest, SPAN(".")))
        return error_set(error, "'..' is not supported");
    size_t length = 0;
    while (length < rest->length && !strchr(".[]()'\"*=<>! \t", rest->data[length]))
        length++;
    buffer_append(&step->name, span_take(rest, length));
    if (!length && take_prefix(rest, SPAN("*")))
        step->kind = STEP_ANY;
    else if (!length)
        return error_set(error, "a name must follow '.'");
    return true;
}

/* Rewrites a name in either kind of quotes as a JSON string, whose escapes are the same. */
static bool parse_quoted(Span *rest, Step *step, Error *error)
{
    Span quote = span_take(rest, 1);
    Buffer string = {0};
    buffer_append(&string, SPAN("\""));
    while (rest->length && rest->data[0] != quote.data[0]) {
        if (take_prefix(rest, SPAN("\\'")))
            buffer_append(&string, SPAN("'"));
        else if (take_prefix(rest, SPAN("\"")))
            buffer_append(&string, SPAN("\\\""));
        else
            buffer_append(&string, span_take(rest, rest->data[0] == '\\' ? 2 : 1));
    }
    buffer_append(&string, SPAN("\""));
    bool is_valid = take_prefix(rest, quote) && json_text_is_valid(buffer_span(&string));
    if (is_valid)
        json_unescape(&step->name, buffer_span(&string));
    buffer_free(&string);
    return is_valid || error_set(error, "a quoted name has a bad escape or no closing quote");
}

static bool parse_index(Span *rest, Step *step, Error *error)
{
    step->kind = take_prefix(rest, SPAN("-")) ? STEP_FROM_END : STEP_INDEX;
    size_t length = 0;
    while (length < rest->length && rest->data[length] >= '0' && rest->data[length] <= '9')
        length++;
    return (span_to_u64(span_take(rest, length), &step->index) &&
            (step->index || step->kind == STEP_INDEX)) ||
           error_set(error, "an index, a quoted name or * must follow '['");
}

static bool parse_bracketed(Span *rest, Step *step, Error *error)
{
    bool is_parsed = true;
    *rest = span_trim(*rest);
    if (take_prefix(rest, SPAN("*")))
        step->kind = STEP_ANY;
    else if (span_starts_with(*rest, SPAN("'")) || span_starts_with(*rest, SPAN("\"")))
        is_parsed = parse_quoted(rest, step, error);
    else
        is_parsed = parse_index(rest, step, error);
    *rest = span_trim(*rest);
    if (take_prefix(rest, SPAN("?")))
        return error_set(error, "filters are not supported");
    if (take_prefix(rest, SPAN(":")))
        return error_set(error, "slices are not supported");
    if (take_prefix(rest, SPAN(",")))
        return error_set(error, "lists of selectors are not supported");
    return is_parsed && (take_prefix(rest, SPAN("]")) || error_set(error, "a ']' is missing"));
}

static bool parse(JsonPath *path, Span rest, Error *error)
{
    if (!take_prefix(&rest, SPAN("$")))
        return error_set(error, "it must begin with '$'");
    while (rest.length) {
        if (path->count == PATH_MAX_STEPS)
            return error_set(error, "it has more than the limit of %d steps", PATH_MAX_STEPS);
        path->steps = memory_resize(path->steps, path->count + 1, sizeof *path->steps);
        Step *step = &path->steps[path->count++];
        *step = (Step){0};
        /* JSONPath Plus, which the editors use, also takes $.[0]. */
        bool is_parsed = take_prefix(&rest, SPAN("[")) || take_prefix(&rest, SPAN(".["))
                             ? parse_bracketed(&rest, step, error)
                         : take_prefix(&rest, SPAN("."))
                             ? parse_dotted(&rest, step, error)
                             : error_set(error, "'%c' is unexpected", rest.data[0]);
        if (!is_parsed)
            return false;
    }
    while (path->streamed_count < path->count &&
           path->steps[path->streamed_count].kind != STEP_FROM_END)
        path->streamed_count++;
    return true;
}

JsonPath *json_path_new(Span text, Error *error)
{
    JsonPath *path = memory_new(1, sizeof *path);
    if (parse(path, span_trim(text), error))
        return path;
    Span shown = span_take(&text, 120);
    error_format(error, "JSONPath %.*s: %s", SPAN_ARGS(shown), error->text);
    json_path_free(path);
    return NULL;
}

void json_path_free(JsonPath *path)
{
    if (!path)
        return;
    for (size_t i = 0; i < path->count; i++)
        buffer_free(&path->steps[i].name);
    free(path->steps);
    free(path);
}

/* The first value that the steps from `next` on select within `value`, or an empty span. */
static Span select_in_memory(const JsonPath *path, size_t next, Span value)
{
    if (next == path->count)
        return value;
    const Step *step = &path->steps[next];
    uint64_t wanted = step->index, index = 0;
    if (step->kind == STEP_FROM_END) {
        uint64_t count = 0;
        for (JsonItems items = {.rest = value}; json_items_next(&items);)
            count++;
        wanted = count >= step->index ? count - step->index : count;
    }
    for (JsonItems items = {.rest = value}; json_items_next(&items); index++) {
        bool matches =
            step->kind == STEP_ANY ||
            (step->kind == STEP_NAME
                 ? items.key.length && json_string_is(items.key, buffer_span(&step->name))
                 : !items.key.length && index == wanted);
        Span found = matches ? select_in_memory(path, next + 1, items.value) : (Span){0};
        if (found.length)
            return found;
    }
    return (Span){0};
}

void json_search_reset(JsonSearch *search)
{
    *search =
        (JsonSearch){.value = {.data = search->value.data, .capacity = search->value.capacity}};
}

/* The kept text is whole. */
static void finish_keeping(JsonSearch *search, const JsonPath *path)
{
    Span found = select_in_memory(path, path->streamed_count, buffer_span(&search->value));
    search->is_keeping = false;
    search->value.length = found.length;
    if (found.length) {
        memmove(search->value.data, found.data, found.length);
        search->finding = JSON_FOUND;
    }
}

/* A key that comes in pieces is gathered in `value`, unless it is too long to be the name. */
static void take_key(JsonSearch *search, const Step *step, JsonToken token)
{
    if (step->kind != STEP_NAME)
        return;
    Span key = token.text;
    size_t max_bytes = step->name.length * ESCAPE_MAX_BYTES + 2;
    if (token.is_partial || search->is_within_token) {
        if (search->value.length <= max_bytes)
            buffer_append(&search->value, span_take(&key, max_bytes + 1));
        key = buffer_span(&search->value);
    }
    if (!token.is_partial) {
        search->key_matches =
            key.length <= max_bytes && json_string_is(key, buffer_span(&step->name));
        search->value.length = 0;
    }
}

/* A value begins directly inside the innermost object or array that lies on the path. */
static void begin_value(JsonSearch *search, const JsonPath *path, JsonKind kind)
{
    if (search->entered) {
        const Step *step = &path->steps[search->entered - 1];
        if (step->kind == STEP_NAME ? !search->key_matches
                                    : step->kind == STEP_INDEX && search->index++ != step->index)
            return;
    }
    const Step *next = search->entered < path->count ? &path->steps[search->entered] : NULL;
    bool can_follow =
        !next || (kind == TOKEN_ARRAY ? next->kind != STEP_NAME
                                      : kind == TOKEN_OBJECT &&
                                            (next->kind == STEP_NAME || next->kind == STEP_ANY));
    if (can_follow && search->entered == path->streamed_count) {
        search->is_keeping = true;
    } else if (can_follow) {
        search->entered++;
        search->index = 0;
    }
}

static void follow(JsonSearch *search, const JsonPath *path, JsonToken token)
{
    if (token.kind == TOKEN_KEY) {
        take_key(search, &path->steps[search->entered - 1], token);
    } else if (token.kind == TOKEN_CLOSE) {
        /* The element that has just ended was the one that the outer step's index chose. */
        if (--search->entered)
            search->index = path->steps[search->entered - 1].index + 1;
    } else if (!search->is_within_token) {
        begin_value(search, path, token.kind);
    }
}

void json_search_take(JsonSearch *search, const JsonPath *path, Span bytes, size_t max_bytes)
{
    while (search->finding == JSON_SEARCHING && bytes.length) {
        const char *start = bytes.data;
        bool is_on_path = search->scanner.depth == search->entered;
        JsonToken token = json_scan(&search->scanner, &bytes);
        if (json_token_is_fault(token)) {
            search->finding = token.kind == TOKEN_TOO_DEEP ? JSON_TOO_DEEP : JSON_NOT_JSON;
            return;
        }
        if (is_on_path && token.kind && !search->is_keeping) {
            follow(search, path, token);
            start = token.text.data;
        }
        search->is_within_token = token.is_partial;
        if (!search->is_keeping)
            continue;
        /* Bytes past the limit are dropped, and one more than the limit shows that there were. */
        Span text = {start, (size_t)(bytes.data - start)};
        if (search->value.length <= max_bytes) {
            size_t room = max_bytes - search->value.length;
            buffer_append(&search->value, span_take(&text, room < text.length ? room + 1 : room));
        }
        if (token.is_partial || !token.kind)
            continue;
        if (search->value.length > max_bytes)
            search->finding = JSON_TOO_LONG;
        else if (search->scanner.depth == search->entered)
            finish_keeping(search, path);
    }
}

JsonFinding json_search_end(JsonSearch *search, const JsonPath *path, size_t max_bytes)
{
    if (search->finding != JSON_SEARCHING)
        return search->finding;
    if (!json_scan_is_complete(&search->scanner))
        return search->finding = JSON_NOT_JSON;
    /* A number that is the whole text needs a blank to end it. */
    json_search_take(search, path, SPAN(" "), max_bytes);
    return search->finding = search->finding ? search->finding : JSON_ABSENT;
}
