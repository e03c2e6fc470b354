#include "request/formats/variables.h"

#include <stdlib.h>

#include "base/memory.h"

enum { MAX_DEPTH = 16, COST_OF_A_USE_BYTES = 256 };

static bool define(Variables *variables, Span line, bool replace)
{
    if (!span_equal(span_take(&line, 1), SPAN("@")) || !input_holds(line, '='))
        return false;
    char *name = span_copy(span_trim(span_cut(&line, '='))), *value = span_copy(span_trim(line));
    if (replace || !json_object_get(variables->values, name))
        json_object_set_new_nocheck(variables->values, name, json_string_nocheck(value));
    free(name);
    free(value);
    return true;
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
}

bool variables_define(Variables *variables, Span line)
{
    return define(variables, line, true);
}

static const char *look_up(const Variables *variables, Span typed, Error *error)
{
    Span argument = typed;
    bool from_environment = span_equal(span_cut(&argument, ' '), SPAN("$processEnv"));
    char *name = span_copy(from_environment ? span_trim(argument) : typed);
    const char *value = from_environment
                            ? getenv(name)
                            : json_string_value(json_object_get(variables->values, name));
    if (!value && from_environment)
        error_format(error, "the environment has no variable %s", name);
    else if (!value && name[0] == '$')
        error_format(error,
                     "{{%s}} is not supported: use {RAND:min:max}, {SEQ:start} or {CSV:column}",
                     name);
    else if (!value)
        error_format(error, "{{%s}} is not defined: add a line '@%s = value'", name, name);
    free(name);
    return value;
}

static bool expand(Variables *variables, Span text, unsigned depth, Buffer *out, Error *error)
{
    variables->spent_bytes += depth ? text.length + COST_OF_A_USE_BYTES : 0;
    if (depth > MAX_DEPTH)
        return error_set(error, "a variable refers to itself, or they nest more than %d deep",
                         MAX_DEPTH);
    if (variables->spent_bytes > INPUT_MAX_FILE_BYTES)
        return error_set(error, "the variables expand past the limit of 256 MiB");
    for (const char *open; text.length && (open = memmem(text.data, text.length, "{{", 2));) {
        buffer_append(out, span_take(&text, (size_t)(open - text.data)));
        size_t end = 2;
        while (end < text.length && !input_is_one_of(text.data[end], "{}\"\n"))
            end++;
        if (!span_starts_with((Span){text.data + end, text.length - end}, SPAN("}}"))) {
            buffer_append(out, span_take(&text, 1));
            continue;
        }
        const char *value = look_up(variables, span_trim((Span){text.data + 2, end - 2}), error);
        if (!value || !expand(variables, span_of(value), depth + 1, out, error))
            return false;
        span_take(&text, end + 2);
    }
    buffer_append(out, text);
    return true;
}

bool variables_expand(Variables *variables, Span text, Buffer *out, Error *error)
{
    return expand(variables, text, 0, out, error);
}
