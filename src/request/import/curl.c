/* The request that a curl command would send. It reads no file that the command names. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "request/fields.h"
#include "request/import/import.h"
#include "request/import/shell_words.h"
#include "request/input.h"
#include "request/template/escape.h"

#define BOUNDARY "tactus-7MA4YWxkTrZu0gW"

typedef enum {
    CURL_IGNORED,
    CURL_GLOB_OFF,
    CURL_PATH_AS_IS,
    CURL_LOCATION,
    CURL_COMPRESSED,
    CURL_HEAD,
    CURL_GET,

    CURL_IGNORED_WITH_VALUE, /* this and all below take a value */
    CURL_URL,
    CURL_REQUEST,
    CURL_HEADER,
    CURL_COOKIE,
    CURL_USER,
    CURL_USER_AGENT,
    CURL_REFERER,
    CURL_DATA,
    CURL_DATA_RAW,
    CURL_DATA_URLENCODE,
    CURL_JSON,
    CURL_FORM,
    CURL_FORM_STRING,
} CurlMeaning;

typedef struct {
    const char *name;
    char letter;
    CurlMeaning meaning;
} CurlOption;

/* What is ignored shapes the connection or curl's output, and not the request. */
static const CurlOption OPTIONS[] = {
    {"url", 0, CURL_URL},
    {"request", 'X', CURL_REQUEST},
    {"head", 'I', CURL_HEAD},
    {"get", 'G', CURL_GET},
    {"header", 'H', CURL_HEADER},
    {"cookie", 'b', CURL_COOKIE},
    {"user", 'u', CURL_USER},
    {"user-agent", 'A', CURL_USER_AGENT},
    {"referer", 'e', CURL_REFERER},
    {"data", 'd', CURL_DATA},
    {"data-ascii", 0, CURL_DATA},
    {"data-binary", 0, CURL_DATA},
    {"data-raw", 0, CURL_DATA_RAW},
    {"data-urlencode", 0, CURL_DATA_URLENCODE},
    {"json", 0, CURL_JSON},
    {"form", 'F', CURL_FORM},
    {"form-string", 0, CURL_FORM_STRING},
    {"compressed", 0, CURL_COMPRESSED},
    {"location", 'L', CURL_LOCATION},
    {"globoff", 'g', CURL_GLOB_OFF},
    {"path-as-is", 0, CURL_PATH_AS_IS},
    {"insecure", 'k', CURL_IGNORED},
    {"silent", 's', CURL_IGNORED},
    {"show-error", 'S', CURL_IGNORED},
    {"verbose", 'v', CURL_IGNORED},
    {"include", 'i', CURL_IGNORED},
    {"fail", 'f', CURL_IGNORED},
    {"no-buffer", 'N', CURL_IGNORED},
    {"http1.1", 0, CURL_IGNORED},
    {"http2", 0, CURL_IGNORED},
    {"output", 'o', CURL_IGNORED_WITH_VALUE},
    {"write-out", 'w', CURL_IGNORED_WITH_VALUE},
    {"max-time", 'm', CURL_IGNORED_WITH_VALUE},
    {"connect-timeout", 0, CURL_IGNORED_WITH_VALUE},
};

typedef struct {
    ImportedStep step;
    Span url, method, user, user_agent, referer; /* of each, the last that was given */
    Buffer defaults;    /* the headers that curl adds unless -H names them */
    Buffer named;       /* those that -H names, even if only to remove them */
    uint32_t has_given; /* a bit for each meaning */
    bool has_data, has_form;
} Curl;

static bool has(const Curl *curl, CurlMeaning meaning)
{
    return curl->has_given >> meaning & 1;
}

static bool refuse_file(Error *error)
{
    return error_set(error, "its value names a file: put the file's content in its place");
}

static bool add_header(Curl *curl, Span line, Error *error)
{
    if (span_starts_with(line, SPAN("@")))
        return refuse_file(error);
    /* "Name;" sends an empty value, and "Name:" nothing at all. */
    Buffer typed = {0};
    bool is_empty = line.length && line.data[line.length - 1] == ';' && !input_holds(line, ':');
    buffer_append(&typed, span_take(&line, line.length - is_empty));
    buffer_append(&typed, is_empty ? SPAN(":") : SPAN(""));
    Field field;
    bool ok = fields_parse(buffer_span(&typed), &field, error);
    if (ok)
        fields_add(&curl->named, field.name, SPAN(""));
    if (ok && (field.value.length || is_empty))
        fields_add(&curl->step.request.fields, field.name, field.value);
    buffer_free(&typed);
    return ok;
}

