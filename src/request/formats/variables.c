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

bool variables_open(Variables *variables, Lines file, const SourceSpec *spec, Catalog *catalog,
                    Error *error)
{
    *variables = (Variables){spec, catalog, .values = memory_checked(json_object())};
    for (Span line; lines_next_filled(&file, &line);)
        define(variables, line, false);
    return environment_open(&variables->environment, file.path, spec->environment, error);
}

void variables_close(Variables *variables)
{
    json_decref(variables->values);
    environment_close(&variables->environment);
    captured_free(&variables->captured);
    secrets_free(&variables->used);
    if (variables->catalog)
        gaps_forget(&variables->catalog->scope.gaps);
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
        bool is_closed = span_starts_with(after, SPAN("}}"));
        if (span_starts_with(inside, SPAN("$")) ||
            (is_closed && !span_starts_with(inside, SPAN("\"")))) {
            /* A {{$function}} with braces in it keeps the first, and so is refused. */
            if (!is_closed && after.length)
                inside.length = (size_t)(after.data + 1 - inside.data);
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

/* The last --var of this name counts. */
static bool find_given(const SourceSpec *spec, Span name, Span *value)
{
    for (size_t i = spec->variables.count; i--;) {
        *value = span_of(spec->variables.items[i]);
        if (span_equal(span_trim(span_cut(value, '=')), name))
            return true;
    }
    return false;
}

static bool is_column(const Variables *variables, Span name)
{
    const Data *data = variables->catalog ? &variables->catalog->scope.data : NULL;
    for (size_t i = 0; data && i < data->column_count; i++)
        if (name.length && span_equal_nocase(name, span_of(data->columns[i].name)))
            return true;
    return false;
}

bool variables_is_given(const Variables *variables, Span name)
{
    return find_given(variables->spec, name, &(Span){0}) || is_column(variables, name);
}

bool variables_check_given(const SourceSpec *spec, const Catalog *catalog, Error *error)
{
    for (size_t i = 0; i < spec->variables.count; i++) {
        Span value = span_of(spec->variables.items[i]), name = span_trim(span_cut(&value, '='));
        if (!name.length || !strchr(spec->variables.items[i], '='))
            return error_set(error, "--var takes NAME=VALUE");
        /* A misspelt name would leave the file's own value in use, and that may be a host. */
        if (catalog && !json_object_getn(catalog->used_variables, name.data, name.length))
            return error_set(error, "--var: no request uses {{%.*s}}", SPAN_ARGS(name));
    }
    return true;
}

static bool is_known(Variables *variables, Span name)
{
    char *value = NULL;
    bool is_in_environment =
        variables->spec->environment &&
        environment_find(&variables->environment, name, false, &value, &(Error){0}) && value;
    free(value);
    return is_in_environment || value_of(variables, name) || span_starts_with(name, SPAN("$")) ||
           find_given(variables->spec, name, &(Span){0}) ||
           (variables->spec->journeys.count &&
            (is_column(variables, name) || captured_is_reference(name) ||
             captured_find(&variables->captured, name, &(Gap){0})));
}

Span variables_first_known(Variables *variables, Span text)
{
    while (text.length) {
        Span name;
        take_use(&text, &name);
        if (name.length && is_known(variables, name))
            return name;
    }
    return (Span){0};
}

static bool complain_of_unknown(const Variables *variables, Span name, Error *error)
{
    const char *environment = environment_offering(&variables->environment, name);
    if (environment)
        return error_set(error, "{{%.*s}} is not defined, but --env %s has it", SPAN_ARGS(name),
                         environment);
    return error_set(
        error, "{{%.*s}} is not defined: add a line '@%.*s = value'%s, or give --var or --data",
        SPAN_ARGS(name), SPAN_ARGS(name),
        variables->spec->journeys.count ? ", capture it in a step above" : "");
}

static bool spend(Variables *variables, size_t bytes, Error *error)
{
    variables->spent_bytes += bytes;
    return variables->spent_bytes <= INPUT_MAX_FILE_BYTES ||
           error_set(error, "the variables expand past the limit of 256 MiB");
}

static bool expand(Variables *variables, Span text, unsigned depth, Buffer *out, Error *error);

static bool append_gap(Variables *variables, Span name, Gap gap, Buffer *out, Error *error)
{
    if (!variables->catalog)
        return error_set(error, "{{%.*s}} varies, which a request's server cannot",
                         SPAN_ARGS(name));
    gaps_declare(&variables->catalog->scope.gaps, name, gap, out);
    return variables->spec->literal
               ? error_set(error, "{{%.*s}} varies, which --no-placeholders forbids",
                           SPAN_ARGS(name))
               : spend(variables, sizeof gap, error);
}

static bool append_from_files(Variables *variables, Span name, bool only_shared, unsigned depth,
                              Buffer *out, Error *error)
{
    char *value = NULL;
    bool ok = environment_find(&variables->environment, name, only_shared, &value, error) &&
              (value ? expand(variables, span_of(value), depth + 1, out, error)
                     : complain_of_unknown(variables, name, error));
    free(value);
    return ok;
}

/* The value is data: braces in it are not searched for variables. A "%key" holds the real name. */
static bool append_outside_value(Variables *variables, bool is_dotenv, Span key, Buffer *out,
                                 Error *error)
{
    char *name = NULL;
    if (span_starts_with(key, SPAN("%")) && span_take(&key, 1).length &&
        !environment_find(&variables->environment, key, false, &name, error))
        return false;
    name = name ? name : span_copy(key);
    const char *value = is_dotenv
                            ? environment_dotenv(&variables->environment, span_of(name), error)
                            : getenv(name);
    if (value)
        buffer_append(out, span_of(value));
    else if (!is_dotenv)
        error_format(error, "the environment has no variable %s", name);
    free(name);
    return value && spend(variables, strlen(value), error);
}

static bool append_function(Variables *variables, Span name, unsigned depth, Buffer *out,
                            Error *error)
{
    Span argument = name, function = input_take_until(&argument, " \t.");
    span_take(&argument, 1);
    argument = span_trim(argument);
    bool is_dotenv = span_equal(function, SPAN("$dotenv"));
    if (is_dotenv || span_equal(function, SPAN("$processEnv")) ||
        span_equal(function, SPAN("$env")))
        return append_outside_value(variables, is_dotenv, argument, out, error);
    if (span_equal(function, SPAN("$shared")))
        return append_from_files(variables, argument, true, depth, out, error);
    Gap gap = {.is_dynamic = true};
    return dynamic_parse(name, &gap.dynamic, error)
               ? append_gap(variables, name, gap, out, error)
               : error_set(error, "{{%.*s}} %s", SPAN_ARGS(name), error->text);
}

static bool append_from_this_file(Variables *variables, Span name, const char *value,
                                  unsigned depth, Buffer *out, Error *error)
{
    if (strchr(value, '\\'))
        return error_set(error,
                         "the value of {{%.*s}} has a backslash, which is an escape only in some "
                         "editors: write the text in place of the variable",
                         SPAN_ARGS(name));
    char *other = NULL;
    bool differs = environment_contests(&variables->environment, name) &&
                   environment_find(&variables->environment, name, false, &other, error) &&
                   strcmp(other, value) != 0;
    free(other);
    if (differs)
        return error_set(error,
                         "{{%.*s}} has one value in this file and another in the environment '%s', "
                         "and the editors differ on which counts: remove one, or give --var",
                         SPAN_ARGS(name), variables->spec->environment);
    return expand(variables, span_of(value), depth + 1, out, error);
}

/* What a name stands for apart from any capture: the first of --var, a column, this file, --env. */
static bool append_defined(Variables *variables, Span name, unsigned depth, Buffer *out,
                           Error *error)
{
    Span given;
    if (find_given(variables->spec, name, &given)) {
        if (variables->catalog)
            json_object_setn_new_nocheck(variables->catalog->used_variables, name.data, name.length,
                                         json_true());
        return expand(variables, given, depth + 1, out, error);
    }
    /* In a journey, a column replaces the constant that lets an editor run the same file. */
    const char *value = value_of(variables, name);
    bool yields = !value || (variables->spec->journeys.count && !strstr(value, "{CSV:") &&
                             !strstr(value, ".response."));
    if (yields && is_column(variables, name)) {
        buffer_printf(out, "{CSV:%.*s}", SPAN_ARGS(name));
        return !variables->spec->literal ||
               error_set(error, "{{%.*s}} varies, which --no-placeholders forbids",
                         SPAN_ARGS(name));
    }
    return value ? append_from_this_file(variables, name, value, depth, out, error)
                 : append_from_files(variables, name, false, depth, out, error);
}

/* Where a step may not have run, the name's other value stands in until it has. */
static bool find_initial(Variables *variables, Span name, unsigned depth, Gap *gap, Error *error)
{
    Buffer initial = {0};
    bool ok = append_defined(variables, name, depth, &initial, error) &&
              !template_has_placeholder(buffer_span(&initial));
    gap->initial = ok ? span_copy(buffer_span(&initial)) : NULL;
    buffer_free(&initial);
    return ok || error_set(error,
                           "{{%.*s}} may not have been captured when this step is sent: add a line "
                           "'@%.*s = value' for that case",
                           SPAN_ARGS(name), SPAN_ARGS(name));
}

static bool append_named(Variables *variables, Span name, unsigned depth, Buffer *out, Error *error)
{
    if (span_starts_with(name, SPAN("$")))
        return append_function(variables, name, depth, out, error);
    Gap gap;
    Certainty certainty = captured_find(&variables->captured, name, &gap);
    if (certainty != CAPTURED_NEVER)
        return (certainty == CAPTURED_ALWAYS ||
                find_initial(variables, name, depth, &gap, error)) &&
               append_gap(variables, name, gap, out, error);
    if (!captured_is_reference(name) || value_of(variables, name) ||
        variables_is_given(variables, name))
        return append_defined(variables, name, depth, out, error);
    if (!variables->spec->journeys.count)
        return error_set(error,
                         "{{%.*s}} refers to another request, which a mix cannot do: use --journey",
                         SPAN_ARGS(name));
    return captured_refer(&variables->captured, variables->catalog, name, &gap, error) &&
           append_gap(variables, name, gap, out, error);
}

static bool append_encoded(Variables *variables, Span name, Span plain, Buffer *out, Error *error)
{
    const Gap *found = variables->catalog && template_is_one_placeholder(plain)
                           ? gaps_find(&variables->catalog->scope.gaps, plain)
                           : NULL;
    if (found) {
        Gap gap = *found;
        gap.is_percent_encoded = true;
        gap.initial = gap.initial ? span_copy(span_of(gap.initial)) : NULL;
        return append_gap(variables, name, gap, out, error);
    }
    if (template_has_placeholder(plain))
        return error_set(error, "{{%.*s}} cannot hold a placeholder: leave out the %%",
                         SPAN_ARGS(name));
    if (!spend(variables, 3 * plain.length, error))
        return false;
    escape_append(out, plain, ESCAPE_URL);
    return true;
}

/* {{%name}} is the value percent-encoded. */
static bool append_value(Variables *variables, Span name, unsigned depth, Buffer *out, Error *error)
{
    Span plain_name = name;
    if (!span_equal(span_take(&plain_name, 1), SPAN("%")))
        return append_named(variables, name, depth, out, error);
    Buffer plain = {0};
    bool ok = append_named(variables, plain_name, depth, &plain, error) &&
              append_encoded(variables, name, buffer_span(&plain), out, error);
    buffer_free(&plain);
    return ok;
}

/* A search for the file's server knows no captures or columns. The real reading checks each use. */
static bool pass_over_fault(Variables *variables, Buffer *out, const Error *error)
{
    if (variables->catalog || variables->spent_bytes > INPUT_MAX_FILE_BYTES)
        return false;
    if (!*variables->first_fault.text)
        variables->first_fault = *error;
    buffer_append(out, SPAN("{{_}}"));
    return true;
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
        if (name.data && !append_value(variables, name, depth, out, error) &&
            (depth || !pass_over_fault(variables, out, error)))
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
