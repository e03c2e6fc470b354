#include "serve/serve.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "net/clock.h"
#include "net/socket.h"

enum { ACCEPTS_PER_TURN = 64 };
#define ACCEPT_RETRY_NS (50 * NS_PER_MS)

/* A socket on its way to another thread. */
typedef struct {
    int fd;
    TlsContext *tls;
} Arrival;

typedef struct {
    Peers peers;
    Serve *serve;
    pthread_t id;
    pthread_mutex_t lock;
    Buffer arrivals; /* under the lock */
} ServeThread;

/*
 * The first thread accepts for all. With SO_REUSEPORT the kernel would spread connections by a
 * hash, so unevenly, and would let a second server share the port unnoticed.
 */
struct Serve {
    int listener_fds[SERVE_MAX_LISTENERS];
    ServeSettings settings;
    ServeThread *threads;
    size_t opened, running; /* of the threads */
    atomic_bool stopping;

    int64_t retry_ns; /* when to accept again after a failure, or INT64_MAX */
    bool has_complained;
};

/* Accepting */

static ServeThread *least_loaded(Serve *serve)
{
    ServeThread *best = serve->threads;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < serve->opened; i++) {
        size_t count = atomic_load_explicit(&serve->threads[i].peers.count, memory_order_relaxed);
        if (count < fewest) {
            best = &serve->threads[i];
            fewest = count;
        }
    }
    return best;
}

static void assign(Serve *serve, Arrival arrival)
{
    ServeThread *thread = least_loaded(serve);
    atomic_fetch_add_explicit(&thread->peers.count, 1, memory_order_relaxed);
    if (thread == serve->threads) {
        peers_adopt(&thread->peers, arrival.fd, arrival.tls);
        return;
    }
    pthread_mutex_lock(&thread->lock);
    bool is_first = !thread->arrivals.length;
    buffer_append(&thread->arrivals, (Span){(const char *)&arrival, sizeof arrival});
    pthread_mutex_unlock(&thread->lock);
    if (is_first)
        poller_wake(&thread->peers.poller);
}

static void adopt_arrivals(ServeThread *thread)
{
    pthread_mutex_lock(&thread->lock);
    Buffer arrivals = thread->arrivals;
    thread->arrivals = (Buffer){0};
    pthread_mutex_unlock(&thread->lock);
    for (size_t offset = 0; offset < arrivals.length; offset += sizeof(Arrival)) {
        Arrival arrival;
        memcpy(&arrival, arrivals.data + offset, sizeof arrival);
        peers_adopt(&thread->peers, arrival.fd, arrival.tls);
    }
    buffer_free(&arrivals);
}

/* Connections wait in the kernel's queue, and no event will tell when there is room for them. */
static void postpone_accepting(Serve *serve, int number)
{
    if (!serve->has_complained && cause_of_errno(number) == CAUSE_LOCAL_RESOURCES) {
        text_complain("new connections must wait until others close: %s (see ulimit -Hn)",
                      strerror(number));
        serve->has_complained = true;
    }
    if (serve->retry_ns == INT64_MAX)
        serve->retry_ns = serve->threads->peers.now_ns + ACCEPT_RETRY_NS;
}

static void accept_some(Serve *serve, size_t listener)
{
    int *listener_fd = &serve->listener_fds[listener];
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = socket_accept(*listener_fd);
        if (fd >= 0) {
            assign(serve, (Arrival){fd, serve->settings.listeners[listener].tls});
        } else if (errno != ECONNABORTED) {
            if (errno != EAGAIN)
                postpone_accepting(serve, errno);
            return;
        }
    }
    poller_repeat(&serve->threads->peers.poller, *listener_fd, listener_fd);
}

static void retry_accepting(Serve *serve)
{
    if (serve->threads->peers.now_ns < serve->retry_ns)
        return;
    serve->retry_ns = INT64_MAX;
    for (size_t i = 0; i < serve->settings.listener_count; i++)
        accept_some(serve, i);
}

/* A thread */

