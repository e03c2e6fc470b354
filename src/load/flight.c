#include "base/bounds.h"
#include "base/text.h"
#include "load/engine.h"

enum {
    /* A delay in reading that is shorter, or under a tenth of the service time, does not matter. */
    LATE_READ_NS = NS_PER_MS,
    /* So many more refusals than the depth, with no response to anyone between them, are a loop. */
    SPARE_MOVES = 8,
};

static Worker *worker_of(ClientContext *context)
{
    return CONTAINER_OF(context, Worker, context);
}

static Flight *timed_flight(ListNode *timer)
{
    return CONTAINER_OF(timer, Flight, timer);
}

Flight *flight_first(const Worker *worker)
{
    return list_is_empty(&worker->flights) ? NULL : timed_flight(worker->flights.next);
}

Flight *flight_new(Worker *worker)
{
    if (list_is_empty(&worker->spare_flights))
        list_append(&worker->spare_flights, &worker->flight_store[worker->flights_used++].timer);
    Flight *flight = timed_flight(worker->spare_flights.next);
    if (!feed_next(worker->feed, &flight->exchange.request, &flight->storage))
        return NULL;
    list_remove(&flight->timer);
    flight->moves = 0;
    flight->retried = false;
    flight->doubt_ns = 0;
    return flight;
}

void flight_start_timer(Worker *worker, Flight *flight)
{
    const Plan *plan = worker->plan;
    flight->expires_ns = worker->now_ns + plan->timeout_ns;
    if (plan->deadline_abort && plan->deadline_ns)
        flight->expires_ns = min_ns(flight->expires_ns, flight->due_ns + plan->deadline_ns);
    list_remove(&flight->timer);
    /* Its place is nearly always the last. */
    ListNode *before = worker->flights.previous;
    while (before != &worker->flights && timed_flight(before)->expires_ns > flight->expires_ns)
        before = before->previous;
    list_insert_after(before, &flight->timer);
}

void flight_park(Flight *flight, Connection *connection)
{
    list_append(&connection->parked, &flight->exchange.node);
    connection->parked_count++;
    flight->connection = connection;
    flight->on_wire = false;
}

void flight_detach(Flight *flight)
{
    Connection *connection = flight->connection;
    list_remove(&flight->exchange.node);
    if (connection && flight->on_wire)
        connection->in_flight--;
    else if (connection)
        connection->parked_count--;
    flight->connection = NULL;
    flight->on_wire = false;
}

static inline void finish(Worker *worker, Flight *flight, Ending ending, int64_t finish_ns)
{
    Connection *connection = flight->connection;
    flight_detach(flight);
    if (connection) {
        connection->event_ns = finish_ns;
        connection->service_ns = finish_ns - flight->sent_ns;
        connection->lag_ns = flight->sent_ns - flight->due_ns - flight->queue_ns + flight->doubt_ns;
        pool_note_freed(worker, connection, finish_ns - connection->lag_ns);
    }
    bool another_waits = (!worker->pool.free_count && worker->lane.next_due_ns < finish_ns) ||
                         worker->drop_ns > flight->sent_ns;
    ledger_record(&worker->ledger, &(Sample){.ending = ending,
                                             .due_ns = flight->due_ns,
                                             .sent_ns = flight->sent_ns,
                                             .finish_ns = finish_ns,
                                             .first_byte_ns = max_ns(
                                                 flight->sent_ns, flight->exchange.first_byte_ns),
                                             .queue_ns = flight->queue_ns,
                                             .doubt_ns = flight->doubt_ns,
                                             .bytes = flight->exchange.received_bytes,
                                             .status = flight->exchange.status,
                                             .entry = flight->exchange.request.entry,
                                             .is_first = flight->is_first,
                                             .pool_was_full = flight->queue_ns || another_waits});
    list_remove(&flight->timer);
    list_insert_after(&worker->spare_flights, &flight->timer);
}

void flight_finish(Worker *worker, Flight *flight, Ending ending, int64_t finish_ns)
{
    finish(worker, flight, ending, finish_ns);
}

