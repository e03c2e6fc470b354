#include <errno.h>

#include "base/bounds.h"
#include "load/engine.h"
#include "net/socket.h"

enum {
    /* Full buffers read from one socket before the others get their turn. */
    READS_IN_A_ROW = 4,
    /* A server that closes an unused connection sooner is turning it away, not timing it out. */
    IDLE_NS = 50 * NS_PER_MS,
    /* How soon to knock again at a Unix socket whose queue is full, which sends no event. */
    UNIX_RETRY_NS = NS_PER_MS,
};

/* Why a connection ends. */
typedef struct {
    Cause cause;
    ErrorKind error;
    const char *detail;
} Loss;

static const Loss NO_LOSS = {0};

static Loss link_loss(const Worker *worker, Cause cause, ErrorKind error)
{
    return (Loss){cause, error, cause ? link_io_detail(worker->context.io) : NULL};
}

static Loss protocol_loss(const Worker *worker, Cause cause)
{
    return (Loss){cause, ERROR_READ, worker->context.detail.text};
}

static Loss errno_loss(int number)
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
    uint64_t span = most(1, destination->address_span);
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
        wake_ns = earliest(wake_ns,
                           worker->now_ns + (connection->dial_errno == EAGAIN ? UNIX_RETRY_NS : 0));
    deadlines_set(&worker->pool.timers, &connection->timer, wake_ns);
}

/* The steps of connecting have no stamps, so any delay in taking one may be ours. */
static void note_step(Worker *worker, Connection *connection)
{
    worker_read_clock(worker);
    int64_t doubt_ns = worker->begun ? worker_doubt_ns(worker, connection->event_ns) : 0;
    connection->lag_ns += doubt_ns;
    connection->event_ns = worker->now_ns;
    for (ListNode *node = connection->parked.next; node != &connection->parked; node = node->next)
        flight_of(node)->doubt_ns += earliest(doubt_ns, worker->now_ns - flight_of(node)->sent_ns);
}

void connection_dial(Worker *worker, Connection *connection)
{
    pool_withdraw(&worker->pool, connection);
    note_step(worker, connection);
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
                          latest(flight->expires_ns, flight->sent_ns));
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

static void lose_to_peer(Worker *worker, Connection *connection, Loss loss)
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

/* Moves it on through its handshakes, as far as they have come. */
static Loss advance(Worker *worker, Connection *connection)
{
    Client *client = &connection->client;
    if (connection->state == CONNECTION_HANDSHAKING && link_is_ready(&client->link)) {
        *client = (Client){.link = client->link};
        list_init(&client->exchanges);
        connection->state = CONNECTION_GREETING;
        Cause cause = worker->plan->protocol->open(&worker->context, client);
        if (cause)
            return protocol_loss(worker, cause);
    }
    if (connection->state != CONNECTION_GREETING || !client->capacity)
        return NO_LOSS;

    Pool *pool = &worker->pool;
    note_step(worker, connection);
    if (!worker->run->any_came_up)
        worker->run->any_came_up = true;
    if (connection == pool->timed && !pool->handshake_ns)
        pool->handshake_ns = worker->now_ns - connection->since_ns - pool->connect_ns;
    connection->state = CONNECTION_UP;
    connection->since_ns = worker->now_ns;
    if (worker->begun)
        pool_note_ready(worker, connection, worker->now_ns - connection->lag_ns);
    deadlines_cancel(&pool->timers, &connection->timer);
    pool_note_attempt(worker, connection, CAUSE_NONE);
    /* The timeout runs from the send. A retry keeps the one from its first. */
    for (ListNode *node = connection->parked.next; node != &connection->parked; node = node->next)
        if (!flight_of(node)->retried && !flight_of(node)->moves)
            flight_start_timer(worker, flight_of(node));
    return NO_LOSS;
}

static bool is_spent(const Connection *connection)
{
    return connection->state == CONNECTION_UP && connection->client.draining &&
           !connection->in_flight;
}

