/* A protocol's client with the test as its engine and its server, in a time that the test sets. */
#pragma once

#include "link_rig.h"
#include "proto/client.h"

enum { CLIENT_RIG_EXCHANGES = 64 };

typedef struct {
    ClientContext context;
    const Protocol *protocol;
    Client client;
    int server_fd;
    Exchange exchanges[CLIENT_RIG_EXCHANGES];
    size_t sent_count;
    Buffer events; /* as text */
} ClientRig;

static inline Buffer *events_of(ClientContext *context)
{
    return &CONTAINER_OF(context, ClientRig, context)->events;
}

static inline void note_field(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    assert_int_not_equal(exchange->status, 0);
    buffer_printf(events_of(context), "<%.*s: %.*s>", SPAN_ARGS(name), SPAN_ARGS(value));
}

static inline void note_trailer(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    buffer_printf(events_of(context), "trailer");
    note_field(context, exchange, name, value);
}

static inline void note_done(ClientContext *context, Client *client, Exchange *exchange)
{
    (void)client;
    list_remove(&exchange->node);
    buffer_printf(events_of(context), "[%u]", exchange->status);
}

static inline void note_failed(ClientContext *context, Client *client, Exchange *exchange,
                               Cause cause)
{
    (void)client;
    list_remove(&exchange->node);
    buffer_printf(events_of(context), "[%s]", cause_key(cause));
}

static inline void note_refused(ClientContext *context, Client *client, Exchange *exchange)
{
    (void)client;
    list_remove(&exchange->node);
    buffer_printf(events_of(context), "[not processed]");
}

static inline void client_rig_flush(ClientRig *rig)
{
    if (rig->protocol->produce)
        assert_int_equal(rig->protocol->produce(&rig->context, &rig->client), CAUSE_NONE);
    assert_int_equal(link_flush(&rig->client.link, rig->context.io), CAUSE_NONE);
}

static inline void client_rig_open(ClientRig *rig, const Protocol *protocol, bool want_fields)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    *rig = (ClientRig){.protocol = protocol, .server_fd = fds[1]};
    rig->context = (ClientContext){.io = link_io_new(),
                                   .events = {.field = note_field,
                                              .trailer = note_trailer,
                                              .done = note_done,
                                              .failed = note_failed,
                                              .refused = note_refused},
                                   .depth = CLIENT_RIG_EXCHANGES,
                                   .want_fields = want_fields};
    list_init(&rig->client.exchanges);
    assert_int_equal(link_open(&rig->client.link, rig->context.io, fds[0], NULL), CAUSE_NONE);
    protocol->thread_start(&rig->context);
    assert_int_equal(protocol->open(&rig->context, &rig->client), CAUSE_NONE);
    client_rig_flush(rig);
}

static inline void client_rig_close(ClientRig *rig)
{
    rig->protocol->close(&rig->context, &rig->client);
    link_close(&rig->client.link, rig->context.io);
    rig->protocol->thread_stop(&rig->context);
    link_io_free(rig->context.io);
    close(rig->server_fd);
    buffer_free(&rig->events);
}

static inline Exchange *client_rig_send(ClientRig *rig, Request request)
{
    assert_true(rig->sent_count < CLIENT_RIG_EXCHANGES);
    Exchange *exchange = &rig->exchanges[rig->sent_count++];
    exchange->request = request;
    list_append(&rig->client.exchanges, &exchange->node);
    rig->protocol->send(&rig->context, &rig->client, exchange);
    client_rig_flush(rig);
    return exchange;
}

static inline Exchange *client_rig_get(ClientRig *rig)
{
    return client_rig_send(rig, (Request){.head = SPAN("GET / HTTP/1.1\r\nHost: a\r\n\r\n")});
}

/* The bytes come from memory that is then freed, so that the sanitizer sees any later use. */
static inline Cause client_rig_receive(ClientRig *rig, Span bytes)
{
    char *copy = span_copy(bytes);
    Cause cause = rig->protocol->receive(&rig->context, &rig->client, (Span){copy, bytes.length});
    free(copy);
    if (!cause)
        client_rig_flush(rig);
    return cause;
}

/* Checks the events since the last check. */
#define assert_events(rig, expected)                                                               \
    do {                                                                                           \
        assert_string_equal(buffer_text(&(rig)->events), expected);                                \
        buffer_free(&(rig)->events);                                                               \
    } while (0)
