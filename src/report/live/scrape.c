#include "report/live/scrape.h"

static void route(Scrape *scrape, Span method, Span target)
{
    scrape->is_head = span_equal(method, SPAN("HEAD"));
    scrape->status = !span_equal(span_cut(&target, '?'), SPAN("/metrics")) ? 404
                     : scrape->is_head || span_equal(method, SPAN("GET"))  ? 200
                                                                           : 405;
}

bool scrape_take(Scrape *scrape, Span bytes)
{
    scrape->scanner.scans_requests = scrape->scanner.want_short_fields = true;
    for (;;) {
        Http1Event event;
        Http1Kind kind = http1_scan(&scrape->scanner, &bytes, &event);
        if (kind == HTTP1_START)
            route(scrape, event.name, event.value);
        else if (kind == HTTP1_MALFORMED || kind == HTTP1_TOO_LARGE)
            scrape->status = 400;
        if (kind != HTTP1_START && kind != HTTP1_FIELD)
            return kind != HTTP1_NEED_MORE;
    }
}

void scrape_answer(const Scrape *scrape, Span metrics, Buffer *out)
{
    const char *words = scrape->status == 200   ? "OK"
                        : scrape->status == 404 ? "Not Found"
                        : scrape->status == 405 ? "Method Not Allowed"
                                                : "Bad Request";
    Span body = scrape->status == 200 ? metrics : SPAN("tactus answers GET /metrics\n");
    buffer_printf(out,
                  "HTTP/1.1 %u %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "X-Content-Type-Options: nosniff\r\nAllow: GET, HEAD\r\nConnection: close\r\n"
                  "Content-Length: %zu\r\n\r\n",
                  scrape->status, words, body.length);
    if (!scrape->is_head)
        buffer_append(out, body);
}

void scrape_free(Scrape *scrape)
{
    http1_reset(&scrape->scanner);
}
