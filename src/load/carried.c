#include "load/carried.h"

#include <assert.h>

#include "base/memory.h"

enum {
    /* A delay in reading that is shorter, or under a tenth of the service time, does not matter. */
    LATE_READ_NS = NS_PER_MS,
    /* So many more refusals than the depth, with no response to anyone between them, are a loop. */
    SPARE_MOVES = 8,
};

static void detach(Connection *connection, Flight *flight)
{
    assert(flight->connection == connection);
    uint16_t *count =
        flight->state == FLIGHT_ON_WIRE ? &connection->in_flight : &connection->parked_count;
    assert(*count && (flight->state == FLIGHT_ON_WIRE || flight->state == FLIGHT_PARKED));
    --*count;
    list_remove(&flight->exchange.node);
}

static bool was_sent_before(const Flight *flight)
{
    return flight->retried || flight->moves || flight->reply.redirects;
}

/* A request comes, and waits to be sent. */

void carried_park(Connection *connection, Flight *flight)
{
    assert(flight->state != FLIGHT_ENDED && connection->parked_count < PLAN_MAX_DEPTH);
    Exchange *exchange = &flight->exchange;
    exchange->received_bytes = exchange->body_put_bytes = 0;
    exchange->stream_id = exchange->status = 0;
    exchange->encoded = exchange->was_dropped = exchange->is_unwanted = false;
    list_append(&connection->parked, &exchange->node);
    connection->parked_count++;
    flight->connection = connection;
    flight->route = connection->route;
    flight->state = FLIGHT_PARKED;
}

void carried_add_doubt(Connection *connection, int64_t doubt_ns, int64_t now_ns)
{
    for (ListNode *node = connection->parked.next; node != &connection->parked; node = node->next)
        flight_of(node)->doubt_ns += min_ns(doubt_ns, now_ns - flight_of(node)->sent_ns);
}

void carried_start_timers(Wire *wire, Connection *connection)
{
    for (ListNode *node = connection->parked.next; node != &connection->parked; node = node->next)
        if (!was_sent_before(flight_of(node)))
            flights_start_timer(wire->flights, flight_of(node), wire->timing->now_ns);
}

Flight *carried_unpark(Connection *connection)
{
    Flight *flight = flight_of(connection->parked.next);
    detach(connection, flight);
    list_append(&connection->client.exchanges, &flight->exchange.node);
    connection->in_flight++;
    flight->state = FLIGHT_ON_WIRE;
    flight->receipts = connection->receipts;
    flight->route = connection->route;
    reply_begin(&flight->reply);
    return flight;
}

void carried_note_departure(Wire *wire, TransportDeparture departure, int64_t since_ns,
                            bool is_closed_loop)
{
    ListNode *exchanges = &((Connection *)departure.owner)->client.exchanges;
    for (ListNode *node = exchanges->previous; node != exchanges; node = node->previous) {
        Flight *flight = flight_of(node);
        if (flight->sent_ns < since_ns)
            return;
        flight->sent_ns = max_ns(flight->sent_ns, departure.left_ns);
        flight->doubt_ns += departure.doubt_ns;
        /* One of the warm-up keeps its due time, which must not move into the window. */
        if (is_closed_loop && flight->is_measured)
            flight->due_ns = flight->sent_ns;
        wire->late_reads += flight->is_measured && departure.doubt_ns > LATE_READ_NS;
        flights_start_timer(wire->flights, flight, flight->sent_ns);
    }
}

/* A request leaves. */

static inline void finish(Wire *wire, Flight *flight, Ending ending, int64_t finish_ns)
{
    Connection *connection = flight->connection;
    detach(connection, flight);
    flight->doubt_ns = min_ns(flight->doubt_ns, finish_ns - flight->sent_ns);
    connection->turn =
        (Turn){.end_ns = finish_ns,
               .lag_ns = flight->sent_ns - flight->due_ns - flight->queue_ns + flight->doubt_ns,
               .service_ns = finish_ns - flight->sent_ns};
    flights_end(wire->flights, flight, ending, finish_ns);
}

void carried_complete(Wire *wire, Flight *flight, int64_t finish_ns)
{
    flight->connection->answered = true;
    finish(wire, flight, (Ending){.outcome = OUTCOME_OK}, finish_ns);
}

/* A response that began and never ended is not a silent server, so the words say what came. */
void carried_fail(Wire *wire, Flight *flight, Ending ending, const char *detail, int64_t finish_ns)
{
    const Exchange *exchange = &flight->exchange;
    Error words;
    if (exchange->status) {
        error_format(&words, "%s%sa %u came, with %s of its response", detail ? detail : "",
                     detail && *detail ? "; " : "", exchange->status,
                     units_size((double)exchange->received_bytes).text);
        detail = words.text;
    }
    flights_note_cause(wire->flights, ending.cause, detail);
    finish(wire, flight, ending, max_ns(finish_ns, flight->sent_ns));
}

Ending carried_ending_at_expiry(const Wire *wire, const Flight *flight)
{
    if (flights_is_cut_off(wire->flights, flight))
        return ENDING_SHED;
    bool awaits_first_send = flight->state == FLIGHT_PARKED && !was_sent_before(flight);
    Cause unready = flight->connection->awaits_datagram ? CAUSE_NO_UDP : CAUSE_CONNECT_TIMEOUT;
    return awaits_first_send && flight->connection->state != CONNECTION_UP
               ? ending_failed(unready, ERROR_CONNECT)
               : ending_failed(CAUSE_TIMEOUT, ERROR_TIMEOUT);
}

void carried_fail_all(Wire *wire, ListNode *exchanges, Ending ending)
{
    while (!list_is_empty(exchanges))
        carried_fail(wire, flight_of(exchanges->next), ending, NULL, wire->timing->now_ns);
}

