#include "load/dispatch.h"

/* With fewer free connections than this, too few sends could go together to gain anything. */
enum { GATHER_MIN = 4 };

static void begin_flight(Dispatch *dispatch, Flight *flight, Ticket ticket, PoolMember *member)
{
    int64_t now_ns = dispatch->timing->now_ns, wait_ns = now_ns - ticket.due_ns;
    flight->due_ns = ticket.due_ns;
    flight->sent_ns = now_ns;
    flight->queue_ns = wait_ns - wait_split_lag_ns(&member->connection.turn, member->free_since_ns,
                                                   wait_ns, dispatch->unsent->dropped_ns, now_ns);
    flight->user = ticket.user;
    flight->is_first = ticket.is_first;
    flight->is_measured = ticket.due_ns >= dispatch->origin_ns;
    flights_start_timer(dispatch->flights, flight, now_ns);
    connection_park(&member->connection, flight);
}

/* False if the feed has halted. */
static bool give_due(Dispatch *dispatch, PoolMember *member)
{
    Arrivals *arrivals = dispatch->arrivals;
    uint32_t wanted = arrivals->kind->batch_size(arrivals, dispatch->timing->now_ns, member->room,
                                                 dispatch->pool->free_count);
    /* The requests are made before the clock is read, so that a script's time is not the server's.
     */
    uint32_t made = flights_make(dispatch->flights, dispatch->feed, wanted);
    int64_t now_ns = timing_read(dispatch->timing);
    Ticket ticket;
    for (uint32_t i = 1; i <= made && arrivals->kind->take(arrivals, now_ns, i == made, &ticket);
         i++)
        begin_flight(dispatch, flights_first(&dispatch->flights->made), ticket, member);
    return made > 0;
}

/* Requests that a server refused keep their due time, and go before any new one. */
static void give_moved(Dispatch *dispatch, PoolMember *member)
{
    ListNode *moved = &dispatch->flights->moved;
    for (uint32_t room = member->room; room && !list_is_empty(moved); room--) {
        Flight *flight = flight_of(moved->next);
        list_remove(&flight->exchange.node);
        connection_park(&member->connection, flight);
    }
}

static void book(Dispatch *dispatch, Flight *flight)
{
    const Exchange *exchange = &flight->exchange;
    int64_t origin_ns = dispatch->origin_ns;
    Sample sample = {.ending = flight->ending,
                     .due_ns = flight->due_ns - origin_ns,
                     .sent_ns = flight->sent_ns - origin_ns,
                     .finish_ns = flight->end_ns - origin_ns,
                     .first_byte_ns = exchange->first_byte_ns - origin_ns,
                     .queue_ns = flight->queue_ns,
                     .doubt_ns = flight->doubt_ns,
                     .bytes = exchange->received_bytes,
                     .status = exchange->status,
                     .entry = exchange->request.entry,
                     .route = flight->route,
                     .is_first = flight->is_first,
                     .retried = flight->retried};
    if (sample.ending.outcome == OUTCOME_OK) {
        pool_note_response(dispatch->pool, flight->connection,
                           sample.finish_ns >= 0 && sample.finish_ns < dispatch->ledger->end_ns);
        Cause cause = reply_end(dispatch->feed, &flight->reply, &exchange->request,
                                exchange->status, exchange->encoded);
        if (cause) {
            flights_note_cause(dispatch->flights, cause, feed_reply_detail(dispatch->feed));
            sample.ending = (Ending){.outcome = OUTCOME_BAD_RESPONSE, .cause = (uint8_t)cause};
        }
    }
    ledger_record(dispatch->ledger, &sample);
    dispatch->unsent->last_lag_ns =
        sample.sent_ns - sample.due_ns - sample.queue_ns + sample.doubt_ns;
    if (flight->user)
        dispatch->arrivals->kind->hear(dispatch->arrivals, flight->user, flight->end_ns);
}

void dispatch_book_ended(Dispatch *dispatch)
{
    for (Flight *flight; (flight = flights_first(&dispatch->flights->ended));) {
        book(dispatch, flight);
        flights_release(dispatch->flights, flight);
    }
}

/* Gives how many writes it made. */
static unsigned send_due(Dispatch *dispatch, unsigned writes)
{
    unsigned done = 0;
    for (PoolMember *member; done < writes && (member = pool_next(dispatch->pool)); done++) {
        if (!list_is_empty(&dispatch->flights->moved)) {
            give_moved(dispatch, member);
        } else {
            unsent_shed(dispatch->unsent, dispatch->timing->now_ns);
            if (dispatch->arrivals->next_due_ns > dispatch->timing->now_ns ||
                !give_due(dispatch, member))
                break;
        }
        pool_send(dispatch->pool, member);
        dispatch_book_ended(dispatch);
    }
    return done;
}

static unsigned send_due_together(Dispatch *dispatch, unsigned writes)
{
    Transport *transport = dispatch->timing->transport;
    int64_t since_ns = timing_read(dispatch->timing);
    unsigned done = send_due(dispatch, (unsigned)min_u64(writes, transport->gather(transport)));
    TransportDepartures departures = transport->flush(transport);
    dispatch->timing->now_ns = departures.now_ns;
    for (unsigned i = 0; i < departures.count; i++)
        connection_note_departure(dispatch->pool->wire, departures.items[i], since_ns,
                                  dispatch->unsent->plan->closed);
    return done;
}

/* A punctual request is never held back. Only a backlog is, which a closed loop always has. */
static bool should_gather(const Dispatch *dispatch)
{
    return dispatch->timing->transport->gather && dispatch->pool->free_count >= GATHER_MIN &&
           dispatch->arrivals->next_due_ns < dispatch->timing->now_ns - DISPATCH_PROMPT_NS;
}

bool dispatch_send_due(Dispatch *dispatch, unsigned writes)
{
    unsigned done = 0;
    while (writes - done > 1 && should_gather(dispatch)) {
        unsigned together = send_due_together(dispatch, writes - done);
        if (!together)
            break;
        done += together;
    }
    return done + send_due(dispatch, writes - done) > 0;
}
