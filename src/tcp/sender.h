/* Our stream: the bytes that the caller has queued, kept until the peer acknowledges them. */
#pragma once

#include "tcp/state.h"

/* Takes the acknowledgement and the window of a believed segment, in STATE_OPEN. */
void tcp_sender_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment);
