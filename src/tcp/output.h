/* The segments that go without waiting for tcp_flush. If the wire has no room, none goes. */
#pragma once

#include "tcp/state.h"

/* Sends a bare acknowledgement. Returns whether it went. */
bool tcp_output_acknowledgement(TcpStack *stack, TcpConnection *connection);

/* Answers a segment with a reset, unless it is one. Returns whether the answer went. */
bool tcp_output_refusal(TcpStack *stack, const TcpSegment *segment);
