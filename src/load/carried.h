/*
 * The requests that a connection carries, from their parking to their ending. It keeps their
 * states and times, and never reads, writes or closes. Those that end go to the Flights' `ended`.
 */
#pragma once

#include "load/connection.h"

/* Gives a connection a request, which the next connection_send puts on the wire. */
void carried_park(Connection *connection, Flight *flight);

/*
 * The requests that a connection was given from `since_ns` on were gathered, and were really sent
 * at this departure. The difference is lag, except in closed loop, where a request is due when
 * sent.
 */
void carried_note_departure(Wire *wire, TransportDeparture departure, int64_t since_ns,
                            bool is_closed_loop);

/* Fails the requests that are parked on a closed connection, as a failed connect. */
void carried_fail_parked(Wire *wire, Connection *connection, Cause cause);

/* Fails a flight that has just been parked, and whose request could not be made. */
void carried_fail_unmade(Wire *wire, Flight *flight, Cause cause, const char *detail);

/* The rest is for connection.c. */

/* What a protocol calls as a response comes. Its context must be a Wire's. */
extern const ClientEvents CARRIED_EVENTS;

/* The request that has been on the wire for longest, or NULL. */
static inline Flight *carried_oldest(const Connection *connection)
{
    Exchange *exchange = client_oldest(&connection->client);
    return exchange ? flight_of(&exchange->node) : NULL;
}

/* So much of the parked requests' wait for the connection may be our delay in looking. */
void carried_add_doubt(Connection *connection, int64_t doubt_ns, int64_t now_ns);

/* It has come up, so the parked requests' timeouts start again. One sent before keeps its own. */
void carried_start_timers(Wire *wire, Connection *connection);

/* Moves the first parked request to the wire, for the caller to hand to the protocol. */
Flight *carried_unpark(Connection *connection);

/* Ends a request whose whole response has come. */
void carried_complete(Wire *wire, Flight *flight, int64_t finish_ns);

/* Ends one request, or all in a connection's list, without a response. `detail` may be NULL. */
void carried_fail(Wire *wire, Flight *flight, Ending ending, const char *detail, int64_t finish_ns);
void carried_fail_all(Wire *wire, ListNode *exchanges, Ending ending);

/* How a request ends whose time has run out. */
Ending carried_ending_at_expiry(const Wire *wire, const Flight *flight);

/* Which idempotent requests without a byte of response go again, on the connection made anew. */
typedef enum { RETRY_NONE, RETRY_ONCE, RETRY_ALL } Retry;

bool carried_may_retry(const Flight *flight, Retry retry);

/* After a close: parks again what was on the wire and may be retried, and ends the rest. */
void carried_clear(Wire *wire, Connection *connection, Ending ending, const char *detail,
                   Retry retry);
