/*
 * Writes "nap" to standard error when a thread that polls sockets sleeps without watching them, and
 * "spin" when it polls them in vain many times in a row without sleeping.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { SPIN_POLLS = 8 };

static _Thread_local bool has_polled;
static _Thread_local int vain_polls;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int epoll_wait(int fd, struct epoll_event *events, int most, int timeout_ms)
{
    int count = (int)syscall(SYS_epoll_pwait, fd, events, most, timeout_ms, NULL, 0);
    has_polled = true;
    vain_polls = count || timeout_ms ? 0 : vain_polls + 1;
    if (vain_polls == SPIN_POLLS)
        fputs("spin\n", stderr);
    return count;
}

int epoll_pwait2(int fd, struct epoll_event *events, int most, const struct timespec *timeout,
                 const sigset_t *signals)
{
    vain_polls = 0;
    return (int)syscall(SYS_epoll_pwait2, fd, events, most, timeout, signals, _NSIG / 8);
}

int nanosleep(const struct timespec *length, struct timespec *left)
{
    if (has_polled)
        fputs("nap\n", stderr);
    return (int)syscall(SYS_nanosleep, length, left);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
