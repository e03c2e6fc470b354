#include "serve/outlet.h"

#include <stdlib.h>

#include "base/memory.h"

enum { HEAD_MAX_BYTES = 512 };

Outlet *outlet_new(Transport *transport)
{
    Outlet *outlet = memory_new(1, sizeof *outlet);
    outlet->io = link_io_over(transport);
    memset(outlet->filler, 'x', sizeof outlet->filler);
    outlet->date_unix_s = -1;
    outlet_set_date(outlet, 0);
    return outlet;
}

void outlet_free(Outlet *outlet)
{
    link_io_free(outlet->io);
    free(outlet);
}

void outlet_set_date(Outlet *outlet, time_t unix_s)
{
    struct tm parts;
    if (unix_s == outlet->date_unix_s || !gmtime_r(&unix_s, &parts))
        return;
    outlet->date_unix_s = unix_s;
    strftime(outlet->date_line, sizeof outlet->date_line, "Date: %a, %d %b %Y %T GMT\r\n", &parts);
}

/* Writes backwards from `end`, and returns where the digits begin. */
static char *digits_before(char *end, uint64_t number, unsigned base)
{
    do
        *--end = "0123456789abcdef"[number % base];
    while (number /= base);
    return end;
}

Span outlet_number(char room[static OUTLET_NUMBER_BYTES], int64_t number)
{
    char *end = room + OUTLET_NUMBER_BYTES;
    char *start = digits_before(end, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
    if (number < 0)
        *--start = '-';
    return (Span){start, (size_t)(end - start)};
}

static char *append(char *out, Span bytes)
{
    return bytes.length ? mempcpy(out, bytes.data, bytes.length) : out;
}

/* Of the statuses that the server gives by itself. The phrase is optional (RFC 9112, section 4). */
static Span reason_phrase(unsigned status)
{
    switch (status) {
    case 101:
        return SPAN("Switching Protocols");
    case 200:
        return SPAN("OK");
    case 400:
        return SPAN("Bad Request");
    case 404:
        return SPAN("Not Found");
    case 405:
        return SPAN("Method Not Allowed");
    case 413:
        return SPAN("Content Too Large");
    case 414:
        return SPAN("URI Too Long");
    case 417:
        return SPAN("Expectation Failed");
    case 426:
        return SPAN("Upgrade Required");
    default:
        return SPAN("");
    }
}

void outlet_put_head(Outlet *outlet, const OutletHead *head)
{
    char text[HEAD_MAX_BYTES], room[OUTLET_NUMBER_BYTES];
    char *end = append(text, SPAN("HTTP/1.1 000 "));
    digits_before(end - 1, head->status, 10);
    end = append(append(end, reason_phrase(head->status)), SPAN("\r\n"));
    end = append(end, (Span){outlet->date_line, sizeof outlet->date_line - 1});
    for (size_t i = 0; i < COUNT_OF(head->fields); i++)
        end = append(end, head->fields[i]);
    if (head->framing == FRAMING_LENGTH) {
        end = append(end, SPAN("Content-Length: "));
        end = append(append(end, outlet_number(room, (int64_t)head->length)), SPAN("\r\n"));
    } else if (head->framing == FRAMING_CHUNKS) {
        end = append(end, SPAN("Transfer-Encoding: chunked\r\n"));
    }
    end = append(end, SPAN("\r\n"));
    outlet_put(outlet, (Span){text, (size_t)(end - text)}, LINK_COPY);
}

void outlet_put_chunk(Outlet *outlet, Span bytes, LinkLifetime lifetime)
{
    char line[] = "ffffffffffffffff\r\n", *end = line + sizeof line - 1;
    char *start = digits_before(end - 2, bytes.length, 16);
    outlet_put(outlet, (Span){start, (size_t)(end - start)}, LINK_COPY);
    outlet_put(outlet, bytes, lifetime);
    outlet_put(outlet, SPAN("\r\n"), LINK_COPY);
}

uint64_t outlet_put_filler(Outlet *outlet, uint64_t length)
{
    uint64_t put = 0;
    while (put < length && !outlet_is_full(outlet)) {
        Span all = {outlet->filler, sizeof outlet->filler}, piece = span_take(&all, length - put);
        outlet_put(outlet, piece, LINK_UNTIL_SENT);
        outlet->turn_bytes += piece.length;
        put += piece.length;
    }
    return put;
}