static void handle(ServeThread *thread, PollerEvent event)
{
    Serve *serve = thread->serve;
    for (size_t i = 0; i < SERVE_MAX_LISTENERS; i++) {
        if (event.owner == &serve->listener_fds[i]) {
            accept_some(serve, i);
            return;
        }
    }
    if (event.owner)
        peers_handle(&thread->peers, event);
    else
        adopt_arrivals(thread);
}

static void *run_thread(void *argument)
{
    ServeThread *thread = argument;
    Serve *serve = thread->serve;
    Peers *peers = &thread->peers;
    bool accepts = thread == serve->threads;
    prctl(PR_SET_TIMERSLACK, 1UL); /* so that /delay is on time */
    while (!atomic_load_explicit(&serve->stopping, memory_order_relaxed)) {
        int64_t next_ns = deadlines_next_ns(&peers->timers);
        if (accepts && serve->retry_ns < next_ns)
            next_ns = serve->retry_ns;
        int count =
            poller_wait(&peers->poller, next_ns == INT64_MAX ? next_ns : next_ns - clock_now_ns());
        peers->now_ns = clock_now_ns();
        outlet_set_date(peers->outlet, time(NULL));
        for (int i = 0; i < count; i++)
            handle(thread, poller_event(&peers->poller, i));
        peers_expire(peers);
        if (accepts)
            retry_accepting(serve);
    }
    return NULL;
}

/* Starting and stopping */

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool open_threads(Serve *serve, Error *error)
{
    for (; serve->opened < serve->settings.threads; serve->opened++) {
        ServeThread *thread = &serve->threads[serve->opened];
        if (!peers_open(&thread->peers, serve->settings.timeouts, error))
            return false;
        thread->serve = serve;
        pthread_mutex_init(&thread->lock, NULL);
    }
    return true;
}

static bool open_listeners(Serve *serve, ServeListener *listeners, Error *error)
{
    for (size_t i = 0; i < serve->settings.listener_count; i++) {
        int *fd = &serve->listener_fds[i];
        *fd = socket_listen(&listeners[i].address, error);
        if (*fd < 0)
            return false;
        if (!poller_watch(&serve->threads->peers.poller, *fd, fd))
            return error_set(error, "cannot watch a listener: %s", strerror(errno));
    }
    return true;
}

static bool start_threads(Serve *serve, Error *error)
{
    for (; serve->running < serve->opened; serve->running++) {
        ServeThread *thread = &serve->threads[serve->running];
        int number = pthread_create(&thread->id, NULL, run_thread, thread);
        if (number)
            return error_set(error, "cannot start a thread: %s", strerror(number));
    }
    return true;
}

Serve *serve_start(ServeSettings *settings, Error *error)
{
    raise_descriptor_limit();
    Serve *serve = memory_new(1, sizeof *serve);
    serve->settings = *settings;
    serve->threads = memory_new(settings->threads, sizeof *serve->threads);
    serve->retry_ns = INT64_MAX;
    for (size_t i = 0; i < SERVE_MAX_LISTENERS; i++)
        serve->listener_fds[i] = -1;
    if (open_threads(serve, error) && open_listeners(serve, settings->listeners, error) &&
        start_threads(serve, error))
        return serve;
    serve_stop(serve);
    return NULL;
}

void serve_stop(Serve *serve)
{
    atomic_store(&serve->stopping, true);
    for (size_t i = 0; i < serve->running; i++)
        poller_wake(&serve->threads[i].peers.poller);
    for (size_t i = 0; i < serve->running; i++)
        pthread_join(serve->threads[i].id, NULL);
    for (size_t i = 0; i < SERVE_MAX_LISTENERS; i++)
        if (serve->listener_fds[i] >= 0)
            close(serve->listener_fds[i]);
    for (size_t i = 0; i < serve->opened; i++) {
        adopt_arrivals(&serve->threads[i]);
        peers_close(&serve->threads[i].peers);
        pthread_mutex_destroy(&serve->threads[i].lock);
    }
    free(serve->threads);
    free(serve);
}
