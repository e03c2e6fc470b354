/* Who holds a connection, what it borrows, what its holder is told, and how it ends. */
#pragma once

#include <assert.h>

#include "tcp/state.h"

/* The connection of a socket that the caller holds. */
static inline TcpConnection *tcp_held(const TcpStack *stack, int socket)
{
    assert((uint32_t)socket < stack->table.slot_count);
    TcpConnection *connection = tcp_table_at(&stack->table, (uint32_t)socket);
    assert(connection->holder == HOLDER_CALLER);
    return connection;
}

void tcp_borrow_traffic(TcpStack *stack, TcpConnection *connection);

/* Makes sure that the connection has its TcpTraffic. */
static inline TcpTraffic *tcp_wake(TcpStack *stack, TcpConnection *connection)
{
    if (!connection->traffic)
        tcp_borrow_traffic(stack, connection);
    return connection->traffic;
}

/* Sets the connection's timer and gives back what it no longer needs, which may be all of it. */
void tcp_settle(TcpStack *stack, TcpConnection *connection);

/* Has the next flush look at the connection. */
static inline void tcp_want_output(TcpStack *stack, TcpTraffic *traffic)
{
    if (list_is_empty(&traffic->output))
        list_append(&stack->output, &traffic->output);
}

/* Queues an event, if the connection has an owner. */
static inline void tcp_notify(TcpStack *stack, TcpConnection *connection, bool is_readable)
{
    TcpTraffic *traffic = connection->traffic;
    if (!connection->has_owner)
        return;
    traffic->became_readable |= is_readable;
    if (list_is_empty(&traffic->event))
        list_append(&stack->events, &traffic->event);
}

/* Moves to STATE_CLOSED without a word to the peer. `error` is 0 for an orderly end. */
void tcp_end(TcpStack *stack, TcpConnection *connection, int error);

/* Ends an open connection, and has the next flush send the peer a reset. */
void tcp_reset(TcpStack *stack, TcpConnection *connection);

/* Queues the FINs of HOLDER_CLOSE_QUEUE whose turn has come. */
void tcp_resume_closing(TcpStack *stack);

/* Frees a connection of HOLDER_TIME_WAIT. Unlike the others, it wakes and settles by itself. */
void tcp_forget(TcpStack *stack, TcpConnection *connection);

/* Forgets the connections whose TIME_WAIT is over. Returns when the next one's is. */
int64_t tcp_expire_time_wait(TcpStack *stack);
