#include "run/reflector.h"

#include "bench/validation/probe.h"
#include "proto/proxy.h"
#include "protobuf/schema.h"
#include "request/fields.h"

/* One request, driven through the engine's own HTTP/2 client. */
typedef struct {
    ClientContext context;
    Client client;
    Exchange exchange;
    ReflectionAnswer *answer;
    bool is_sent, has_ended;
    Cause cause;
} Question;

static Question *question_of(ClientContext *context)
{
    return CONTAINER_OF(context, Question, context);
}

static void on_field(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    (void)exchange;
    fields_add(&question_of(context)->answer->fields, name, value);
}

static void on_body(ClientContext *context, Exchange *exchange, Span bytes)
{
    (void)exchange;
    buffer_append(&question_of(context)->answer->body, bytes);
}

static void on_failed(ClientContext *context, Client *client, Exchange *exchange, Cause cause)
{
    (void)client;
    list_remove(&exchange->node);
    question_of(context)->has_ended = true;
    question_of(context)->cause = cause;
}

static void on_done(ClientContext *context, Client *client, Exchange *exchange)
{
    on_failed(context, client, exchange, CAUSE_NONE);
}

static void on_refused(ClientContext *context, Client *client, Exchange *exchange)
{
    on_failed(context, client, exchange, CAUSE_STREAM_RESET);
}

static bool fail_with(const ClientContext *context, Cause cause, Error *error)
{
    const char *detail = context->detail.text;
    return error_set(error, "%s%s%s", cause_words(cause), *detail ? ": " : "", detail);
}

static void send_what_waits(Question *question)
{
    Client *client = &question->client;
    if (client->capacity && !question->is_sent) {
        question->is_sent = true;
        list_append(&client->exchanges, &question->exchange.node);
        HTTP2_CLIENT.send(&question->context, client, &question->exchange);
    }
    HTTP2_CLIENT.produce(&question->context, client);
    link_flush(&client->link, question->context.io); /* the next read tells of a failure */
}

static bool receive(Question *question, const Probe *probe, Error *error)
{
    ClientContext *context = &question->context;
    Client *client = &question->client;
    LinkRead read = link_read(&client->link, context->io);
    Cause cause = CAUSE_NONE;
    for (Span plain; !cause && link_next(&client->link, context->io, &read, &plain);)
        cause = HTTP2_CLIENT.receive(context, client, plain);
    if (question->has_ended)
        return !question->cause || fail_with(context, question->cause, error);
    if (!cause && (read.ended || read.cause) && !client->capacity)
        cause = HTTP2_CLIENT.unanswered_greeting;
    if (cause)
        return fail_with(context, cause, error);
    if (read.cause)
        return probe_fail_with(probe, read.cause, error);
    if (question->answer->body.length > SCHEMA_MAX_BYTES)
        return error_set(error, "an answer is larger than the limit of 64 MiB");
    return !read.ended || error_set(error, "the server closed the connection");
}

static bool exchange(Probe *probe, Span early, const Request *request, ReflectionAnswer *answer,
                     Error *error)
{
    Question question = {.context = {.io = probe->io,
                                     .events = {.field = on_field,
                                                .trailer = on_field,
                                                .body = on_body,
                                                .done = on_done,
                                                .failed = on_failed,
                                                .refused = on_refused},
                                     .depth = 1,
                                     .want_fields = true,
                                     .want_body = true},
                         .client.link = probe->link,
                         .exchange.request = *request,
                         .answer = answer};
    list_init(&question.client.exchanges);
    HTTP2_CLIENT.thread_start(&question.context);
    Cause cause = HTTP2_CLIENT.open(&question.context, &question.client);
    if (!cause && early.length)
        cause = HTTP2_CLIENT.receive(&question.context, &question.client, early);
    bool ok = !cause || fail_with(&question.context, cause, error);
    while (ok && !question.has_ended) {
        send_what_waits(&question);
        probe->link = question.client.link; /* the probe waits on it, and closes it */
        ok = probe_wait(probe, "answer", error) && receive(&question, probe, error);
    }
    answer->status = question.exchange.status;
    HTTP2_CLIENT.close(&question.context, &question.client);
    link_flush(&question.client.link, probe->io);
    probe->link = question.client.link;
    HTTP2_CLIENT.thread_stop(&question.context);
    return ok;
}

/* Bytes that follow the proxy's answer are the server's first, and go to `early`. */
static bool open_tunnel(Probe *probe, const Proxy *proxy, Buffer *early, Error *error)
{
    ClientContext context = {.io = probe->io, .proxy = proxy};
    Client client = {.link = probe->link};
    proxy_ask(&context, &client);
    probe->link = client.link;
    bool ok = true, is_open = false;
    while (ok && !is_open) {
        link_flush(&probe->link, probe->io);
        ok = probe_wait(probe, "answer from the proxy", error);
        LinkRead read = link_read(&probe->link, probe->io);
        Span bytes = {0};
        if (ok && link_next(&probe->link, probe->io, &read, &bytes)) {
            Cause cause = proxy_receive(&context, &client, &bytes, &is_open);
            ok = !cause || fail_with(&context, cause, error);
            buffer_append(early, bytes);
        } else if (ok && (read.ended || read.cause)) {
            ok = error_set(error, "the proxy closed the connection");
        }
    }
    proxy_cancel(&client);
    return ok;
}

bool reflector_send(void *reflector, const Request *request, ReflectionAnswer *answer, Error *error)
{
    const Reflector *self = reflector;
    const Destination *destination = &self->origins[request->origin].destination;
    Destination first_hop = *destination;
    first_hop.tls = destination->proxy ? NULL : destination->tls;
    ValidationSpec spec = {.destination = &first_hop,
                           .timeout_ns = self->timeout_ns,
                           .interrupted = self->interrupted};
    Probe probe;
    Buffer early = {0};
    bool ok = probe_open(&probe, &spec, error) && probe_connect(&probe, error);
    spec.destination = destination;
    if (ok && destination->proxy)
        ok = open_tunnel(&probe, destination->proxy, &early, error) &&
             probe_shake_hands(&probe, probe.link.fd, error);
    ok = ok && exchange(&probe, buffer_span(&early), request, answer, error);
    probe_close(&probe);
    buffer_free(&early);
    return ok;
}