static Loss take_bytes(Worker *worker, Connection *connection, LinkRead *read)
{
    Client *client = &connection->client;
    for (Span bytes;;) {
        bool has_bytes = link_next(&client->link, worker->context.io, read, &bytes);
        Loss loss = connection->state == CONNECTION_UP ? NO_LOSS : advance(worker, connection);
        if (!loss.cause && has_bytes)
            loss = protocol_loss(worker,
                                 worker->plan->protocol->receive(&worker->context, client, bytes));
        if (loss.cause || !has_bytes)
            return loss;
    }
}

static Loss take_end(Worker *worker, Connection *connection, const LinkRead *read)
{
    const Protocol *protocol = worker->plan->protocol;
    if (read->cut && connection->state == CONNECTION_UP)
        return (Loss){CAUSE_TRUNCATED, ERROR_READ, NULL};
    if (connection->state == CONNECTION_HANDSHAKING)
        return (Loss){CAUSE_TLS_HANDSHAKE, ERROR_CONNECT, "the server closed the connection"};
    if (protocol->end)
        protocol->end(&worker->context, &connection->client);
    bool is_greeting = connection->state == CONNECTION_GREETING && protocol->unanswered_greeting;
    return protocol_loss(worker, is_greeting ? protocol->unanswered_greeting : CAUSE_CLOSED);
}

/* Reads what has come. With `to_the_end`, a short read does not show that nothing is left. */
static Loss receive(Worker *worker, Connection *connection, bool to_the_end)
{
    Link *link = &connection->client.link;
    prefetch(connection->client.exchanges.next, sizeof(Flight));
    for (unsigned reads = 0; reads < READS_IN_A_ROW; reads++) {
        LinkRead read = link_read(link, worker->context.io);
        worker->stamp_ns =
            read.stamp_unix_ns ? read.stamp_unix_ns - worker->unix_origin_ns : NEVER_NS;
        worker_read_clock(worker);
        worker->stamp_is_shared = to_the_end || reads;
        Loss loss = take_bytes(worker, connection, &read);
        if (loss.cause)
            return loss;
        if (read.cause)
            return link_loss(worker, read.cause, ERROR_READ);
        if (read.ended)
            return take_end(worker, connection, &read);
        if (is_spent(connection) || !(read.more || (to_the_end && read.got_bytes)))
            return NO_LOSS;
    }
    poller_repeat(&worker->poller, link->fd, connection);
    return NO_LOSS;
}

static void put_parked(Worker *worker, Connection *connection)
{
    Client *client = &connection->client;
    while (connection->parked_count && connection->in_flight < client->capacity &&
           !client->draining) {
        Flight *flight = flight_of(connection->parked.next);
        Exchange *exchange = &flight->exchange;
        flight_detach(flight);
        exchange->received_bytes = exchange->body_put_bytes = 0;
        exchange->stream_id = exchange->status = 0;
        exchange->encoded = false;
        reply_begin(&flight->reply);
        list_append(&client->exchanges, &exchange->node);
        flight->connection = connection;
        flight->on_wire = true;
        connection->in_flight++;
        connection->is_measured = flight->due_ns >= 0;
        if (!connection->sent)
            connection->stood_idle = worker->now_ns - connection->since_ns >= IDLE_NS;
        if (++connection->sent == worker->requests_per_connection)
            client->draining = true;
        worker->plan->protocol->send(&worker->context, client, exchange);
    }
}

static Loss flush(Worker *worker, Connection *connection)
{
    const Protocol *protocol = worker->plan->protocol;
    Link *link = &connection->client.link;
    Loss loss;
    bool held_back;
    do {
        bool produces = protocol->produce && connection->state >= CONNECTION_GREETING;
        Cause cause =
            produces ? protocol->produce(&worker->context, &connection->client) : CAUSE_NONE;
        held_back = produces && link_is_blocked(link);
        loss = link_loss(worker, link_flush(link, worker->context.io), ERROR_WRITE);
        loss = cause ? protocol_loss(worker, cause) : loss;
    } while (!loss.cause && held_back && !link_is_blocked(link));
    uint64_t sent_bytes = link_io_take_sent_bytes(worker->context.io);
    if (connection->is_measured)
        worker->ledger.page->tally.counts.bytes_sent += sent_bytes;
    return loss;
}

