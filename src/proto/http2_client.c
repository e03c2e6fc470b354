/* HTTP/2 behind the client seam, on nghttp2: a request is a stream. http2_events.c hears answers.
 */
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "proto/http2_fields.h"
#include "proto/http2_memory.h"
#include "proto/http2_session.h"

enum {
    /* Responses are taken as they come, so a window protects nothing and could only slow them. */
    WINDOW_BYTES = 1 << 30,
    FRAME_MAX_BYTES = 1024 * 1024,
    CONTINUATIONS_MAX = 128,
    REQUEST_BLOCK_MAX_BYTES = 1 << 30,
    BLOCKED_ANSWERS_MAX = 10000, /* frames, to a server that sends and does not read */
};

typedef struct {
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    Http2FieldCache *fields;
    Http2Memory memory;
    bool holds_data; /* set during put_all_but_data */
} Shared;

/* NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters */
static ssize_t measure_data(nghttp2_session *library, int32_t stream_id, uint8_t *unused,
                            size_t room, uint32_t *flags, nghttp2_data_source *source, void *owner)
{
    (void)library, (void)unused, (void)source;
    Http2Session *session = owner;
    const Shared *shared = session->context->shared;
    if (shared->holds_data || link_is_blocked(&session->client->link))
        return NGHTTP2_ERR_PAUSE;
    const Exchange *exchange = http2_exchange_of(session, stream_id);
    if (!exchange)
        return NGHTTP2_ERR_DEFERRED; /* never resumed, since its stream is being reset */
    size_t left = exchange->request.body.length - exchange->body_put_bytes;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY | (left <= room ? NGHTTP2_DATA_FLAG_EOF : 0);
    return (ssize_t)min_u64(left, room);
}

/*
 * nghttp2 calls this right after measure_data. The body is lent only until the flush: if the link
 * blocks, it keeps a copy, since the exchange may end and free its body before the link drains.
 */
static int put_data(nghttp2_session *library, nghttp2_frame *frame, const uint8_t *header,
                    size_t length, nghttp2_data_source *source, void *owner)
{
    (void)library, (void)source;
    Http2Session *session = owner;
    Link *link = &session->client->link;
    LinkIo *io = session->context->io;
    Exchange *exchange = http2_exchange_of(session, frame->hd.stream_id);
    link_put(link, io, (Span){(const char *)header, HTTP2_FRAME_HEADER_BYTES}, LINK_COPY);
    link_put(link, io, (Span){exchange->request.body.data + exchange->body_put_bytes, length},
             LINK_UNTIL_FLUSH);
    exchange->body_put_bytes += length;
    return 0;
}

static void thread_start(ClientContext *context)
{
    Shared *shared = context->shared = memory_new(1, sizeof *shared);
    shared->fields = http2_field_cache_new();
    nghttp2_session_callbacks_new(&shared->callbacks);
    http2_events_attach(memory_checked(shared->callbacks));
    nghttp2_session_callbacks_set_send_data_callback(shared->callbacks, put_data);
    nghttp2_option_new(&shared->options);
    nghttp2_option_set_no_closed_streams(memory_checked(shared->options), 1);
#ifdef TACTUS_HAVE_CONTINUATION_LIMIT /* its default, 8, would turn away large heads */
    nghttp2_option_set_max_continuations(shared->options, CONTINUATIONS_MAX);
#endif
    nghttp2_option_set_max_send_header_block_length(shared->options, REQUEST_BLOCK_MAX_BYTES);
}

static void thread_stop(ClientContext *context)
{
    Shared *shared = context->shared;
    nghttp2_session_callbacks_del(shared->callbacks);
    nghttp2_option_del(shared->options);
    http2_field_cache_free(shared->fields);
    http2_memory_free(&shared->memory);
    free(shared);
}

