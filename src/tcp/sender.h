/* Our stream: the bytes that the caller has queued, kept until the peer acknowledges them. */
#pragma once

#include "tcp/state.h"

/* Takes the acknowledgement and the window of a believed segment, in STATE_OPEN. */
void tcp_sender_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment);

/* Makes the connection's segments fit the stack's path MTU. Returns whether they did not. */
bool tcp_sender_fit_path(const TcpStack *stack, TcpConnection *connection);
