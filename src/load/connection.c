#include <errno.h>

#include "base/bounds.h"
#include "load/engine.h"
#include "net/socket.h"

enum {
    /* How soon to knock again at a Unix socket whose queue is full, which sends no event. */
    UNIX_RETRY_NS = NS_PER_MS,
};

Loss connection_errno_loss(int number)
{
    Cause cause = cause_of_errno(number);
    return (Loss){cause == CAUSE_TIMEOUT ? CAUSE_CONNECT_TIMEOUT : cause, ERROR_CONNECT,
                  cause == CAUSE_SOCKET || number == ENOENT ? strerrordesc_np(number) : NULL};
}

static void close_socket(Worker *worker, Connection *connection)
{
    Client *client = &connection->client;
    if (connection->state >= CONNECTION_GREETING) {
        worker->plan->protocol->close(&worker->context, client);
        /* A blocked link may point into requests that have ended, so it gets no farewell. */
        if (worker->plan->protocol->produce && !link_is_blocked(&client->link))
            link_flush(&client->link, worker->context.io);
    }
    link_close(&client->link, worker->context.io);
    client->link = (Link){.fd = -1};
    worker->pool.up_count -= connection->state == CONNECTION_UP;
    deadlines_cancel(&worker->pool.timers, &connection->timer);
    pool_withdraw(&worker->pool, connection);
    connection->state = CONNECTION_ON_DEMAND;
    connection->answered = connection->stood_idle = connection->resting = false;
}

static void finish_all(Worker *worker, ListNode *exchanges, Ending ending)
{
    while (!list_is_empty(exchanges))
        flight_finish(worker, flight_of(exchanges->next), ending, worker->now_ns);
}

/* Makes the socket. Gives an errno, or 0. */
static int start_connecting(Worker *worker, Connection *connection)
{
    const Destination *destination = &worker->plan->destination;
    const Run *run = worker->run;
    int chosen = run->chosen_address;
    if (chosen >= 0)
        connection->address = (uint8_t)chosen;
    const Address *scripted = feed_address(worker->feed);
    Address to = scripted ? *scripted : run->addresses.items[connection->address];

    /* Its number in the run takes it through every pair of an address and a source. */
    uint64_t number =
        (uint64_t)(connection - worker->pool.connections) * run->shape.threads + worker->index;
    number = number * worker->plan->shard_count + worker->plan->shard_index;
    uint64_t span = max_u64(1, destination->address_span);
    if (span > 1)
        to = address_add(&to, (uint32_t)(number % span));
    const Address *source = destination->source_count
                                ? &destination->sources[number / span % destination->source_count]
                                : NULL;

    connection->state = CONNECTION_CONNECTING;
    connection->dial_round = worker->round;
    int fd = connection->client.link.fd = socket_connect(&to, source);
    return fd >= 0 && poller_watch(&worker->poller, fd, connection) ? 0 : errno;
}

void connection_rest(Worker *worker, Connection *connection, int64_t rest_ns)
{
    pool_withdraw(&worker->pool, connection);
    connection->resting = true;
    deadlines_set(&worker->pool.timers, &connection->timer, worker->now_ns + rest_ns);
}

/*
 * Goes on with an attempt. One that fails at once is left to its timer, so that no caller is led
 * from one failure into the next attempt.
 */
static void attempt(Worker *worker, Connection *connection)
{
    int64_t wake_ns = connection->since_ns + worker->plan->timeout_ns;
    connection->dial_errno = start_connecting(worker, connection);
    if (connection->dial_errno)
        wake_ns = min_ns(wake_ns,
                         worker->now_ns + (connection->dial_errno == EAGAIN ? UNIX_RETRY_NS : 0));
    deadlines_set(&worker->pool.timers, &connection->timer, wake_ns);
}

void connection_note_step(Worker *worker, Connection *connection)
{
    worker_read_clock(worker);
    int64_t doubt_ns = worker->begun ? worker_doubt_ns(worker, connection->event_ns) : 0;
    connection->lag_ns += doubt_ns;
    connection->event_ns = worker->now_ns;
    for (ListNode *node = connection->parked.next; node != &connection->parked; node = node->next)
        flight_of(node)->doubt_ns += min_ns(doubt_ns, worker->now_ns - flight_of(node)->sent_ns);
}

void connection_dial(Worker *worker, Connection *connection)
{
    pool_withdraw(&worker->pool, connection);
    connection_note_step(worker, connection);
    connection->since_ns = worker->now_ns;
    connection->address = 0;
    attempt(worker, connection);
}

static void fail_attempt(Worker *worker, Connection *connection, Loss loss)
{
    bool reached_nobody = connection->state == CONNECTION_CONNECTING;
    int chosen = worker->run->chosen_address;
    flight_note_cause(worker, loss.cause, loss.detail);
    close_socket(worker, connection);
    if (reached_nobody && (chosen >= 0 ? chosen != connection->address
                                       : connection->address + 1U < worker->run->addresses.count)) {
        connection->address++;
        connection->since_ns = worker->now_ns;
        attempt(worker, connection);
        return;
    }
    pool_note_attempt(worker, connection, loss.cause);
    connection->lag_ns = 0;
    if (!connection->parked_count)
        dispatch_count_failed_connect(worker, loss.cause, worker->now_ns - connection->since_ns);
    finish_all(worker, &connection->parked, ending_failed(loss.cause, ERROR_CONNECT));
    /* With no pool to make first, this is how a run learns that nobody is there. */
    if (worker->plan->connect_each && !worker->run->any_came_up)
        run_stop(worker->run);
    if (!worker->plan->connect_each)
        pool_enqueue(worker, connection);
    else if (worker->plan->closed) /* no schedule keeps these attempts apart */
        connection_rest(worker, connection, worker->pool.backoff_ns);
    else
        pool_place(worker, connection);
}

