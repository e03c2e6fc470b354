#include "request/formats/environment.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "request/input.h"

/* Finding the files */

static bool exists_in(const char *folder, const char *name)
{
    char *path = memory_printf("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

/* The path of the nearest file of this name, for free(); or NULL. */
static char *find_file(const Environment *environment, const char *name)
{
    char *copy = span_copy(span_of(environment->http_path)), *start = realpath(dirname(copy), NULL);
    char *folder = start, *path = NULL;
    while (folder && !path) {
        if (exists_in(folder, name))
            path = memory_printf("%s/%s", folder, name);
        folder = exists_in(folder, ".git") || strcmp(folder, "/") == 0 ? NULL : dirname(folder);
    }
    free(copy);
    free(start);
    return path;
}

/* JSON files */

/*
 * Turns comments and trailing commas, which the editors allow, into spaces. Lines keep their
 * numbers.
 */
static void blank_extensions(char *text)
{
    char *comma = NULL;
    while (*text) {
        char *end = text + 1;
        if (*text == '/' && (*end == '/' || *end == '*')) {
            char *closing = *end == '*' ? strstr(end + 1, "*/") : NULL;
            for (end = closing ? closing + 2 : strchrnul(text, '\n'); text < end; text++)
                *text = *text == '\n' ? '\n' : ' ';
            continue;
        }
        if (*text == '"') {
            while (*end && *end != '"')
                end += *end == '\\' && end[1] ? 2 : 1;
            end += *end == '"';
        }
        if (comma && input_is_one_of(*text, "}]"))
            *comma = ' ';
        if (!input_is_one_of(*text, " \t\r\n"))
            comma = *text == ',' ? text : NULL;
        text = end;
    }
}

/* The parser's own message is not passed on, since it quotes the text, which may be a password. */
static json_t *read_json(const char *path, Error *error)
{
    Lines lines;
    json_t *root = NULL;
    if (lines_open(&lines, path, error)) {
        char *text = span_copy(lines.rest);
        blank_extensions(text);
        json_error_t fault = {.line = 1};
        root = span_trim(span_of(text)).length ? json_loadb(text, lines.rest.length, 0, &fault)
                                               : json_object();
        if (!json_is_object(root)) {
            error_format(error, "%s:%d: this is not a JSON object in UTF-8", path,
                         root ? 1 : fault.line);
            json_decref(root);
            root = NULL;
        }
        free(text);
    }
    lines_close(&lines);
    return root;
}

static void take_environments(Environment *environment, json_t *by_name, bool is_contested)
{
    json_object_update_recursive(environment->shared, json_object_get(by_name, "$shared"));
    json_t *chosen = environment->name ? json_object_get(by_name, environment->name) : NULL;
    json_object_update_recursive(environment->chosen, chosen);
    if (is_contested)
        json_object_update(environment->contested, chosen);
    json_t *copy = json_deep_copy(by_name);
    json_object_update_recursive(environment->all, copy);
    json_decref(copy);
}

static bool read_files(Environment *environment, Error *error)
{
    /* A later file overrides an earlier one. The third is Visual Studio's private file. */
    static const char *const NAMES[] = {".vscode/settings.json", "http-client.env.json",
                                        "http-client.env.json.user",
                                        "http-client.private.env.json"};
    if (environment->shared)
        return true;
    environment->shared = memory_checked(json_object());
    environment->chosen = memory_checked(json_object());
    environment->contested = memory_checked(json_object());
    environment->all = memory_checked(json_object());
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(NAMES); i++) {
        char *path = find_file(environment, NAMES[i]);
        json_t *root = path ? read_json(path, error) : NULL;
        ok = !path || root;
        take_environments(environment,
                          i ? root : json_object_get(root, "rest-client.environmentVariables"),
                          i > 0);
        json_decref(root);
        free(path);
    }
    json_object_del(environment->all, "$shared");
    return ok;
}

/* A name with dots may also lead into an object, as in JetBrains' client. */
static json_t *member(json_t *object, Span name)
{
    json_t *value = NULL;
    while (object && name.length && !(value = json_object_getn(object, name.data, name.length))) {
        Span first = span_cut(&name, '.');
        object = json_object_getn(object, first.data, first.length);
    }
    return json_is_object(value) || json_is_array(value) || json_is_null(value) ? NULL : value;
}

bool environment_find(Environment *environment, Span name, bool only_shared, char **value,
                      Error *error)
{
    *value = NULL;
    if (!read_files(environment, error))
        return false;
    json_t *found = only_shared ? NULL : member(environment->chosen, name);
    found = found ? found : member(environment->shared, name);
    if (json_is_string(found))
        *value = span_copy(span_of(json_string_value(found)));
    else if (found)
        *value = memory_checked(json_dumps(found, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
    return true;
}

bool environment_contests(const Environment *environment, Span name)
{
    return member(environment->contested, name) != NULL;
}

const char *environment_offering(const Environment *environment, Span name)
{
    const char *title;
    json_t *variables;
    json_object_foreach(environment->all, title, variables)
    {
        if (member(variables, name))
            return title;
    }
    return NULL;
}

/* .env */

/* Takes the value from after the "=". One in quotes may go on over the next lines. */
static bool take_dotenv_value(Lines *lines, Span text, Buffer *value)
{
    Span quoted = span_trim(text);
    if (!quoted.length || !input_is_one_of(*quoted.data, "\"'`")) {
        buffer_append(value, span_trim(span_take_before(&text, SPAN(" #"))));
        return true;
    }
    char quote = *span_take(&quoted, 1).data;
    while (!span_starts_with(quoted, (Span){&quote, 1})) {
        if (!quoted.length && !lines_next(lines, &quoted))
            return false;
        if (quoted.data > text.data + text.length) { /* it has gone on to a new line */
            text = quoted;
            buffer_append(value, SPAN("\n"));
        } else if (quote == '"' && span_starts_with(quoted, SPAN("\\n"))) {
            span_take(&quoted, 2);
            buffer_append(value, SPAN("\n"));
        } else {
            buffer_append(value, span_take(&quoted, *quoted.data == '\\' ? 2 : 1));
        }
    }
    return true;
}

static bool read_dotenv(json_t *values, const char *path, Error *error)
{
    Lines lines;
    Buffer value = {0};
    bool ok = lines_open(&lines, path, error);
    for (Span line; ok && lines_next_filled(&lines, &line);) {
        size_t number = lines.number;
        if (!input_holds(line, '='))
            continue;
        span_take(&line, span_starts_with(line, SPAN("export ")) ? strlen("export ") : 0);
        Span name = span_trim(span_cut(&line, '='));
        value.length = 0;
        ok = take_dotenv_value(&lines, line, &value) ||
             error_set(error, "%s:%zu: this value has no closing quote", path, number);
        if (name.length)
            json_object_setn_new_nocheck(values, name.data, name.length,
                                         json_string_nocheck(buffer_text(&value)));
    }
    buffer_free(&value);
    lines_close(&lines);
    return ok;
}

static char *find_chosen_dotenv(const Environment *environment)
{
    char *name = environment->name ? memory_printf(".env.%s", environment->name) : NULL;
    char *path = name ? find_file(environment, name) : NULL;
    free(name);
    return path;
}

const char *environment_dotenv(Environment *environment, Span name, Error *error)
{
    if (!environment->dotenv) {
        char *path = find_chosen_dotenv(environment);
        path = path ? path : find_file(environment, ".env");
        environment->dotenv = memory_checked(json_object());
        bool ok = path
                      ? read_dotenv(environment->dotenv, path, error)
                      : error_set(error, "there is no .env file in this file's folder or above it");
        free(path);
        if (!ok)
            return NULL;
    }
    const char *value =
        name.length
            ? json_string_value(json_object_getn(environment->dotenv, name.data, name.length))
            : NULL;
    if (!value)
        error_format(error, "the .env file has no variable %.*s", SPAN_ARGS(name));
    return value;
}

static bool complain_of_missing(const Environment *environment, Error *error)
{
    Buffer names = {0};
    const char *name;
    json_t *variables;
    json_object_foreach(environment->all, name, variables)
    {
        buffer_printf(&names, "%s%s", names.length ? ", " : "", name);
    }
    if (names.length)
        error_format(error, "--env: %s has no environment '%s', only %s", environment->http_path,
                     environment->name, buffer_text(&names));
    else
        error_format(error,
                     "--env: no http-client.env.json or .vscode/settings.json beside %s, or above "
                     "it, has environments",
                     environment->http_path);
    buffer_free(&names);
    return false;
}

bool environment_open(Environment *environment, const char *http_path, const char *name,
                      Error *error)
{
    *environment = (Environment){.http_path = http_path, .name = name};
    if (!name)
        return true;
    char *dotenv = find_chosen_dotenv(environment);
    bool ok = read_files(environment, error) &&
              (dotenv || json_is_object(json_object_get(environment->all, name)) ||
               complain_of_missing(environment, error));
    free(dotenv);
    return ok;
}

void environment_close(Environment *environment)
{
    json_decref(environment->shared);
    json_decref(environment->chosen);
    json_decref(environment->contested);
    json_decref(environment->all);
    json_decref(environment->dotenv);
}
