/* The peer's stream: putting it in order, offering a window for it, and acknowledging it. */
#pragma once

#include "tcp/state.h"

/* The most that may wait unread. */
static inline uint32_t tcp_receiver_capacity(const TcpStack *stack, const TcpConnection *connection)
{
    uint32_t window_bytes = stack->config.window_bytes;
    return connection->scales_windows ? window_bytes : min_u32(window_bytes, UINT16_MAX);
}

/* How many bytes past `receive_next` we would take. */
static inline uint32_t tcp_receiver_room(const TcpStack *stack, const TcpConnection *connection)
{
    return tcp_receiver_capacity(stack, connection) - connection->traffic->receiver.unread_bytes;
}

/* Takes the payload and FIN of a segment that touches the window. */
void tcp_receiver_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment,
                       int64_t stamp_ns);

/* Has the next flush send an acknowledgement, alone if nothing else goes. */
void tcp_receiver_acknowledge(TcpStack *stack, TcpConnection *connection);

/* Fills in the acknowledgement, window and SACK blocks of a segment that is about to go. */
void tcp_receiver_describe(const TcpStack *stack, const TcpConnection *connection,
                           TcpSegment *segment, TcpRange sacks[static TCP_SACK_BLOCKS_MAX]);

/* Notes that such a segment has gone. */
void tcp_receiver_note_sent(const TcpStack *stack, TcpConnection *connection,
                            const TcpSegment *segment);