void flight_note_cause(Worker *worker, Cause cause, const char *detail)
{
    if (!worker->cause_details[cause])
        worker->cause_details[cause] = text_printable(span_of(detail ? detail : ""));
}

static void on_field(ClientContext *context, Exchange *exchange, Span name, Span value)
{
    reply_field(worker_of(context)->feed, &flight_of(&exchange->node)->reply, name, value);
}

static void on_body(ClientContext *context, Exchange *exchange, Span bytes)
{
    reply_body(worker_of(context)->feed, &flight_of(&exchange->node)->reply, &exchange->request,
               bytes);
}

/* The kernel's stamp where it is believable, which a step of the wall clock can undo; else the
 * clock. */
static int64_t arrival_ns(Worker *worker, Flight *flight)
{
    bool is_stamped = worker->stamp_ns >= flight->sent_ns && worker->stamp_ns <= worker->now_ns;
    int64_t arrival = is_stamped ? worker->stamp_ns : worker->now_ns, doubt_ns = 0;
    /* A stamp is that of the read's newest segment, so it is sure for one response of a read at
     * most. */
    if (!is_stamped || worker->stamp_is_shared)
        doubt_ns = worker_doubt_ns(worker, flight->sent_ns) - (worker->now_ns - arrival);
    worker->stamp_is_shared = true;
    if (!is_stamped)
        flight->doubt_ns = min_ns(flight->doubt_ns + doubt_ns, arrival - flight->sent_ns);
    if (flight->due_ns >= 0) {
        worker->unread_ns += worker->now_ns - arrival + flight->doubt_ns;
        if (doubt_ns > LATE_READ_NS && doubt_ns > (arrival - flight->sent_ns) / 10)
            worker->ledger.evidence.late_reads++;
    }
    return arrival;
}

/* Flattened, so that an ok response gets a path without the tests for other endings. */
__attribute__((flatten)) static void
on_done(ClientContext *context, __attribute__((unused)) Client *client, Exchange *exchange)
{
    Worker *worker = worker_of(context);
    Flight *flight = flight_of(&exchange->node);
    Connection *connection = flight->connection;
    prefetch(exchange->node.next, sizeof(Flight));
    connection->answered = true;
    worker->responses++;
    worker->pool.answered += !connection->ever_answered;
    connection->ever_answered = true;

    Cause cause = reply_end(worker->feed, &flight->reply, &exchange->request, exchange->status,
                            exchange->encoded);
    int64_t finish_ns = arrival_ns(worker, flight);
    if (!cause) {
        finish(worker, flight, (Ending){.outcome = OUTCOME_OK}, finish_ns);
        return;
    }
    flight_note_cause(worker, cause, feed_reply_detail(worker->feed));
    flight_finish(worker, flight, (Ending){.outcome = OUTCOME_BAD_RESPONSE, .cause = cause},
                  finish_ns);
}

static void on_failed(ClientContext *context, __attribute__((unused)) Client *client,
                      Exchange *exchange, Cause cause)
{
    Worker *worker = worker_of(context);
    flight_note_cause(worker, cause, context->detail.text);
    context->detail.text[0] = '\0';
    flight_finish(worker, flight_of(&exchange->node), ending_failed(cause, ERROR_READ),
                  worker->now_ns);
}

static void on_refused(ClientContext *context, Client *client, Exchange *exchange)
{
    Worker *worker = worker_of(context);
    Flight *flight = flight_of(&exchange->node);
    if (flight->responses_at_move != worker->responses)
        flight->moves = 0;
    flight->responses_at_move = worker->responses;
    if (++flight->moves > context->depth + SPARE_MOVES) {
        error_format(&context->detail, "the server refused it again and again");
        on_failed(context, client, exchange, CAUSE_STREAM_RESET);
        return;
    }
    pool_note_freed(worker, flight->connection, worker->now_ns - flight->connection->lag_ns);
    flight_detach(flight);
    list_append(&worker->moved, &exchange->node);
}

const ClientEvents FLIGHT_EVENTS = {.field = on_field,
                                    .trailer = on_field,
                                    .body = on_body,
                                    .done = on_done,
                                    .failed = on_failed,
                                    .refused = on_refused};