static Cause open_client(ClientContext *context, Client *client)
{
    static const nghttp2_settings_entry SETTINGS[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, FRAME_MAX_BYTES},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP1_RESPONSE_HEAD_MAX_BYTES}};
    client->state = NULL;
    if (client->link.tls && !link_alpn_agreed(&client->link)) {
        error_format(&context->detail, "the TLS handshake did not choose h2");
        return CAUSE_NOT_HTTP2;
    }
    Shared *shared = context->shared;
    Http2Session *session = client->state = memory_new(1, sizeof *session);
    *session = (Http2Session){
        .context = context, .client = client, .silent_since_ns = INT64_MAX, .wake_ns = INT64_MAX};
    nghttp2_mem allocator = http2_memory_allocator(&shared->memory);
    nghttp2_session_client_new3(&session->library, shared->callbacks, session, shared->options,
                                &allocator);
    nghttp2_submit_settings(memory_checked(session->library), 0, SETTINGS, COUNT_OF(SETTINGS));
    nghttp2_session_set_local_window_size(session->library, 0, 0, WINDOW_BYTES);
    return CAUSE_NONE;
}

/* Puts the frames that nghttp2 has ready. DATA waits while the link is blocked. */
static void put_frames(Http2Session *session)
{
    Link *link = &session->client->link;
    const uint8_t *bytes;
    ssize_t length;
    while ((length = nghttp2_session_mem_send(session->library, &bytes)) > 0)
        link_put(link, session->context->io, (Span){(const char *)bytes, (size_t)length},
                 LINK_COPY);
    if (length < 0)
        http2_fail(session, CAUSE_MALFORMED, span_of(nghttp2_strerror((int)length)));
}

/*
 * A DATA frame points into its request's body until the next flush. Use this where a request could
 * end, and its body be freed, before that flush.
 */
static void put_all_but_data(Http2Session *session)
{
    Shared *shared = session->context->shared;
    shared->holds_data = true;
    put_frames(session);
    shared->holds_data = false;
}

static void close_client(ClientContext *context, Client *client)
{
    Http2Session *session = client->state;
    if (!session)
        return;
    if (session->greeted && !session->failure) {
        /* Written by hand, since nghttp2 could raise events. Its last stream and code are 0. */
        static const char GOAWAY[HTTP2_FRAME_HEADER_BYTES + 8] = {0, 0, 8, NGHTTP2_GOAWAY};
        link_put(&client->link, context->io, (Span){GOAWAY, sizeof GOAWAY}, LINK_COPY);
    }
    nghttp2_session_del(session->library);
    free(session);
    client->state = NULL;
}

/* When the present silence calls for a PING. That leaves half of the timeout for its answer. */
static int64_t ping_due_ns(const Http2Session *session)
{
    return session->silent_since_ns == INT64_MAX
               ? INT64_MAX
               : session->silent_since_ns + session->context->timeout_ns / 2;
}

static int64_t wake_ns(const Client *client)
{
    const Http2Session *session = client->state;
    return session->wake_ns;
}

/*
 * The engine replaces a connection if nothing at all arrives on it between a request's send and its
 * timeout. A live server with one slow stream would look like that, so we give it a PING to answer.
 *
 * Only a later send can lead to another PING, so they are at least half a timeout apart. The timer
 * is not moved when bytes arrive: a busy connection just wakes now and then, to find nothing to do.
 */
static Cause wake(ClientContext *context, Client *client)
{
    Http2Session *session = client->state;
    if (ping_due_ns(session) <= context->now_ns) {
        session->silent_since_ns = INT64_MAX;
        if (client_oldest(client))
            nghttp2_submit_ping(session->library, 0, NULL);
    }
    session->wake_ns = ping_due_ns(session);
    return CAUSE_NONE;
}

static void send_request(ClientContext *context, Client *client, Exchange *exchange)
{
    (void)exchange;
    Http2Session *session = client->state;
    session->last_send_ns = context->now_ns;
    session->silent_since_ns = min_ns(session->silent_since_ns, context->now_ns);
    session->wake_ns = min_ns(session->wake_ns, ping_due_ns(session));
    session->waiting_count++;
    if (session->going_away)
        http2_go_away(session);
}