/* Decides when a connection that was up, and has been closed, connects again. */
static void reopen(Worker *worker, Connection *connection)
{
    bool was_used = connection->sent > 0,
         was_brief = worker->now_ns - connection->since_ns < IDLE_NS;
    bool is_needed = !worker->begun || dispatch_next_due_ns(worker) != NEVER_NS;
    connection->sent = 0;
    /* Connecting again at once to a server that turns connections away would be a storm. */
    bool on_demand = worker->plan->connect_each || !is_needed || (!was_used && was_brief);
    if (connection->parked_count || (was_used && !on_demand))
        connection_dial(worker, connection);
    else if (on_demand)
        pool_place(worker, connection);
    else
        pool_enqueue(worker, connection);
}

void connection_recycle(Worker *worker, Connection *connection)
{
    close_socket(worker, connection);
    reopen(worker, connection);
}

static Ending ending_at_expiry(const Plan *plan, const Flight *flight)
{
    if (plan->deadline_abort && flight->expires_ns == flight->due_ns + plan->deadline_ns)
        return (Ending){OUTCOME_SHED, CAUSE_DEADLINE, ERROR_DEADLINE};
    bool awaits_first_send = !flight->on_wire && !flight->retried && !flight->moves;
    return awaits_first_send && flight->connection->state != CONNECTION_UP
               ? ending_failed(CAUSE_CONNECT_TIMEOUT, ERROR_CONNECT)
               : ending_failed(CAUSE_TIMEOUT, ERROR_TIMEOUT);
}

/* Which idempotent requests without a byte of response go again, on the connection made anew. */
typedef enum { RETRY_NONE, RETRY_ONCE, RETRY_ALL } Retry;

/* Closes a connection that is up. What was in flight, and is not retried, gets this ending. */
static void lose(Worker *worker, Connection *connection, Ending ending, const char *detail,
                 Retry retry)
{
    Error words;
    error_format(&words, "%s", detail ? detail : "");
    close_socket(worker, connection);
    for (Exchange *exchange; (exchange = client_oldest(&connection->client));) {
        Flight *flight = flight_of(&exchange->node);
        bool began = exchange->received_bytes > 0;
        if (flight->expires_ns <= worker->now_ns && worker->now_ns >= worker->expire_from_ns) {
            flight_finish(worker, flight, ending_at_expiry(worker->plan, flight),
                          max_ns(flight->expires_ns, flight->sent_ns));
        } else if (!began && exchange->request.idempotent &&
                   retry >= (flight->retried ? RETRY_ALL : RETRY_ONCE)) {
            /* Not on another connection, which could be closing too. */
            worker->ledger.retries += flight->due_ns >= 0 && !flight->retried;
            flight->retried = true;
            flight_detach(flight);
            flight_park(flight, connection);
        } else {
            Ending own = ending;
            own.cause = ending.cause == CAUSE_CLOSED && began ? CAUSE_TRUNCATED : ending.cause;
            flight_note_cause(worker, own.cause, words.text);
            flight_finish(worker, flight, own, worker->now_ns);
        }
    }
    reopen(worker, connection);
}

void connection_lose(Worker *worker, Connection *connection, Loss loss)
{
    /* A pipeline may need many new connections. Each must answer something, so that comes to an
     * end. */
    Retry retry = connection->answered     ? RETRY_ALL
                  : connection->stood_idle ? RETRY_ONCE
                                           : RETRY_NONE;
    bool was_closed = loss.cause == CAUSE_CLOSED || loss.cause == CAUSE_RESET;
    if (connection->state == CONNECTION_UP)
        lose(worker, connection, ending_failed(loss.cause, loss.error), loss.detail,
             was_closed ? retry : RETRY_NONE);
    else
        fail_attempt(worker, connection, loss);
    worker->context.detail.text[0] = '\0';
}

void connection_wake(Worker *worker, Connection *connection)
{
    bool is_in_time = worker->now_ns < connection->since_ns + worker->plan->timeout_ns;
    if (connection->resting) {
        connection->resting = false;
        pool_place(worker, connection);
    } else if (connection->dial_errno == EAGAIN && is_in_time) {
        attempt(worker, connection);
    } else {
        int number = connection->dial_errno;
        fail_attempt(worker, connection,
                     connection_errno_loss(number && number != EAGAIN ? number : ETIMEDOUT));
    }
}

void connection_expire(Worker *worker, Flight *flight)
{
    const Plan *plan = worker->plan;
    Connection *connection = flight->connection;
    if (flight->on_wire) {
        /* We may have been too busy to see the response. */
        int64_t expires_ns = flight->expires_ns;
        transfer_handle(worker, connection, (PollerEvent){.readable = true});
        if (flight_first(worker) != flight || flight->expires_ns != expires_ns)
            return;
        connection = flight->connection;
    }
    bool was_on_wire = flight->on_wire;
    Ending ending = ending_at_expiry(plan, flight);
    if (was_on_wire && plan->protocol->cancel)
        plan->protocol->cancel(&worker->context, &connection->client, &flight->exchange);
    flight_finish(worker, flight, ending, max_ns(flight->expires_ns, flight->sent_ns));

    if (was_on_wire && !plan->protocol->cancel)
        lose(worker, connection, ending, "some were behind one whose time ran out", RETRY_ONCE);
    else if (connection)
        transfer_settle(worker, connection);
}

void connection_abandon(Worker *worker, Connection *connection)
{
    close_socket(worker, connection);
    finish_all(worker, &connection->client.exchanges, ending_failed(CAUSE_INTERRUPTED, ERROR_READ));
    finish_all(worker, &connection->parked, ending_failed(CAUSE_INTERRUPTED, ERROR_CONNECT));
}