static bool check_one_line(Span value, Error *error)
{
    return fields_is_one_line(value) || error_set(error, "its value holds a line break");
}

static bool add_data(Curl *curl, CurlMeaning meaning, Span value, Error *error)
{
    Buffer *body = &curl->step.request.body;
    if (meaning != CURL_DATA_RAW && span_starts_with(value, SPAN("@")))
        return refuse_file(error);
    buffer_append(body, curl->has_data && meaning != CURL_JSON ? SPAN("&") : SPAN(""));
    curl->has_data = true;
    if (meaning != CURL_DATA_URLENCODE) {
        buffer_append(body, value);
        return true;
    }
    if (input_holds(value, '=')) {
        Span name = span_cut(&value, '=');
        buffer_append(body, name);
        buffer_append(body, name.length ? SPAN("=") : SPAN(""));
    } else if (input_holds(value, '@')) {
        return refuse_file(error);
    }
    for (; value.length; buffer_append(body, span_take(&value, 1).length ? SPAN("+") : SPAN("")))
        escape_append(body, input_take_until(&value, " "), ESCAPE_URL);
    return true;
}

/* What follows "name=" in --form: text, which may be in quotes, and then perhaps ";type=...". */
static bool read_form_value(Span value, Buffer *content, Span *type, Error *error)
{
    if (value.length && input_is_one_of(*value.data, "@<"))
        return refuse_file(error);
    value = span_trim(value);
    if (span_starts_with(value, SPAN("\""))) {
        for (span_take(&value, 1); value.length && *value.data != '"';) {
            span_take(&value, span_starts_with(value, SPAN("\\\"")) ||
                                  span_starts_with(value, SPAN("\\\\")));
            buffer_append(content, span_take(&value, 1));
        }
        if (!span_take(&value, 1).length)
            return error_set(error, "a quote in its value is not closed: use --form-string");
    } else {
        buffer_append(content, span_trim(input_take_until(&value, ";")));
    }
    if (span_starts_with(value, SPAN(";type="))) {
        span_take(&value, strlen(";type="));
        *type = input_take_until(&value, ";\r\n");
    }
    return (!value.length && !span_starts_with(buffer_span(content), SPAN("("))) ||
           error_set(error, "only text and a ;type= can be imported: for text with ; ( or \", use "
                            "--form-string");
}

static bool add_part(Curl *curl, CurlMeaning meaning, Span value, Error *error)
{
    Span name = input_take_until(&value, "=\"\r\n");
    if (!span_equal(span_take(&value, 1), SPAN("=")))
        return error_set(error, "its value is not name=content");
    Buffer *body = &curl->step.request.body, content = {0};
    Span type = {0};
    bool ok = meaning == CURL_FORM_STRING || read_form_value(value, &content, &type, error);
    buffer_printf(body, "--%s\r\nContent-Disposition: form-data; name=\"%.*s\"\r\n", BOUNDARY,
                  SPAN_ARGS(name));
    if (type.length)
        fields_add(body, SPAN("Content-Type"), type);
    buffer_append(body, SPAN("\r\n"));
    buffer_append(body, meaning == CURL_FORM_STRING ? value : buffer_span(&content));
    buffer_append(body, SPAN("\r\n"));
    buffer_free(&content);
    curl->has_form = true;
    return ok;
}