static void start_stream(Http2Session *session, Exchange *exchange)
{
    ClientContext *context = session->context;
    Shared *shared = context->shared;
    Http2Fields fields = http2_fields_of(shared->fields, &exchange->request,
                                         session->client->link.tls ? SPAN("https") : SPAN("http"));
    if (!fields.count) {
        session->waiting_count--;
        error_format(&context->detail, "the request's own head cannot be written in HTTP/2");
        context->events.failed(context, session->client, exchange, CAUSE_MALFORMED);
        return;
    }
    nghttp2_data_provider body = {.read_callback = measure_data};
    int32_t id = nghttp2_submit_request(session->library, NULL, fields.items, fields.count,
                                        exchange->request.body.length ? &body : NULL, exchange);
    if (id < 0) { /* the connection has used up its stream numbers */
        http2_go_away(session);
        return;
    }
    exchange->stream_id = id;
    session->latest_id = 0; /* a stray frame may have asked for this stream before it began */
    session->waiting_count--;
    session->stream_count++;
}

static Cause produce(ClientContext *context, Client *client)
{
    (void)context;
    Http2Session *session = client->state;
    if (link_is_blocked(&client->link)) {
        /*
         * The engine gives a blocked connection no new request. With none in flight either, no
         * timeout would ever replace it, so we ask for it to be closed.
         */
        client->draining |= !client_oldest(client);
        return session->failure;
    }
    session->blocked_answers = 0;
    /* Resets go first, since each makes room for another stream. */
    if (nghttp2_session_get_outbound_queue_size(session->library))
        put_all_but_data(session);
    ListNode *node = session->waiting_count ? &http2_first_waiting(session)->node : NULL;
    while (session->waiting_count && session->stream_count < session->stream_limit) {
        Exchange *exchange = CONTAINER_OF(node, Exchange, node);
        node = node->next;
        start_stream(session, exchange);
    }
    put_frames(session);
    return session->failure;
}

static Cause receive(ClientContext *context, Client *client, Span bytes)
{
    Http2Session *session = client->state;
    if (context->now_ns >= session->last_send_ns) /* bytes may be read long after they arrived */
        session->silent_since_ns = INT64_MAX;
    ssize_t result =
        nghttp2_session_mem_recv(session->library, (const uint8_t *)bytes.data, bytes.length);
    if (result < 0) {
        Cause cause = CAUSE_MALFORMED;
#ifdef TACTUS_HAVE_CONTINUATION_LIMIT
        if (result == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS)
            cause = CAUSE_HEADERS_TOO_LARGE;
#endif
        http2_fail(session, cause, span_of(nghttp2_strerror((int)result)));
        return session->failure;
    }
    /*
     * nghttp2 reports a bad frame only as it writes the RST_STREAM or GOAWAY that answers it. Have
     * it do so now, or a close that follows in the same read would be taken for the cause.
     */
    size_t answers = nghttp2_session_get_outbound_queue_size(session->library);
    if (answers)
        put_all_but_data(session);
    if (link_is_blocked(&client->link))
        session->blocked_answers += answers;
    if (session->blocked_answers > BLOCKED_ANSWERS_MAX)
        http2_fail(session, CAUSE_MALFORMED,
                   SPAN("the server asks for answers that it does not read"));
    return session->failure;
}

static void end(ClientContext *context, Client *client)
{
    const Http2Session *session = client->state;
    if (!session->greeted)
        error_format(&context->detail, "%s",
                     client->link.tls ? "it chose h2 but then closed, as at a connection limit"
                                      : "it closed before its SETTINGS");
    else if (session->goaway_code != NGHTTP2_NO_ERROR)
        error_format(&context->detail, "after GOAWAY with %s",
                     nghttp2_http2_strerror(session->goaway_code));
}

static void cancel(ClientContext *context, Client *client, Exchange *exchange)
{
    (void)context;
    Http2Session *session = client->state;
    if (!exchange->stream_id) {
        session->waiting_count--;
        return;
    }
    http2_detach(session, exchange);
    nghttp2_submit_rst_stream(session->library, 0, exchange->stream_id, NGHTTP2_CANCEL);
}

const Protocol HTTP2_CLIENT = {
    .name = "HTTP/2",
    .alpn = "h2",
    .unanswered_greeting = CAUSE_NOT_HTTP2,
    .thread_start = thread_start,
    .thread_stop = thread_stop,
    .open = open_client,
    .send = send_request,
    .receive = receive,
    .produce = produce,
    .end = end,
    .cancel = cancel,
    .wake_ns = wake_ns,
    .wake = wake,
    .close = close_client,
};
