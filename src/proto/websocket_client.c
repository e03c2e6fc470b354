/*
 * WebSocket behind the engine's seam: a message and its reply are a request. The reply is the next
 * message from the server or, with --ws-match, the next that holds a certain text.
 */
#include <ctype.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proto/client.h"
#include "proto/websocket_talk.h"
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

    bool has_sent;         /* a message; before that, one from the server is a greeting */
    Exchange *answered;    /* by the message that is coming in, or NULL */
    struct Search *search; /* while it is not yet known which that is */
    Buffer last_match;     /* the latest answered request's own text, if such texts may repeat */
    WebsocketScanner scanner;
} State;

/* A message that came in pieces, held until there is enough of it to look for a text in. */
typedef struct Search {
    const ListNode *end; /* the last exchange that was sent before it began */
    int64_t began_ns;
    size_t wire_bytes;
    Buffer text;
} Search;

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

/* Puts more of the latest frame's payload, from this offset, and returns how much that was. */
static size_t continue_frame(ClientContext *context, Client *client, Span payload, size_t offset)
{
    span_take(&payload, offset);
    Span piece = span_take(&payload, LINK_ROOM_BYTES);
    websocket_mask(link_put_room(&client->link, context->io, piece.length), piece,
                   &((State *)client->state)->frame, offset);
    return piece.length;
}

static void put_init(ClientContext *context, Client *client)
{
    WebsocketTalk *talk = context->talk;
    Buffer init = {0};
    talk->make_init(talk, &init);
    WebsocketOpcode opcode = talk->is_init_binary ? WEBSOCKET_OP_BINARY : WEBSOCKET_OP_TEXT;
    for (size_t put = begin_frame(context, client, opcode, buffer_span(&init)); put < init.length;)
        put += continue_frame(context, client, buffer_span(&init), put);
    buffer_free(&init);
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
        *put_bytes += continue_frame(context, client, rest, *put_bytes);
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

/* The newest exchange whose message has begun to go out, or the list's head if there is none. */
static const ListNode *last_sent(const Client *client)
{
    const State *state = client->state;
    if (!state->putting)
        return client->exchanges.previous;
    return state->in_frame ? &state->putting->node : state->putting->node.previous;
}

static bool splits_number(Span text, const char *at)
{
    return at > text.data && at < text.data + text.length && isdigit((unsigned char)at[-1]) &&
           isdigit((unsigned char)*at);
}

/* A number counts only whole, or the reply to "id":12 would answer "id":1. */
static bool holds(Span text, Span part)
{
    for (Span rest = text; rest.length;) {
        const char *found = memmem(rest.data, rest.length, part.data, part.length);
        if (!found)
            break;
        if (!splits_number(text, found) && !splits_number(text, found + part.length))
            return true;
        span_take(&rest, (size_t)(found - rest.data) + 1);
    }
    return false;
}

/* The oldest exchange, up to `end`, whose text the message holds; or NULL. */
static Exchange *find_answered(ClientContext *context, Client *client, const ListNode *end,
                               Span message)
{
    State *state = client->state;
    Span common = context->talk->match;
    message = span_take(&message, WEBSOCKET_SEARCH_BYTES);
    if (common.length) {
        if (!holds(message, common))
            return NULL;
        /* A reply too many shows that the text does not tell replies from other messages. */
        context->stray_messages += end == &client->exchanges && state->has_sent;
        return end == &client->exchanges ? NULL : client_oldest(client);
    }
    for (ListNode *node = &client->exchanges; node != end;) {
        node = node->next;
        Exchange *exchange = CONTAINER_OF(node, Exchange, node);
        const Request *request = &exchange->request;
        Span own = span_of(request->body.data + request->body.length);
        if (holds(message, own)) {
            state->last_match.length = 0;
            buffer_append(&state->last_match, context->talk->may_repeat ? own : (Span){0});
            return exchange;
        }
    }
    /* This may be the true reply, after another connection's broadcast was taken for it. */
    context->stray_messages +=
        state->last_match.length && holds(message, buffer_span(&state->last_match));
    return NULL;
}

static void drop_search(State *state)
{
    if (state->search)
        buffer_free(&state->search->text);
    free(state->search);
    state->search = NULL;
}

static void begin_message(ClientContext *context, Client *client, const WebsocketEvent *event)
{
    State *state = client->state;
    const ListNode *end = last_sent(client);
    state->answered = NULL;
    if (!context->talk || !context->talk->matches) {
        state->answered = end == &client->exchanges ? NULL : client_oldest(client);
        context->stray_messages += !state->answered && state->has_sent;
    } else if (event->ends_message) {
        state->answered = find_answered(context, client, end, event->bytes);
    } else {
        state->search = memory_new(1, sizeof(Search));
        *state->search = (Search){.end = end, .began_ns = context->now_ns};
    }
}

static void take_reply_bytes(ClientContext *context, Exchange *answered, Span bytes,
                             size_t wire_bytes)
{
    exchange_count_received(context, answered, wire_bytes);
    if (context->want_body && bytes.length)
        context->events.body(context, answered, bytes);
}

static void continue_search(ClientContext *context, Client *client, const WebsocketEvent *event,
                            size_t wire_bytes)
{
    State *state = client->state;
    Search *search = state->search;
    buffer_append(&search->text, event->bytes);
    search->wire_bytes += wire_bytes;
    if (!event->ends_message && search->text.length < WEBSOCKET_SEARCH_BYTES)
        return;
    state->answered = find_answered(context, client, search->end, buffer_span(&search->text));
    if (state->answered) {
        take_reply_bytes(context, state->answered, buffer_span(&search->text), search->wire_bytes);
        state->answered->first_byte_ns = search->began_ns;
    }
    drop_search(state);
}

static Cause take_data(ClientContext *context, Client *client, const WebsocketEvent *event)
{
    State *state = client->state;
    size_t wire_bytes = event->bytes.length +
                        (event->begins_frame ? websocket_header_length(&state->scanner.frame) : 0);
    if (event->begins_message)
        begin_message(context, client, event);
    if (state->search)
        continue_search(context, client, event, wire_bytes);
    else if (state->answered)
        take_reply_bytes(context, state->answered, event->bytes, wire_bytes);
    if (!state->answered || !event->ends_message)
        return CAUSE_NONE;
    if (state->answered == state->putting) {
        error_format(&context->detail, "a whole reply came before the message was sent");
        return CAUSE_MALFORMED;
    }
    context->events.done(context, client, state->answered);
    return CAUSE_NONE;
}

static Cause take_close(ClientContext *context, State *state, const WebsocketEvent *event)
{
    state->close_code = event->code;
    error_format(&context->detail, "the server closed the WebSocket with code %u%s%.*s",
                 event->code, event->bytes.length ? ": " : "", SPAN_ARGS(event->bytes));
    return state->scanner.in_message && state->answered ? CAUSE_TRUNCATED : CAUSE_CLOSED;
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
        if (context->talk && context->talk->make_init)
            put_init(context, client);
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
    buffer_free(&state->last_match);
    drop_search(state);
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
