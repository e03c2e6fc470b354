#include "request/formats/variables.h"

#include <stdlib.h>

#include "base/memory.h"
#include "request/formats/form.h"
#include "request/template/template.h"

enum { MAX_DEPTH = 16, COST_OF_A_USE_BYTES = 256 };

bool variables_is_definition(Span line)
{
    Span name = input_take_until(&line, "= \t");
    return name.length > 1 && *name.data == '@' && span_starts_with(span_trim(line), SPAN("="));
}

static void define(Variables *variables, Span line, bool replace)
{
    if (!variables_is_definition(line))
        return;
    span_take(&line, 1);
    char *name = span_copy(span_trim(span_cut(&line, '='))), *value = span_copy(span_trim(line));
    if (replace || !json_object_get(variables->values, name))
        json_object_set_new_nocheck(variables->values, name, json_string_nocheck(value));
    free(name);
    free(value);
}

void variables_open(Variables *variables, Lines file)
{
    *variables = (Variables){.values = memory_checked(json_object())};
    for (Span line; lines_next_filled(&file, &line);)
        define(variables, line, false);
}

void variables_close(Variables *variables)
{
    json_decref(variables->values);
    secrets_free(&variables->used);
}

void variables_define(Variables *variables, Span line)
{
    define(variables, line, true);
}

/*
 * Takes the text before the next {{name}}, and then that use. `name->data` is NULL if there is
 * none. Braces that belong to JSON, as in {{"a": 1}} or {"a": {{{name}}}}, begin no use.
 */
static Span take_use(Span *text, Span *name)
{
    *name = (Span){0};
    Span rest = *text;
    for (const char *open; rest.length && (open = memmem(rest.data, rest.length, "{{", 2));) {
        span_take(&rest, (size_t)(open - rest.data) + 1);
        Span after = {rest.data + 1, rest.length - 1};
        Span inside = span_trim(input_take_until(&after, "{}\n"));
        /* The arguments of a {{$function}} may hold braces. It is refused by its name. */
        if (span_starts_with(inside, SPAN("$")) ||
            (span_starts_with(after, SPAN("}}")) && !span_starts_with(inside, SPAN("\"")))) {
            Span before = {text->data, (size_t)(open - text->data)};
            span_take(&after, 2);
            *text = after;
            *name = inside;
            return before;
        }
    }
    return span_take(text, text->length);
}

static const char *value_of(const Variables *variables, Span name)
{
    return name.length
               ? json_string_value(json_object_getn(variables->values, name.data, name.length))
               : NULL;
}

Span variables_first_known(const Variables *variables, Span text)
{
    while (text.length) {
        Span name;
        take_use(&text, &name);
        if (value_of(variables, name) || span_starts_with(name, SPAN("$")))
            return name;
    }
    return (Span){0};
}

/* The value is data: braces in it are not searched for variables. */
static bool append_from_environment(Span typed_name, Buffer *out, Error *error)
{
    char *name = span_copy(typed_name);
    const char *value = getenv(name);
    if (value)
        buffer_append(out, span_of(value));
    else
        error_format(error, "the environment has no variable %s", name);
    free(name);
    return value != NULL;
}

static bool complain_of_unknown(Span name, Error *error)
{
    Span rest = name;
    span_cut(&rest, '.');
    if (span_starts_with(name, SPAN("$")))
        return error_set(
            error, "{{%.*s}} is not supported: use {RAND:min:max}, {SEQ:start} or {CSV:column}",
            SPAN_ARGS(name));
    if (span_starts_with(rest, SPAN("response.")) || span_starts_with(rest, SPAN("request.")))
        return error_set(error, "{{%.*s}} refers to another request, which a mix cannot do",
                         SPAN_ARGS(name));
    return error_set(error, "{{%.*s}} is not defined: add a line '@%.*s = value'", SPAN_ARGS(name),
                     SPAN_ARGS(name));
}

static bool spend(Variables *variables, size_t bytes, Error *error)
{
    variables->spent_bytes += bytes;
    return variables->spent_bytes <= INPUT_MAX_FILE_BYTES ||
           error_set(error, "the variables expand past the limit of 256 MiB");
}

static bool expand(Variables *variables, Span text, unsigned depth, Buffer *out, Error *error);

/* {{%name}} is the value percent-encoded. */
static bool append_value(Variables *variables, Span name, unsigned depth, Buffer *out, Error *error)
{
    Span argument = name;
    if (span_equal(input_take_until(&argument, " \t"), SPAN("$processEnv")))
        return append_from_environment(span_trim(argument), out, error);
    bool encodes = span_starts_with(name, SPAN("%"));
    span_take(&name, encodes);
    const char *value = value_of(variables, name);
    if (!value)
        return complain_of_unknown(name, error);
    if (strchr(value, '\\'))
        return error_set(error,
                         "the value of {{%.*s}} has a backslash, which is an escape only in some "
                         "editors: write the text in place of the variable",
                         SPAN_ARGS(name));
    if (!encodes)
        return expand(variables, span_of(value), depth + 1, out, error);
    Buffer plain = {0};
    bool ok = expand(variables, span_of(value), depth + 1, &plain, error) &&
              (!template_has_placeholder(buffer_span(&plain)) ||
               error_set(error, "{{%%%.*s}} cannot hold a placeholder: leave out the %%",
                         SPAN_ARGS(name)));
    ok = ok && spend(variables, 3 * plain.length, error);
    if (ok)
        escape_append(out, buffer_span(&plain), ESCAPE_URL);
    buffer_free(&plain);
    return ok;
}

/* A value is kept out of what is shown by its text, so each way of sending it must be known. */
static void note_use(Variables *variables, Span value, Span placeholder)
{
    secrets_add_variable(&variables->used, value, placeholder);
    Buffer encoded = {0};
    if (variables->in_form && form_append_line(&encoded, span_trim(value), false, &(Error){0}))
        secrets_add_variable(&variables->used, buffer_span(&encoded), placeholder);
    buffer_free(&encoded);
}

static bool expand(Variables *variables, Span text, unsigned depth, Buffer *out, Error *error)
{
    if (depth > MAX_DEPTH)
        return error_set(error, "a variable refers to itself, or they nest more than %d deep",
                         MAX_DEPTH);
    if (depth && !spend(variables, text.length + COST_OF_A_USE_BYTES, error))
        return false;
    while (text.length) {
        Span name;
        Span use = text, before = take_use(&text, &name);
        buffer_append(out, before);
        size_t start = out->length;
        if (name.data && !append_value(variables, name, depth, out, error))
            return false;
        span_take(&use, before.length);
        note_use(variables, (Span){buffer_text(out) + start, out->length - start},
                 span_take(&use, use.length - text.length));
    }
    return true;
}

bool variables_expand(Variables *variables, Span text, Buffer *out, Error *error)
{
    return expand(variables, text, 0, out, error);
}
