#include "net/clock.h"

enum { OFFSET_TRIES = 4 };

int64_t clock_unix_offset_ns(void)
{
    /* The thread can lose its CPU between two readings, so the tightest of a few tries counts. */
    int64_t offset_ns = 0, tightest_ns = INT64_MAX;
    for (int i = 0; i < OFFSET_TRIES; i++) {
        int64_t before_ns = clock_now_ns(), unix_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t width_ns = clock_now_ns() - before_ns;
        if (width_ns < tightest_ns) {
            tightest_ns = width_ns;
            offset_ns = unix_ns - (before_ns + width_ns / 2);
        }
    }
    return offset_ns;
}