void carried_fail_parked(Wire *wire, Connection *connection, Cause cause)
{
    assert(connection->state == CONNECTION_CLOSED);
    carried_fail_all(wire, &connection->parked, ending_failed(cause, ERROR_CONNECT));
}

void carried_fail_unmade(Wire *wire, Flight *flight, Cause cause, const char *detail)
{
    assert(flight->state == FLIGHT_PARKED);
    carried_fail(wire, flight, ending_failed(cause, ERROR_WRITE), detail, flight->sent_ns);
}

bool carried_may_retry(const Flight *flight, Retry retry)
{
    const Exchange *exchange = &flight->exchange;
    return !exchange->received_bytes && !exchange->was_dropped && exchange->request.idempotent &&
           retry >= (flight->retried ? RETRY_ALL : RETRY_ONCE);
}

void carried_clear(Wire *wire, Connection *connection, Ending ending, const char *detail,
                   Retry retry)
{
    int64_t now_ns = wire->timing->now_ns;
    for (Flight *flight; (flight = carried_oldest(connection));) {
        if (flight->end_ns <= now_ns && now_ns >= wire->expire_from_ns) {
            carried_fail(wire, flight, carried_ending_at_expiry(wire, flight), NULL,
                         flight->end_ns);
        } else if (carried_may_retry(flight, retry)) {
            /* Not on another connection, which could be closing too. */
            flight->retried = true;
            detach(connection, flight);
            carried_park(connection, flight);
        } else {
            Ending own = ending;
            if (ending.cause == CAUSE_CLOSED && flight->exchange.received_bytes)
                own.cause = CAUSE_TRUNCATED;
            carried_fail(wire, flight, own, detail, now_ns);
        }
    }
}

/* The protocol's events. None of them calls the protocol, sends or closes. */

static Wire *wire_of(ClientContext *context)
{
    return CONTAINER_OF(context, Wire, context);
}

static void on_field(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    Wire *wire = wire_of(context);
    Flight *flight = flight_of(&exchange->node);
    reply_field(wire->feed, &flight->reply, name, value);
    if (wire->streams &&
        streams_take_field(wire->streams, flight, name, value, wire->timing->now_ns))
        context->want_body = true;
}

static void on_body(ClientContext *context, Exchange *exchange, Span bytes)
{
    Wire *wire = wire_of(context);
    Flight *flight = flight_of(&exchange->node);
    reply_body(wire->feed, &flight->reply, &exchange->request, bytes);
    if (flight->reply.stream)
        streams_note_bytes(wire->streams, flight, context->now_ns, wire->timing);
    else if (flight->reply.grpc.is_cut)
        exchange->is_unwanted = true;
}

/* The stamp where it can be true, which a step of the wall clock can undo; else the clock. */
static int64_t arrival_ns(Wire *wire, Flight *flight)
{
    int64_t now_ns = wire->timing->now_ns, doubt_ns = 0;
    bool is_stamped = wire->stamp_ns >= flight->sent_ns && wire->stamp_ns <= now_ns;
    int64_t arrival = is_stamped ? wire->stamp_ns : now_ns;
    /* A read has one stamp, so of the responses in it at most one has its own. */
    if (!is_stamped || wire->stamp_is_shared)
        doubt_ns = timing_doubt_ns(wire->timing, flight->sent_ns) - (now_ns - arrival);
    wire->stamp_is_shared = !wire->protocol->dial; /* all that is in a datagram came at once */
    if (!is_stamped)
        flight->doubt_ns = min_ns(flight->doubt_ns + doubt_ns, arrival - flight->sent_ns);
    if (flight->is_measured) {
        wire->unread_ns += now_ns - arrival + flight->doubt_ns;
        wire->late_reads += doubt_ns > LATE_READ_NS && doubt_ns > (arrival - flight->sent_ns) / 10;
    }
    return arrival;
}

static void on_done(ClientContext *context, __attribute__((unused)) Client *client,
                    Exchange *exchange)
{
    Wire *wire = wire_of(context);
    Flight *flight = flight_of(&exchange->node);
    memory_prefetch(exchange->node.next, sizeof(Flight));
    wire->responses++;
    carried_complete(wire, flight, arrival_ns(wire, flight));
}

static void on_failed(ClientContext *context, __attribute__((unused)) Client *client,
                      Exchange *exchange, Cause cause)
{
    Wire *wire = wire_of(context);
    carried_fail(wire, flight_of(&exchange->node), ending_failed(cause, ERROR_READ),
                 context->detail.text, wire->timing->now_ns);
    context->detail.text[0] = '\0';
}

static void on_refused(ClientContext *context, Client *client, Exchange *exchange)
{
    Wire *wire = wire_of(context);
    Flight *flight = flight_of(&exchange->node);
    if (flight->reply.stream) {
        error_format(&context->detail, "the server refused it after its stream had begun");
        on_failed(context, client, exchange, CAUSE_STREAM_RESET);
        return;
    }
    if (flight->responses_at_move != wire->responses)
        flight->moves = 0;
    flight->responses_at_move = wire->responses;
    if (++flight->moves > context->depth + SPARE_MOVES) {
        error_format(&context->detail, "the server refused it again and again");
        on_failed(context, client, exchange, CAUSE_STREAM_RESET);
        return;
    }
    flight->connection->turn.end_ns = wire->timing->now_ns;
    detach(flight->connection, flight);
    flight->state = FLIGHT_MOVED;
    list_append(&wire->flights->moved, &exchange->node);
}

const ClientEvents CARRIED_EVENTS = {.field = on_field,
                                     .body = on_body,
                                     .trailer = on_field,
                                     .done = on_done,
                                     .failed = on_failed,
                                     .refused = on_refused};
