/* How fast we may send, and what to send again. */
#pragma once

#include "tcp/state.h"

/* Sets out when the handshake has ended. */
void tcp_recovery_begin(TcpStack *stack, TcpConnection *connection);

/* The retransmission timeout, with its backoff. */
int64_t tcp_recovery_timeout_ns(const TcpConnection *connection);

/*
 * Takes a segment that came while something was in flight. `unacknowledged` has already moved on by
 * `acknowledged_bytes`. A duplicate is a segment that says nothing new (RFC 5681, 2).
 */
void tcp_recovery_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment,
                       uint32_t acknowledged_bytes, bool is_duplicate);

/* The timers `suspicion_ns` and `timeout_ns` have run out with something in flight. */
void tcp_recovery_suspect(TcpConnection *connection);
void tcp_recovery_time_out(TcpConnection *connection);

/* Whether the congestion window has room for another segment. */
bool tcp_recovery_allows(const TcpConnection *connection);

/* In a recovery: the next stretch to send again, which is empty if none may go now. */
TcpRange tcp_recovery_next_lost(const TcpConnection *connection);

/* Notes that these numbers have gone, for the first time or again, and moves `send_next`. */
void tcp_recovery_note_sent(TcpStack *stack, TcpConnection *connection, TcpRange sent);

/* Takes all that is on its way for lost, though not to congestion. */
void tcp_recovery_resend_all(TcpConnection *connection);
