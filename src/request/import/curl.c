/* The request that a curl command would send. It reads no file that the command names. */
#include <stdlib.h>

#include "base/memory.h"
#include "request/fields.h"
#include "request/import/import.h"
#include "request/import/shell_words.h"
#include "request/input.h"

#define BOUNDARY "tactus-7MA4YWxkTrZu0gW"

typedef enum {
    CURL_IGNORED,
    CURL_GLOB_OFF,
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
    {"compressed", 0, CURL_COMPRESSED},
    {"location", 'L', CURL_LOCATION},
    {"globoff", 'g', CURL_GLOB_OFF},
    {"insecure", 'k', CURL_IGNORED},
    {"silent", 's', CURL_IGNORED},
    {"show-error", 'S', CURL_IGNORED},
    {"verbose", 'v', CURL_IGNORED},
    {"include", 'i', CURL_IGNORED},
    {"fail", 'f', CURL_IGNORED},
    {"no-buffer", 'N', CURL_IGNORED},
    {"path-as-is", 0, CURL_IGNORED},
    {"http1.1", 0, CURL_IGNORED},
    {"http2", 0, CURL_IGNORED},
    {"output", 'o', CURL_IGNORED_WITH_VALUE},
    {"write-out", 'w', CURL_IGNORED_WITH_VALUE},
    {"max-time", 'm', CURL_IGNORED_WITH_VALUE},
    {"connect-timeout", 0, CURL_IGNORED_WITH_VALUE},
};

typedef struct {
    ImportedStep step;
    Span url, method;
    Buffer defaults;    /* the headers that curl adds unless -H names them */
    Buffer named;       /* those that -H names, even if only to remove them */
    uint32_t has_given; /* a bit for each meaning */
    bool has_data;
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

static bool add_default(Curl *curl, const char *name, Span value, Error *error)
{
    recorded_add_field(&curl->defaults, span_of(name), value);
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
        url_encode_value(body, input_take_until(&value, " "));
    return true;
}

static bool add_part(Curl *curl, Span value, Error *error)
{
    Span name = input_take_until(&value, "=\"\r\n");
    if (!span_equal(span_take(&value, 1), SPAN("=")))
        return error_set(error, "its value is not name=content");
    if (value.length && input_is_one_of(*value.data, "@<"))
        return refuse_file(error);
    if (value.length > 1 && *value.data == '"' && value.data[value.length - 1] == '"')
        value = (Span){value.data + 1, value.length - 2};
    Buffer *body = &curl->step.request.body;
    buffer_printf(body, "--%s\r\nContent-Disposition: form-data; name=\"%.*s\"\r\n\r\n", BOUNDARY,
                  SPAN_ARGS(name));
    buffer_append(body, value);
    buffer_append(body, SPAN("\r\n"));
    return true;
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
        return input_holds(value, '=') ? add_default(curl, "Cookie", value, error)
                                       : refuse_file(error);
    case CURL_USER:
        fields_add_basic(&curl->defaults, value);
        return input_holds(value, ':') || error_set(error, "its value is not USER:PASSWORD");
    case CURL_USER_AGENT:
        return add_default(curl, "User-Agent", value, error);
    case CURL_REFERER:
        return add_default(curl, "Referer", value, error);
    case CURL_FORM:
        return add_part(curl, value, error);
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

static bool set_url(Curl *curl, Error *error)
{
    Recorded *request = &curl->step.request;
    Buffer url = {0};
    buffer_append(&url, url_is_absolute(curl->url) ? SPAN("") : SPAN("http://"));
    /* A backslash keeps curl from taking a bracket for a range of URLs. */
    for (Span rest = span_cut(&curl->url, '#'); rest.length;) {
        span_take(&rest, !has(curl, CURL_GLOB_OFF) && rest.length > 1 && *rest.data == '\\' &&
                             input_is_one_of(rest.data[1], "[]{}"));
        buffer_append(&url, span_take(&rest, 1));
    }
    if (has(curl, CURL_GET) && curl->has_data) {
        buffer_append(&url, input_holds(buffer_span(&url), '?') ? SPAN("&") : SPAN("?"));
        buffer_append(&url, buffer_span(&request->body));
        request->body.length = 0;
        curl->has_data = false;
    }
    bool ok = recorded_set_url(request, buffer_span(&url)) == SKIP_NONE;
    buffer_free(&url);
    return ok || error_set(error, "it has no http:// or https:// URL");
}

static void add_implied_fields(Curl *curl)
{
    Buffer *defaults = &curl->defaults;
    if (has(curl, CURL_JSON))
        buffer_printf(defaults, "Content-Type: application/json\r\nAccept: application/json\r\n");
    else if (curl->has_data)
        buffer_printf(defaults, "Content-Type: application/x-www-form-urlencoded\r\n");
    else if (has(curl, CURL_FORM))
        buffer_printf(defaults, "Content-Type: multipart/form-data; boundary=%s\r\n", BOUNDARY);
    if (has(curl, CURL_COMPRESSED))
        buffer_printf(defaults, "Accept-Encoding: gzip, br, zstd\r\n");
    Span rest = buffer_span(defaults);
    for (Field field; fields_next(&rest, &field);) {
        char *name = span_copy(field.name);
        if (!fields_find(buffer_span(&curl->named), name).data)
            fields_add(&curl->step.request.fields, field.name, field.value);
        free(name);
    }
}

static bool finish(Curl *curl, Error *error)
{
    Recorded *request = &curl->step.request;
    if (has(curl, CURL_FORM) && curl->has_data)
        return error_set(error, "curl's --form cannot be used with --data");
    if (!set_url(curl, error))
        return false;
    if (has(curl, CURL_FORM))
        buffer_printf(&request->body, "--%s--\r\n", BOUNDARY);
    add_implied_fields(curl);
    curl->step.follows_redirects = has(curl, CURL_LOCATION);
    Span method = has(curl, CURL_REQUEST)                  ? curl->method
                  : has(curl, CURL_HEAD)                   ? SPAN("HEAD")
                  : curl->has_data || has(curl, CURL_FORM) ? SPAN("POST")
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
    commands = span_trim(input_without_bom(commands));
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
