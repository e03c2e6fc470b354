#include "load/engine.h"
#include "net/socket.h"

/* Full buffers read from one socket before the others get their turn. */
enum { READS_IN_A_ROW = 4 };

static const Loss NO_LOSS = {0};

static Loss link_loss(const Worker *worker, Cause cause, ErrorKind error)
{
    return (Loss){cause, error, cause ? link_io_detail(worker->context.io) : NULL};
}

static Loss protocol_loss(const Worker *worker, Cause cause)
{
    return (Loss){cause, ERROR_READ, worker->context.detail.text};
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
    connection_note_step(worker, connection);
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
        if (has_bytes && worker->plan->protocol != &HTTP2_CLIENT)
            reply_wire(worker->feed, bytes);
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
        worker->context.now_ns = min_ns(worker->stamp_ns, worker->now_ns);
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

void transfer_settle(Worker *worker, Connection *connection)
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
        connection_lose(worker, connection, loss);
    } else if (is_spent(connection)) {
        connection_recycle(worker, connection);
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
        return connection_errno_loss(number);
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

void transfer_handle(Worker *worker, Connection *connection, PollerEvent event)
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
        connection_note_step(worker, connection);
    if (loss.cause)
        connection_lose(worker, connection, loss);
    else
        transfer_settle(worker, connection);
}
