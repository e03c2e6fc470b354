/*
 * Coarse timers that cost almost nothing to set: a circle of lists, one for each tick of about a
 * millisecond. TCP puts its timers off with nearly every packet, so a timer here is only ever moved
 * to an earlier time. It may therefore ring early, and its owner then sets it again.
 */
#pragma once

#include "base/bounds.h"
#include "base/list.h"

enum { TCP_WHEEL_SLOTS = 1024 };

typedef struct {
    ListNode node;
    int64_t at_ns; /* NEVER_NS while it is not set */
} TcpTimer;

typedef struct {
    int64_t tick;       /* the ticks before this one have been run */
    int64_t first_tick; /* no timer is in an earlier one */
    size_t count;
    ListNode slots[TCP_WHEEL_SLOTS];
} TcpWheel;

void tcp_wheel_init(TcpWheel *wheel, int64_t now_ns);

/* Makes the timer ring no later than the first tick after `at_ns`. */
void tcp_wheel_hasten(TcpWheel *wheel, TcpTimer *timer, int64_t at_ns);

/* Harmless on a timer that is not set. */
void tcp_wheel_cancel(TcpWheel *wheel, TcpTimer *timer);

/* Removes and returns a timer whose tick has come, or NULL. */
TcpTimer *tcp_wheel_take_due(TcpWheel *wheel, int64_t now_ns);

/* When the next timer rings, or NEVER_NS. */
int64_t tcp_wheel_next_ns(TcpWheel *wheel);
