/*
 * The common and combined log formats, of which only the middle matters:
 *
 *     ... [10/Oct/2000:13:55:36 -0700] "GET /a.gif HTTP/1.0" 200 ...
 */
#include <ctype.h>
#include <openssl/crypto.h>

#include "request/recorded/recorded.h"
#include "request/url.h"

/*
 * A user's name may hold brackets, but no bare quote. So the quote after the time is the anchor.
 */
static bool take_time(Span *line, Span *time)
{
    for (const char *start = line->data; line->length;) {
        Span before = span_cut(line, '"');
        if (before.length < 2 || memcmp(before.data + before.length - 2, "] ", 2) != 0)
            continue;
        const char *end = before.data + before.length - 2;
        const char *bracket = memrchr(start, '[', (size_t)(end - start));
        if (bracket)
            *time = (Span){bracket + 1, (size_t)(end - bracket - 1)};
        return bracket != NULL;
    }
    return false;
}

static bool read_time(RecordedFile *file, Span time)
{
    Recorded *request = &file->request;
    Buffer *text = &file->last_time;
    if (!span_equal(time, buffer_span(text))) {
        text->length = 0;
        buffer_append(text, time);
        file->has_read_last_time = recorded_set_time(request, buffer_text(text));
    }
    return file->has_read_last_time;
}

/* nginx writes \x22 for a quote, and Apache \" or \n. `rest` follows the backslash. */
static char take_escaped(Span *rest)
{
    char letter = *span_take(rest, 1).data;
    if (letter == 'x' && rest->length >= 2 && isxdigit((unsigned char)rest->data[0]) &&
        isxdigit((unsigned char)rest->data[1])) {
        const unsigned char *digits = (const unsigned char *)span_take(rest, 2).data;
        return (char)(OPENSSL_hexchar2int(digits[0]) << 4 | OPENSSL_hexchar2int(digits[1]));
    }
    static const char LETTERS[] = "bnrtv", MEANINGS[] = "\b\n\r\t\v";
    const char *known = letter ? strchr(LETTERS, letter) : NULL;
    return *(known ? &MEANINGS[known - LETTERS] : &letter);
}

/*
 * Takes the text up to the closing quote, without its escapes. Most have none, and are not copied.
 */
static Span take_quoted(Span *rest, Buffer *room)
{
    Span after = *rest, text = span_cut(&after, '"');
    if (!text.length || !memchr(text.data, '\\', text.length)) {
        *rest = after;
        return text;
    }
    room->length = 0;
    while (rest->length) {
        char byte = *span_take(rest, 1).data;
        if (byte == '"')
            break;
        if (byte == '\\' && rest->length)
            byte = take_escaped(rest);
        buffer_append(room, (Span){&byte, 1});
    }
    return buffer_span(room);
}

static bool read_status(Span rest, Recorded *request)
{
    rest = span_trim(rest);
    Span digits = span_cut(&rest, ' ');
    uint64_t status = 0;
    bool is_read =
        (digits.length == 3 && span_to_u64(digits, &status)) || span_equal(digits, SPAN("-"));
    request->status = (unsigned)status;
    return is_read;
}

static Span without_version(Span text)
{
    const char *space = text.length ? memrchr(text.data, ' ', text.length) : NULL;
    size_t length = space ? (size_t)(space - text.data) : 0;
    if (space && span_starts_with((Span){space, text.length - length}, SPAN(" HTTP/")))
        text.length = length;
    return span_trim(text);
}

SkipReason recorded_read_log_line(RecordedFile *file, Span line)
{
    Recorded *request = &file->request;
    Span time;
    if (!take_time(&line, &time) || !read_time(file, time))
        return SKIP_UNREADABLE;
    Span request_line = take_quoted(&line, &file->scratch);
    if (!read_status(line, request) || !recorded_set_method(request, span_cut(&request_line, ' ')))
        return SKIP_UNREADABLE;
    Span target = without_version(request_line);
    if (recorded_set_target(request, target))
        return SKIP_NONE;
    /* A whole URL here is someone's attempt to use the server as a proxy. */
    return url_is_absolute(target) ? SKIP_OTHER_HOST : SKIP_UNREADABLE;
}
