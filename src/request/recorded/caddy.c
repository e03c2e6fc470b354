/*
 * A line of Caddy's JSON log, read in one pass over its tokens:
 *
 *     {"ts": 1646861401.52, "request": {"method": "GET", "host": "a.test", "uri": "/",
 *      "headers": {"Accept": ["text/html"]}}, "duration": 0.0009, "status": 200}
 */
#include <stdlib.h>

#include "base/units.h"
#include "request/recorded/recorded.h"

enum { HEADER_DEPTH = 3 };
#define LONGEST_REQUEST_NS (NS_PER_S * 86400 * 30)

/* Each is as written, or empty. */
typedef struct {
    Span logger, time, duration, status, method, host, uri;
} Members;

static void note_value(RecordedFile *file, const Span *keys, Span value, Members *members)
{
    unsigned depth = file->scanner.depth;
    if (depth == 1) {
        if (span_equal(keys[1], SPAN("ts")))
            members->time = value;
        else if (span_equal(keys[1], SPAN("logger")))
            members->logger = value;
        else if (span_equal(keys[1], SPAN("duration")))
            members->duration = value;
        else if (span_equal(keys[1], SPAN("status")))
            members->status = value;
    } else if (!span_equal(keys[1], SPAN("request"))) {
        return;
    } else if (depth == 2) {
        if (span_equal(keys[2], SPAN("method")))
            members->method = value;
        else if (span_equal(keys[2], SPAN("host")))
            members->host = value;
        else if (span_equal(keys[2], SPAN("uri")))
            members->uri = value;
    } else if (span_equal(keys[2], SPAN("headers")) && recorded_is_plain_field(keys[3])) {
        recorded_add_field(&file->request.fields, keys[3],
                           recorded_json_text(&file->scratch, value));
    }
}

static bool find_members(RecordedFile *file, Span line, Members *members)
{
    JsonScanner *scanner = &file->scanner;
    *scanner = (JsonScanner){0};
    Span keys[HEADER_DEPTH + 1] = {{0}}; /* the latest at each depth, without quotes */
    for (;;) {
        JsonToken token = json_scan(scanner, &line);
        if (token.kind < TOKEN_CLOSE || token.is_partial)
            return json_scan_is_complete(scanner);
        if (token.kind == TOKEN_KEY && scanner->depth <= HEADER_DEPTH)
            keys[scanner->depth] = (Span){token.text.data + 1, token.text.length - 2};
        else if (token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER)
            note_value(file, keys, token.text, members);
    }
}

/*
 * Caddy's duration_format gives seconds with a fraction or an exponent, a string with its unit, or
 * a whole number. That may count milliseconds or nanoseconds, so it says nothing.
 */
static int64_t duration_ns(const char *text)
{
    if (!text[strspn(text, "0123456789")])
        return 0;
    char *end;
    double time_ns = strtod(text, &end) * NS_PER_S;
    int64_t typed_ns = 0;
    if (*end)
        time_ns = units_parse_time(text, &typed_ns) ? (double)typed_ns : 0;
    return time_ns > 0 && time_ns < (double)LONGEST_REQUEST_NS ? (int64_t)time_ns : 0;
}

/* The lines of the error log and of a proxy's debugging repeat a request that has its own line. */
static bool is_access_log(Span logger)
{
    return !logger.length || span_starts_with(logger, SPAN("\"http.log.access"));
}

SkipReason recorded_read_caddy_line(RecordedFile *file, Span line)
{
    Recorded *request = &file->request;
    Buffer *room = &file->scratch;
    Members members = {0};
    if (!find_members(file, line, &members) || !is_access_log(members.logger) ||
        !recorded_set_time(request, recorded_json_text(room, members.time).data) ||
        !recorded_set_method(request, recorded_json_text(room, members.method)) ||
        !recorded_set_target(request, recorded_json_text(room, members.uri)))
        return SKIP_UNREADABLE;
    uint64_t status = 0;
    span_to_u64(members.status, &status);
    request->status = (unsigned)status;
    recorded_json_text(&request->host, members.host);
    /* The line is written when the request ends. */
    if (!request->is_whole_second)
        request->unix_ns -= duration_ns(recorded_json_text(room, members.duration).data);
    return SKIP_NONE;
}
