/*
 * An HTTP/2 server's bytes, against requests that come, end and are cancelled. The input is a
 * step size, a request head up to a NUL, and the server's side of the connection.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proto/client.h"

enum { DEPTH = 4, BODY_BYTES = 70000 /* more than the first window */ };

static size_t in_flight;

/* Frees it, so that the sanitizer sees any later use. */
static void release(ClientContext *context, Client *client, Exchange *exchange)
{
    (void)context, (void)client;
    list_remove(&exchange->node);
    free(exchange);
    in_flight--;
}

static void on_done(ClientContext *context, Client *client, Exchange *exchange)
{
    assert(exchange->status >= 200 && exchange->status <= 999 && exchange->received_bytes);
    release(context, client, exchange);
}

static void on_failed(ClientContext *context, Client *client, Exchange *exchange, Cause cause)
{
    assert(cause != CAUSE_NONE);
    release(context, client, exchange);
}

static void on_field(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    (void)context, (void)value;
    assert(exchange->status >= 200 && name.length && name.data[0] != ':');
}

static void on_body(ClientContext *context, Exchange *exchange, Span bytes)
{
    (void)context, (void)bytes;
    assert(exchange->status >= 200);
}

static void send_requests(ClientContext *context, Client *client, Span head, size_t round)
{
    static const char BODY[BODY_BYTES];
    while (in_flight < client->capacity && !client->draining) {
        Exchange *exchange = memory_new(1, sizeof *exchange);
        exchange->request = (Request){.head = head,
                                      .body = {BODY, in_flight == 2 ? sizeof BODY : 0},
                                      .head_is_constant = round % 2};
        list_append(&client->exchanges, &exchange->node);
        in_flight++;
        HTTP2_CLIENT.send(context, client, exchange);
    }
    Exchange *oldest = client_oldest(client);
    if (oldest && round % 8 == 7) {
        HTTP2_CLIENT.cancel(context, client, oldest);
        context->events.refused(context, client, oldest);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Span rest = {(const char *)data + 1, size - 1}, head = span_cut(&rest, '\0');
    ClientContext context = {.io = link_io_new(),
                             .events = {on_field, on_body, on_done, on_failed, release, on_field},
                             .depth = DEPTH,
                             .want_fields = true,
                             .want_body = true};
    Client client = {0};
    list_init(&client.exchanges);
    link_open(&client.link, context.io, open("/dev/null", O_WRONLY), NULL); /* writes are dropped */
    HTTP2_CLIENT.thread_start(&context);
    Cause cause = HTTP2_CLIENT.open(&context, &client);
    for (size_t round = 0; !cause && rest.length; round++) {
        send_requests(&context, &client, head, round);
        cause = HTTP2_CLIENT.produce(&context, &client);
        link_flush(&client.link, context.io);
        if (!cause)
            cause = HTTP2_CLIENT.receive(&context, &client, span_take(&rest, 1U + data[0]));
    }
    HTTP2_CLIENT.close(&context, &client);
    while (in_flight)
        context.events.refused(&context, &client, client_oldest(&client));
    HTTP2_CLIENT.thread_stop(&context);
    link_close(&client.link, context.io);
    link_io_free(context.io);
    return 0;
}