static bool apply(Curl *curl, CurlMeaning meaning, Span value, Error *error)
{
    bool is_repeated = has(curl, meaning);
    curl->has_given |= 1U << meaning;
    switch (meaning) {
    case CURL_URL:
        curl->url = value;
        return !is_repeated || error_set(error, "there is more than one URL: is a quote missing?");
    case CURL_REQUEST:
        curl->method = value;
        return true;
    case CURL_HEADER:
        return add_header(curl, value, error);
    case CURL_COOKIE:
        recorded_add_field(&curl->defaults, SPAN("Cookie"), value);
        return input_holds(value, '=') ? check_one_line(value, error) : refuse_file(error);
    case CURL_USER:
        curl->user = value;
        return input_holds(value, ':') || error_set(error, "its value is not USER:PASSWORD");
    case CURL_USER_AGENT:
        curl->user_agent = value;
        return check_one_line(value, error);
    case CURL_REFERER:
        /* The suffix is curl's own, and asks for a Referer on redirects. */
        if (span_ends_with(value, SPAN(";auto")))
            value.length -= strlen(";auto");
        curl->referer = value;
        return check_one_line(value, error);
    case CURL_FORM:
    case CURL_FORM_STRING:
        return add_part(curl, meaning, value, error);
    default:
        return meaning < CURL_DATA || add_data(curl, meaning, value, error);
    }
}

/* Takes a long option's name, or one letter of a group such as -sSL. */
static const CurlOption *take_option(Span *word, bool is_long, Error *error)
{
    Span name = span_take(word, is_long ? word->length : 1);
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (is_long ? span_equal(name, span_of(OPTIONS[i].name))
                    : OPTIONS[i].letter && *name.data == OPTIONS[i].letter)
            return &OPTIONS[i];
    name = span_cut(&name, '=');
    error_format(error, "curl's option %s%.*s cannot be imported", is_long ? "--" : "-",
                 SPAN_ARGS(name));
    return NULL;
}

static bool read_options(Curl *curl, const ShellWords *words, size_t *next, Error *error)
{
    Span word = buffer_span(&words->items[(*next)++]);
    if (word.length < 2 || *word.data != '-')
        return apply(curl, CURL_URL, word, error);
    bool is_long = word.data[1] == '-';
    for (span_take(&word, is_long ? 2 : 1); word.length;) {
        const CurlOption *option = take_option(&word, is_long, error);
        if (!option)
            return false;
        bool takes_value = option->meaning >= CURL_IGNORED_WITH_VALUE;
        Span value = span_take(&word, takes_value ? word.length : 0);
        if (takes_value && !value.length) {
            if (*next == words->count)
                return error_set(error, "curl's --%s lacks its value", option->name);
            value = buffer_span(&words->items[(*next)++]);
        }
        if (!apply(curl, option->meaning, value, error))
            return error_set(error, "curl's --%s: %s", option->name, error->text);
    }
    return true;
}

/* Whether the text begins with what curl expands into several URLs: {a,b} or [1-9]. */
static bool begins_glob(Span rest)
{
    return *rest.data == '{' ||
           (span_take(&rest, 1).data[0] == '[' && input_holds(input_take_until(&rest, "[]"), '-'));
}

static bool set_url(Curl *curl, Error *error)
{
    Recorded *request = &curl->step.request;
    Buffer url = {0};
    bool has_glob = false;
    buffer_append(&url, url_is_absolute(curl->url) ? SPAN("") : SPAN("http://"));
    /* A backslash keeps curl from taking a bracket for a range of URLs. */
    for (Span rest = span_cut(&curl->url, '#'); rest.length;) {
        has_glob |= !has(curl, CURL_GLOB_OFF) && begins_glob(rest);
        span_take(&rest, !has(curl, CURL_GLOB_OFF) && rest.length > 1 && *rest.data == '\\' &&
                             input_is_one_of(rest.data[1], "[]{}"));
        buffer_append(&url, span_take(&rest, 1));
    }
    if (has(curl, CURL_GET) && curl->has_data) {
        Span query = buffer_span(&url);
        input_take_until(&query, "?");
        buffer_append(&url, !query.length ? SPAN("?") : query.length > 1 ? SPAN("&") : SPAN(""));
        buffer_append(&url, buffer_span(&request->body));
        request->body.length = 0;
        curl->has_data = false;
    }
    bool ok = recorded_set_url(request, buffer_span(&url)) == SKIP_NONE;
    buffer_free(&url);
    if (!ok)
        return error_set(error, "it has no http:// or https:// URL");
    if (has_glob)
        return error_set(error, "curl would expand the {} or [] in its URL: write each URL out, or "
                                "add -g to send it as it is");
    Span target = buffer_span(&request->target);
    return has(curl, CURL_PATH_AS_IS) || !url_has_dot_segment(span_cut(&target, '?')) ||
           error_set(error,
                     "curl would shorten the . or .. in its path: shorten it, or add --path-as-is");
}

