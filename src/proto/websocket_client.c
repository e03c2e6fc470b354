/* WebSocket behind the engine's seam: a message and the next one from the server are a request. */
#include <openssl/rand.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proto/client.h"
#include "proto/websocket_upgrade.h"

enum { RANDOM_BATCH_BYTES = 8192 };

/* One thread's. */
typedef struct {
    WebsocketOpening opening;
    size_t random_left_bytes;
    uint8_t random[RANDOM_BATCH_BYTES];
} Shared;

typedef struct {
    WebsocketUpgrade *upgrade; /* until it is done */

    Exchange *putting;    /* the oldest that is not wholly put, or NULL */
    WebsocketFrame frame; /* the latest that was begun */
    bool in_frame;        /* part of that frame is still to be put, so a control frame must wait */
    Buffer pong;          /* the payload of the latest ping, while `owes_pong` */
    bool owes_pong;
    uint16_t close_code;

    bool has_sent; /* a message; before that, one from the server is a greeting */
    bool is_reply; /* the message that is coming in answers the oldest exchange */
    WebsocketScanner scanner;
} State;

static void thread_start(ClientContext *context)
{
    Shared *shared = context->shared = memory_new(1, sizeof(Shared));
    websocket_opening_init(&shared->opening, context->upgrade_head);
}

static void thread_stop(ClientContext *context)
{
    Shared *shared = context->shared;
    websocket_opening_free(&shared->opening);
    free(shared);
}

/* Masks must be unpredictable (RFC 6455, 10.3); a batch makes each cost next to nothing. */
static const uint8_t *take_random(Shared *shared, size_t length)
{
    if (shared->random_left_bytes < length) {
        if (RAND_bytes(shared->random, sizeof shared->random) != 1) {
            text_complain("OpenSSL cannot make random numbers");
            exit(1);
        }
        shared->random_left_bytes = sizeof shared->random;
    }
    shared->random_left_bytes -= length;
    return shared->random + shared->random_left_bytes;
}

/* Sending */

/* Puts a header and as much of the payload as fits beside it, and returns how much that was. */
static size_t begin_frame(ClientContext *context, Client *client, WebsocketOpcode opcode,
                          Span payload)
{
    WebsocketFrame *frame = &((State *)client->state)->frame;
    *frame = (WebsocketFrame){payload.length, opcode, .final = true, .masked = true};
    memcpy(frame->mask, take_random(context->shared, sizeof frame->mask), sizeof frame->mask);
    size_t header_length = websocket_header_length(frame);
    Span piece = span_take(&payload, LINK_ROOM_BYTES - header_length);
    char *room = link_put_room(&client->link, context->io, header_length + piece.length);
    websocket_mask(websocket_write_header(room, frame), piece, frame, 0);
    return piece.length;
}

static void put_piece(ClientContext *context, Client *client)
{
    State *state = client->state;
    Exchange *exchange = state->putting;
    Span rest = exchange->request.body;
    size_t *put_bytes = &exchange->body_put_bytes;
    if (!state->in_frame) {
        WebsocketOpcode opcode = context->binary ? WEBSOCKET_OP_BINARY : WEBSOCKET_OP_TEXT;
        *put_bytes = begin_frame(context, client, opcode, rest);
    } else {
        span_take(&rest, *put_bytes);
        Span piece = span_take(&rest, LINK_ROOM_BYTES);
        websocket_mask(link_put_room(&client->link, context->io, piece.length), piece,
                       &state->frame, *put_bytes);
        *put_bytes += piece.length;
    }
    state->in_frame = *put_bytes < exchange->request.body.length;
    if (!state->in_frame) {
        ListNode *next = exchange->node.next;
        state->putting = next == &client->exchanges ? NULL : CONTAINER_OF(next, Exchange, node);
    }
}

static Cause produce(ClientContext *context, Client *client)
{
    State *state = client->state;
    while (!link_is_blocked(&client->link)) {
        if (state->owes_pong && !state->in_frame) {
            begin_frame(context, client, WEBSOCKET_OP_PONG, buffer_span(&state->pong));
            buffer_free(&state->pong);
            state->owes_pong = false;
        } else if (state->putting) {
            put_piece(context, client);
        } else {
            break;
        }
    }
    return CAUSE_NONE;
}

static void send_message(__attribute__((unused)) ClientContext *context, Client *client,
                         Exchange *exchange)
{
    State *state = client->state;
    state->has_sent = true;
    if (!state->putting)
        state->putting = exchange;
}

