#include "request/formats/captured.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/suggest.h"
#include "request/input.h"

void captured_free(Captured *captured)
{
    json_decref(captured->numbers);
    json_decref(captured->steps);
}

/* The number under this name, or -1. */
static int64_t look_up(const json_t *table, Span name)
{
    json_t *number = name.length ? json_object_getn(table, name.data, name.length) : NULL;
    return number ? json_integer_value(number) : -1;
}

static void enter(json_t **table, Span name, unsigned number)
{
    *table = *table ? *table : memory_checked(json_object());
    json_object_setn_new_nocheck(*table, name.data, name.length, json_integer(number));
}

static bool number_for(Captured *captured, Span name, unsigned *number, Error *error)
{
    int64_t known = look_up(captured->numbers, name);
    if (known < 0 && captured->count == JOURNEY_MAX_VARIABLES)
        return error_set(error, "the journey captures more than the limit of %d values",
                         JOURNEY_MAX_VARIABLES);
    *number = known < 0 ? captured->count++ : (unsigned)known;
    enter(&captured->numbers, name, *number);
    return true;
}

static bool is_name(Span name)
{
    for (size_t i = 0; i < name.length; i++)
        if (!isalnum((unsigned char)name.data[i]) && isascii(name.data[i]) &&
            !input_is_one_of(name.data[i], "_-."))
            return false;
    return name.length > 0;
}

bool captured_add(Captured *captured, Lookups *lookups, Span name, Span selector, Error *error)
{
    unsigned number = 0;
    if (!is_name(name) || !selector.length)
        return error_set(error, "a capture needs a name of letters, digits, _, - and ., and then "
                                "where its value is, as in '@capture token json $.token'");
    if (!number_for(captured, name, &number, error))
        return false;
    if (captured->pending >> number & 1)
        return error_set(error, "this step already captures %.*s", SPAN_ARGS(name));
    captured->pending |= UINT64_C(1) << number;
    return lookups_capture(lookups, number, name, selector, error);
}

void captured_end_step(Captured *captured, const Pattern *pattern, Span name)
{
    for (uint64_t left = pattern ? captured->pending : 0; left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        if (captured->certainties[number] != CAPTURED_ALWAYS)
            captured->certainties[number] =
                pattern->step.chance < 1 ? CAPTURED_SOMETIMES : CAPTURED_ALWAYS;
        captured->origins[number] = pattern->request.origin;
    }
    if (pattern && name.length)
        enter(&captured->steps, name, pattern->request.tag);
    captured->pending = 0;
    captured->step_repeats = false;
}

Certainty captured_find(const Captured *captured, Span name, Gap *gap)
{
    int64_t number = look_up(captured->numbers, name);
    if (number < 0)
        return CAPTURED_NEVER;
    *gap = (Gap){.variable = (uint8_t)number, .origin = captured->origins[number]};
    bool is_own = captured->step_repeats && (captured->pending >> number & 1);
    return is_own && !captured->certainties[number] ? CAPTURED_SOMETIMES
                                                    : captured->certainties[number];
}

/* Takes the step's name, and leaves what follows its dot. Empty if this is no request variable. */
static Span take_step(Span *name)
{
    for (Span rest = *name; rest.length;) {
        span_cut(&rest, '.');
        if (span_starts_with(rest, SPAN("response.")) || span_starts_with(rest, SPAN("request."))) {
            Span step = span_take(name, name->length - rest.length - 1);
            *name = rest;
            return step;
        }
    }
    return (Span){0};
}

bool captured_is_reference(Span name)
{
    return take_step(&name).length > 0;
}

/* VS Code also takes a path without its "$", and one with a dot before a bracket. */
static void append_json_selector(Buffer *selector, Span path)
{
    span_take(&path, span_equal(path, SPAN("$")) || span_starts_with(path, SPAN("$.")) ||
                         span_starts_with(path, SPAN("$[")));
    span_take(&path, span_starts_with(path, SPAN(".[")));
    bool needs_dot = path.length && !input_is_one_of(*path.data, ".[");
    buffer_printf(selector, "json $%s%.*s", needs_dot ? "." : "", SPAN_ARGS(path));
}

/* Kulala, the client for Neovim, has "response.cookies.NAME.value". */
static bool take_cookie_name(Span *rest, Span *name)
{
    *name = span_cut(rest, '.');
    return name->length && span_equal(*rest, SPAN("value"));
}

static bool append_selector(Buffer *selector, Span rest, Error *error)
{
    if (!span_equal(span_cut(&rest, '.'), SPAN("response")))
        return error_set(error, "only a response can be referred to: put the value in a variable "
                                "that both requests use");
    Span part = span_cut(&rest, '.');
    bool is_body = span_equal(part, SPAN("body"));
    if (is_body && span_starts_with(rest, SPAN("/")))
        return error_set(error, "XPath is not supported: use '# @capture NAME regex'");
    if (is_body && (!rest.length || span_equal(rest, SPAN("*"))))
        buffer_append(selector, SPAN("body"));
    else if (is_body)
        append_json_selector(selector, rest);
    else if (span_equal(part, SPAN("headers")) && rest.length)
        buffer_printf(selector, "header %.*s", SPAN_ARGS(rest));
    else if (span_equal(part, SPAN("cookies")) && take_cookie_name(&rest, &part))
        buffer_printf(selector, "cookie %.*s", SPAN_ARGS(part));
    else
        return error_set(error, "write response.body.$.path or response.headers.NAME");
    return true;
}

static bool complain_of_step(const Captured *captured, Span step, Error *error)
{
    Suggestion meant = {.typed = step};
    const char *name;
    json_t *number;
    json_object_foreach(captured->steps, name, number)
    {
        suggest_offer(&meant, name);
    }
    return meant.best ? error_set(error, "no step above is named %.*s; did you mean %s?",
                                  SPAN_ARGS(step), meant.best)
                      : error_set(error, "no step above has '# @name %.*s'", SPAN_ARGS(step));
}

static bool refer(Captured *captured, Catalog *catalog, Span name, Gap *gap, Error *error)
{
    Span rest = name, step = take_step(&rest);
    int64_t index = look_up(captured->steps, step);
    if (index < 0)
        return complain_of_step(captured, step, error);
    Pattern *pattern = &catalog->patterns[index];
    if (pattern->step.chance < 1)
        return error_set(error, "that step has a @chance, so some users would have no value");

    /* References to one value share a variable, under a key that no capture's name can be. */
    Buffer key = {0};
    buffer_printf(&key, "%u ", pattern->request.tag);
    size_t selector_at = key.length;
    unsigned number = 0, count_before = captured->count;
    bool ok = append_selector(&key, rest, error) &&
              number_for(captured, buffer_span(&key), &number, error) &&
              (number < count_before ||
               lookups_capture(&pattern->expectation.lookups, number, name,
                               (Span){key.data + selector_at, key.length - selector_at}, error));
    buffer_free(&key);
    *gap = (Gap){.variable = (uint8_t)number, .origin = pattern->request.origin};
    return ok;
}

bool captured_refer(Captured *captured, Catalog *catalog, Span name, Gap *gap, Error *error)
{
    return refer(captured, catalog, name, gap, error) ||
           error_set(error, "{{%.*s}}: %s", SPAN_ARGS(name), error->text);
}