/* curl adds its boundary to a type that -H gives. */
static void add_boundary(Buffer *fields)
{
    Buffer given = *fields;
    *fields = (Buffer){0};
    Span rest = buffer_span(&given);
    for (Field field; fields_next(&rest, &field);) {
        if (field_is(field, "Content-Type"))
            buffer_printf(fields, "Content-Type: %.*s; boundary=%s\r\n", SPAN_ARGS(field.value),
                          BOUNDARY);
        else
            fields_add(fields, field.name, field.value);
    }
    buffer_free(&given);
}

static void add_implied_fields(Curl *curl)
{
    Buffer *defaults = &curl->defaults;
    if (has(curl, CURL_USER))
        fields_add_basic(defaults, curl->user);
    if (curl->user_agent.length)
        recorded_add_field(defaults, SPAN("User-Agent"), curl->user_agent);
    if (curl->referer.length)
        recorded_add_field(defaults, SPAN("Referer"), curl->referer);
    fields_add(defaults, SPAN("Accept"),
               has(curl, CURL_JSON) ? SPAN("application/json") : SPAN("*/*"));
    if (has(curl, CURL_JSON))
        buffer_printf(defaults, "Content-Type: application/json\r\n");
    else if (curl->has_data && !has(curl, CURL_GET))
        buffer_printf(defaults, "Content-Type: application/x-www-form-urlencoded\r\n");
    else if (curl->has_form)
        buffer_printf(defaults, "Content-Type: multipart/form-data\r\n");
    if (has(curl, CURL_COMPRESSED))
        buffer_printf(defaults, "Accept-Encoding: gzip, br, zstd\r\n");
    Span rest = buffer_span(defaults);
    for (Field field; fields_next(&rest, &field);)
        if (!fields_have(buffer_span(&curl->named), field.name))
            fields_add(&curl->step.request.fields, field.name, field.value);
}

static bool finish(Curl *curl, Error *error)
{
    Recorded *request = &curl->step.request;
    if (curl->has_form && curl->has_data)
        return error_set(error, "curl's --form cannot be used with --data");
    add_implied_fields(curl);
    if (!set_url(curl, error))
        return false;
    if (curl->has_form) {
        buffer_printf(&request->body, "--%s--\r\n", BOUNDARY);
        add_boundary(&request->fields);
    }
    curl->step.follows_redirects = has(curl, CURL_LOCATION);
    Span method = has(curl, CURL_REQUEST)            ? curl->method
                  : has(curl, CURL_HEAD)             ? SPAN("HEAD")
                  : curl->has_data || curl->has_form ? SPAN("POST")
                                                     : SPAN("GET");
    return recorded_set_method(request, method) ||
           error_set(error, "curl's --request is not a method");
}

static bool read_command(Import *import, const ShellWords *words, Error *error)
{
    Span program = buffer_span(&words->items[0]);
    if (!span_equal(program, SPAN("curl")) && !span_equal_nocase(program, SPAN("curl.exe")))
        return error_set(error, "it does not begin with curl");
    Curl curl = {0};
    bool ok = true;
    for (size_t next = 1; ok && next < words->count;)
        ok = read_options(&curl, words, &next, error);
    ok = ok && finish(&curl, error) && import_add(import, &curl.step, error) &&
         (!replay_facts_skipped(&import->facts) ||
          error_set(error, "a .http file cannot hold its method or its host"));
    recorded_free(&curl.step.request);
    buffer_free(&curl.defaults);
    buffer_free(&curl.named);
    return ok;
}

bool import_curl(Import *import, Span commands, Error *error)
{
    commands = span_trim(file_without_bom(commands));
    for (bool is_cmd = shell_is_cmd(commands); commands.length;) {
        ShellWords words = {0};
        bool ok = shell_take_command(&commands, is_cmd, &words, error) &&
                  (!words.count || read_command(import, &words, error));
        shell_words_free(&words);
        if (!ok)
            return error_set(error, "in command %zu, %s", import->count + 1, error->text);
    }
    return import->count || error_set(error, "there is no command");
}