void connection_settle(Worker *worker, Connection *connection)
{
    if (connection->state == CONNECTION_ON_DEMAND && connection->parked_count)
        connection_dial(worker, connection);
    if (connection->state < CONNECTION_HANDSHAKING)
        return;
    Loss loss = connection->state == CONNECTION_UP ? NO_LOSS : advance(worker, connection);
    if (!loss.cause && !is_spent(connection)) {
        if (connection->state == CONNECTION_UP)
            put_parked(worker, connection);
        loss = flush(worker, connection);
    }
    if (loss.cause && loss.error == ERROR_WRITE) {
        /* A server may answer, or send an alert, and close without reading all of the request. */
        Loss read_loss = receive(worker, connection, true);
        if (read_loss.cause && read_loss.cause != CAUSE_CLOSED && read_loss.cause != CAUSE_RESET)
            loss = read_loss;
    }
    if (loss.cause) {
        lose_to_peer(worker, connection, loss);
    } else if (is_spent(connection)) {
        close_socket(worker, connection);
        reopen(worker, connection);
    } else {
        pool_place(worker, connection);
    }
}

static Loss finish_connecting(Worker *worker, Connection *connection, PollerEvent event)
{
    Link *link = &connection->client.link;
    int number = event.ended ? socket_error(link->fd) : 0;
    worker_read_clock(worker);
    if (number)
        return errno_loss(number);
    int none = -1;
    if (worker->run->chosen_address == none)
        atomic_compare_exchange_strong(&worker->run->chosen_address, &none, connection->address);
    if (!worker->pool.handshake_ns && (!worker->pool.timed || worker->pool.timed == connection)) {
        worker->pool.timed = connection;
        worker->pool.connect_ns = worker->now_ns - connection->since_ns;
    }
    connection->state = CONNECTION_HANDSHAKING;
    return link_loss(worker,
                     link_open(link, worker->context.io, link->fd, worker->plan->destination.tls),
                     ERROR_CONNECT);
}

void connection_handle(Worker *worker, Connection *connection, PollerEvent event)
{
    /* An event that was gathered before this round closed the socket is not about the new one. */
    bool is_stale =
        connection->state == CONNECTION_CONNECTING && connection->dial_round == worker->round;
    if (connection->client.link.fd < 0 || connection->dial_errno || is_stale)
        return;
    Loss loss = NO_LOSS;
    if (connection->state == CONNECTION_CONNECTING)
        loss = finish_connecting(worker, connection, event);
    if (!loss.cause && (event.readable || event.ended))
        loss = receive(worker, connection, event.ended);
    if (connection->state != CONNECTION_UP)
        note_step(worker, connection);
    if (loss.cause)
        lose_to_peer(worker, connection, loss);
    else
        connection_settle(worker, connection);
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
                     errno_loss(number && number != EAGAIN ? number : ETIMEDOUT));
    }
}

void connection_expire(Worker *worker, Flight *flight)
{
    const Plan *plan = worker->plan;
    Connection *connection = flight->connection;
    if (flight->on_wire) {
        /* We may have been too busy to see the response. */
        int64_t expires_ns = flight->expires_ns;
        connection_handle(worker, connection, (PollerEvent){.readable = true});
        if (flight_first(worker) != flight || flight->expires_ns != expires_ns)
            return;
        connection = flight->connection;
    }
    bool was_on_wire = flight->on_wire;
    Ending ending = ending_at_expiry(plan, flight);
    if (was_on_wire && plan->protocol->cancel)
        plan->protocol->cancel(&worker->context, &connection->client, &flight->exchange);
    flight_finish(worker, flight, ending, latest(flight->expires_ns, flight->sent_ns));

    if (was_on_wire && !plan->protocol->cancel)
        lose(worker, connection, ending, "some were behind one whose time ran out", RETRY_ONCE);
    else if (connection)
        connection_settle(worker, connection);
}

void connection_abandon(Worker *worker, Connection *connection)
{
    close_socket(worker, connection);
    finish_all(worker, &connection->client.exchanges, ending_failed(CAUSE_INTERRUPTED, ERROR_READ));
    finish_all(worker, &connection->parked, ending_failed(CAUSE_INTERRUPTED, ERROR_CONNECT));
}
