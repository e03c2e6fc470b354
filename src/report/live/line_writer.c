#include "report/live/line_writer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "net/clock.h"

enum { FULL_BYTES = 1 << 20 };

struct Outlet {
    int descriptor;
    pthread_t thread;
    pthread_mutex_t lock; /* over all that follows; never held during a write */
    pthread_cond_t changed;
    Buffer waiting;
    uint64_t writes; /* how many have returned */
    int failure;
    bool closing, finished;
    bool abandoned; /* nobody waits for the thread, which frees the outlet if it ever returns */
};

static void release(Outlet *outlet)
{
    buffer_free(&outlet->waiting);
    pthread_cond_destroy(&outlet->changed);
    pthread_mutex_destroy(&outlet->lock);
    free(outlet);
}

/* Whole lines in pieces that a pipe takes at once, so that other writers cannot split a line. */
static int write_some(int descriptor, Span *rest)
{
    const char *end = rest->length > PIPE_BUF ? memrchr(rest->data, '\n', PIPE_BUF) : NULL;
    size_t length = end ? (size_t)(end + 1 - rest->data) : rest->length;
    ssize_t written = write(descriptor, rest->data, length < PIPE_BUF ? length : PIPE_BUF);
    if (written >= 0)
        span_take(rest, (size_t)written);
    else if (errno == EAGAIN)
        poll(&(struct pollfd){descriptor, POLLOUT, 0}, 1, -1);
    else if (errno != EINTR)
        return errno;
    return 0;
}

/* Called and left with the lock held. */
static void write_waiting(Outlet *outlet)
{
    Buffer taken = outlet->waiting;
    outlet->waiting = (Buffer){0};
    for (Span rest = buffer_span(&taken); rest.length && !outlet->failure && !outlet->abandoned;) {
        pthread_mutex_unlock(&outlet->lock);
        int failure = write_some(outlet->descriptor, &rest);
        pthread_mutex_lock(&outlet->lock);
        outlet->failure = failure;
        outlet->writes++;
    }
    buffer_free(&taken);
}

static void *keep_writing(void *self)
{
    Outlet *outlet = self;
    pthread_mutex_lock(&outlet->lock);
    while (outlet->waiting.length || !outlet->closing) {
        if (outlet->waiting.length)
            write_waiting(outlet);
        else
            pthread_cond_wait(&outlet->changed, &outlet->lock);
    }
    if (close(outlet->descriptor) != 0 && !outlet->failure)
        outlet->failure = errno;
    bool abandoned = outlet->abandoned;
    outlet->finished = true;
    pthread_cond_signal(&outlet->changed);
    pthread_mutex_unlock(&outlet->lock);
    if (abandoned)
        release(outlet);
    return NULL;
}

bool outlet_start_thread(pthread_t *thread, void *(*work)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return !failure;
}

Outlet *outlet_open(int descriptor)
{
    Outlet *outlet = memory_new(1, sizeof *outlet);
    outlet->descriptor = descriptor;
    pthread_mutex_init(&outlet->lock, NULL);
    pthread_cond_init(&outlet->changed, NULL);
    if (outlet_start_thread(&outlet->thread, keep_writing, outlet))
        return outlet;
    close(descriptor);
    release(outlet);
    return NULL;
}

void outlet_send(Outlet *outlet, Span lines)
{
    pthread_mutex_lock(&outlet->lock);
    buffer_append(&outlet->waiting, lines);
    pthread_mutex_unlock(&outlet->lock);
    pthread_cond_signal(&outlet->changed);
}

bool outlet_is_full(Outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    bool full = outlet->waiting.length >= FULL_BYTES;
    pthread_mutex_unlock(&outlet->lock);
    return full;
}

bool outlet_is_deserted(Outlet *outlet)
{
    pthread_mutex_lock(&outlet->lock);
    bool deserted = outlet->failure == EPIPE;
    pthread_mutex_unlock(&outlet->lock);
    return deserted;
}

int outlet_close(Outlet *outlet, int64_t patience_ns)
{
    pthread_mutex_lock(&outlet->lock);
    outlet->closing = true;
    pthread_cond_signal(&outlet->changed);
    while (!outlet->finished) {
        uint64_t writes = outlet->writes;
        struct timespec limit = clock_to_timespec(clock_now_ns() + patience_ns);
        int waited =
            pthread_cond_clockwait(&outlet->changed, &outlet->lock, CLOCK_MONOTONIC, &limit);
        if (waited == ETIMEDOUT && !outlet->finished && outlet->writes == writes) {
            outlet->abandoned = true;
            pthread_detach(outlet->thread);
            pthread_mutex_unlock(&outlet->lock);
            return ETIMEDOUT;
        }
    }
    pthread_mutex_unlock(&outlet->lock);
    pthread_join(outlet->thread, NULL);
    int failure = outlet->failure;
    release(outlet);
    return failure;
}
