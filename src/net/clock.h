/* Time. Every `_ns` instant in tactus is on the monotonic clock unless its name says `unix`. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/units.h"

static inline int64_t clock_from_timespec(struct timespec time)
{
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline struct timespec clock_to_timespec(int64_t time_ns)
{
    return (struct timespec){time_ns / NS_PER_S, time_ns % NS_PER_S};
}

static inline int64_t clock_read_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return clock_from_timespec(time);
}

static inline int64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* The wall clock minus the monotonic clock. It changes only when someone steps the wall clock. */
int64_t clock_unix_offset_ns(void);