/* Only the latest ping needs an answer (RFC 6455, 5.5.3), so a flood of them costs no memory. */
static void answer_ping(ClientContext *context, Client *client, Span payload)
{
    State *state = client->state;
    state->owes_pong = link_is_blocked(&client->link) || state->in_frame;
    state->pong.length = 0;
    if (state->owes_pong)
        buffer_append(&state->pong, payload);
    else
        begin_frame(context, client, WEBSOCKET_OP_PONG, payload);
}

/* Receiving */

static Cause take_data(ClientContext *context, Client *client, const WebsocketEvent *event)
{
    State *state = client->state;
    Exchange *oldest = client_oldest(client);
    if (event->begins_message) {
        state->is_reply = oldest && (oldest != state->putting || state->in_frame);
        context->stray_messages += !state->is_reply && state->has_sent;
    }
    if (!state->is_reply)
        return CAUSE_NONE;
    exchange_count_received(context, oldest, event->bytes.length);
    if (event->begins_frame)
        exchange_count_received(context, oldest, websocket_header_length(&state->scanner.frame));
    if (context->want_body && event->bytes.length)
        context->events.body(context, oldest, event->bytes);
    if (!event->ends_message)
        return CAUSE_NONE;
    if (oldest == state->putting) {
        error_format(&context->detail, "a whole reply came before the message was sent");
        return CAUSE_MALFORMED;
    }
    context->events.done(context, client, oldest);
    return CAUSE_NONE;
}

static Cause take_close(ClientContext *context, State *state, const WebsocketEvent *event)
{
    state->close_code = event->code;
    error_format(&context->detail, "the server closed the WebSocket with code %u%s%.*s",
                 event->code, event->bytes.length ? ": " : "", SPAN_ARGS(event->bytes));
    return state->scanner.in_message && state->is_reply ? CAUSE_TRUNCATED : CAUSE_CLOSED;
}

static Cause take_frames(ClientContext *context, Client *client, Span input)
{
    State *state = client->state;
    Cause cause = CAUSE_NONE;
    for (WebsocketEvent event; input.length && cause == CAUSE_NONE;) {
        switch (websocket_scan(&state->scanner, &input, &event)) {
        case WEBSOCKET_NEED_MORE:
            break;
        case WEBSOCKET_DATA:
            cause = take_data(context, client, &event);
            break;
        case WEBSOCKET_PING:
            answer_ping(context, client, event.bytes);
            break;
        case WEBSOCKET_CLOSE:
            return take_close(context, state, &event);
        case WEBSOCKET_MALFORMED:
            state->close_code = event.code;
            error_format(&context->detail, "%.*s", SPAN_ARGS(event.bytes));
            return CAUSE_MALFORMED;
        }
    }
    return cause;
}

static void drop_upgrade(State *state)
{
    websocket_upgrade_free(state->upgrade);
    free(state->upgrade);
    state->upgrade = NULL;
}

static Cause receive(ClientContext *context, Client *client, Span bytes)
{
    State *state = client->state;
    if (state->upgrade) {
        Shared *shared = context->shared;
        Cause cause =
            websocket_upgrade_take(state->upgrade, &shared->opening, &bytes, &context->detail);
        if (!state->upgrade->done)
            return cause;
        drop_upgrade(state);
        client->capacity = context->depth;
    }
    return take_frames(context, client, bytes);
}

/* Opening and closing */

static Cause open_client(ClientContext *context, Client *client)
{
    Shared *shared = context->shared;
    State *state = client->state = memory_new(1, sizeof(State));
    state->close_code = WEBSOCKET_CODE_NORMAL;
    state->upgrade = memory_new(1, sizeof *state->upgrade);
    websocket_upgrade_init(state->upgrade, take_random(shared, WEBSOCKET_NONCE_BYTES));
    link_put(&client->link, context->io, buffer_span(&shared->opening.head), LINK_UNTIL_SENT);
    link_put(&client->link, context->io, span_of(state->upgrade->request_end), LINK_COPY);
    return CAUSE_NONE;
}

static void close_client(ClientContext *context, Client *client)
{
    State *state = client->state;
    char room[2];
    if (state->upgrade)
        drop_upgrade(state);
    else if (!state->in_frame && !link_is_blocked(&client->link))
        begin_frame(context, client, WEBSOCKET_OP_CLOSE,
                    websocket_close_payload(room, state->close_code));
    buffer_free(&state->pong);
    free(state);
}

const Protocol WEBSOCKET_CLIENT = {
    .name = "WebSocket",
    .alpn = "http/1.1",
    .unanswered_greeting = CAUSE_UPGRADE,
    .thread_start = thread_start,
    .thread_stop = thread_stop,
    .open = open_client,
    .send = send_message,
    .receive = receive,
    .produce = produce,
    .close = close_client,
};
