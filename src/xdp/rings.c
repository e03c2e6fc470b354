/*
 * A queue has one area of frames, and two rings that all of its sockets share: the fill ring gives
 * the kernel empty frames to receive into, and the completion ring gives back those that were sent.
 * The area begins with the frames for receiving, and then has those of each thread that sends
 * there.
 */
#include "xdp/rings.h"

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xdp/xsk.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "net/clock.h"

enum {
    FRAME_BYTES = 2048,
    RECEIVE_FRAMES = 4096, /* for each queue */
    SEND_FRAMES = 512,     /* for each thread */

    SENDS_IN_A_ROW = 256,

    /* The longest that IP can describe, with its stamp. */
    JOINED_BYTES = FILTER_STAMP_BYTES + TCP_ETHERNET_BYTES + 40 + UINT16_MAX,

    /* XDP_USE_SG and XDP_PKT_CONTD, which are newer than Debian 12's headers. */
    BIND_FOR_PIECES = 1 << 4,
    PIECE_FOLLOWS = 1 << 0,

    /* The kernel frees a queue only a moment after the previous run has closed its sockets. */
    BUSY_PATIENCE_NS = 2 * NS_PER_S,
    BUSY_RETRY_US = 5000,
};

typedef struct {
    char *area;
    size_t area_bytes;
    struct xsk_umem *umem;
    atomic_bool *is_sending; /* for each frame after those for receiving */

    pthread_mutex_t lock; /* over these two */
    struct xsk_ring_prod fill;
    struct xsk_ring_cons completions;
} Queue;

/* One thread's socket on one queue. */
typedef struct {
    _Alignas(64) struct xsk_ring_cons incoming;
    struct xsk_socket *socket;
    Queue *queue;
} Inlet;

struct ThreadRings {
    _Alignas(64) Inlet *inlets;
    uint32_t queue_count;

    uint8_t *joined; /* room for a packet that came in pieces, made on need */

    Inlet *outlet; /* the one whose socket also sends */
    struct xsk_ring_prod outgoing;
    uint32_t first_frame; /* among its queue's frames for sending */
    uint32_t turn;        /* which of its frames is next */
    uint32_t unannounced; /* frames in `outgoing` that the kernel has not been told of */
    uint32_t allowance;   /* how many more the wire takes before the next rings_allow */
};

struct Rings {
    uint32_t queue_count, thread_count;
    Queue *queues;
    ThreadRings *threads;
};

/* Opening and closing. */

static bool succeeded(int negative_errno)
{
    errno = -negative_errno;
    return !negative_errno;
}

static bool make_area(Queue *queue, uint32_t senders)
{
    uint32_t completion_room = SEND_FRAMES;
    while (completion_room < senders * SEND_FRAMES)
        completion_room *= 2;
    queue->is_sending = memory_new(completion_room, sizeof *queue->is_sending);
    size_t bytes = (RECEIVE_FRAMES + (size_t)senders * SEND_FRAMES) * FRAME_BYTES;
    void *area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return false;
    madvise(area, bytes, MADV_HUGEPAGE);
    queue->area = area;
    queue->area_bytes = bytes;
    /* The kernel reports its progress late, so a ring that just held all frames could seem full. */
    struct xsk_umem_config config = {
        .fill_size = 2 * RECEIVE_FRAMES, .comp_size = completion_room, .frame_size = FRAME_BYTES};
    if (!succeeded(xsk_umem__create(&queue->umem, area, bytes, &queue->fill, &queue->completions,
                                    &config)))
        return false;
    uint32_t at = 0;
    xsk_ring_prod__reserve(&queue->fill, RECEIVE_FRAMES, &at);
    for (uint32_t i = 0; i < RECEIVE_FRAMES; i++)
        *xsk_ring_prod__fill_addr(&queue->fill, at + i) = (uint64_t)i * FRAME_BYTES;
    xsk_ring_prod__submit(&queue->fill, RECEIVE_FRAMES);
    return true;
}

static void close_queue(Rings *rings, uint32_t number)
{
    for (uint32_t i = 0; i < rings->thread_count; i++) {
        Inlet *inlet = &rings->threads[i].inlets[number];
        xsk_socket__delete(inlet->socket);
        inlet->socket = NULL;
    }
    Queue *queue = &rings->queues[number];
    xsk_umem__delete(queue->umem);
    if (queue->area)
        munmap(queue->area, queue->area_bytes);
    free(queue->is_sending);
    *queue = (Queue){.lock = PTHREAD_MUTEX_INITIALIZER};
}

/* Without a flag for either, the kernel binds for zero copy if the driver can, and else copies. */
static bool open_queue(Rings *rings, uint32_t number, const char *name, const Filter *filter)
{
    Queue *queue = &rings->queues[number];
    if (!make_area(queue,
                   (rings->thread_count + rings->queue_count - 1 - number) / rings->queue_count))
        return false;
    const struct xsk_socket_config config = {
        .rx_size = RECEIVE_FRAMES,
        .tx_size = 2 * SEND_FRAMES,
        .libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
        .bind_flags = XDP_USE_NEED_WAKEUP | (filter->is_generic ? BIND_FOR_PIECES : 0)};
    for (uint32_t i = 0; i < rings->thread_count; i++) {
        ThreadRings *own = &rings->threads[i];
        Inlet *inlet = &own->inlets[number];
        inlet->queue = queue;
        if (!succeeded(xsk_socket__create(&inlet->socket, name, number, queue->umem,
                                          &inlet->incoming,
                                          inlet == own->outlet ? &own->outgoing : NULL, &config)) ||
            !filter_add_socket(filter, number, i, xsk_socket__fd(inlet->socket)))
            return false;
    }
    return true;
}

Rings *rings_open(const Interface *interface, const Filter *filter)
{
    uint32_t queues = interface->queue_count, threads = filter->spec.threads;
    assert(queues && threads);
    Rings *rings = memory_new(1, sizeof *rings);
    *rings =
        (Rings){.queue_count = queues,
                .thread_count = threads,
                .queues = memory_new(queues, sizeof(Queue)),
                .threads = memory_aligned(_Alignof(ThreadRings), threads * sizeof(ThreadRings))};
    for (uint32_t i = 0; i < queues; i++)
        pthread_mutex_init(&rings->queues[i].lock, NULL);
    for (uint32_t i = 0; i < threads; i++) {
        Inlet *inlets = memory_aligned(_Alignof(Inlet), queues * sizeof(Inlet));
        rings->threads[i] = (ThreadRings){.inlets = inlets,
                                          .queue_count = queues,
                                          .outlet = &inlets[i % queues],
                                          .first_frame = i / queues * SEND_FRAMES,
                                          .allowance = SENDS_IN_A_ROW};
    }
    int64_t give_up_ns = clock_now_ns() + BUSY_PATIENCE_NS;
    for (uint32_t i = 0; i < queues; i++) {
        while (!open_queue(rings, i, interface->name, filter)) {
            int number = errno;
            if (number != EBUSY || clock_now_ns() > give_up_ns) {
                rings_close(rings);
                errno = number;
                return NULL;
            }
            close_queue(rings, i);
            usleep(BUSY_RETRY_US);
        }
    }
    return rings;
}

void rings_close(Rings *rings)
{
    if (!rings)
        return;
    for (uint32_t i = 0; i < rings->queue_count; i++)
        close_queue(rings, i);
    for (uint32_t i = 0; i < rings->thread_count; i++) {
        free(rings->threads[i].inlets);
        free(rings->threads[i].joined);
    }
    free(rings->threads);
    free(rings->queues);
    free(rings);
}

static int descriptor_of(const Inlet *inlet)
{
    return xsk_socket__fd(inlet->socket);
}

ThreadRings *rings_of_thread(Rings *rings, uint32_t thread)
{
    assert(thread < rings->thread_count);
    return &rings->threads[thread];
}

/* Receiving. */

static void give_back(Inlet *inlet, uint32_t first, uint32_t count)
{
    Queue *queue = inlet->queue;
    uint32_t at = 0;
    pthread_mutex_lock(&queue->lock);
    uint32_t reserved = xsk_ring_prod__reserve(&queue->fill, count, &at);
    assert(reserved == count);
    for (uint32_t i = 0; i < reserved; i++)
        *xsk_ring_prod__fill_addr(&queue->fill, at + i) =
            xsk_ring_cons__rx_desc(&inlet->incoming, first + i)->addr;
    xsk_ring_cons__release(&inlet->incoming, count);
    xsk_ring_prod__submit(&queue->fill, count);
    pthread_mutex_unlock(&queue->lock);
    if (xsk_ring_prod__needs_wakeup(&queue->fill))
        recv(descriptor_of(inlet), NULL, 0, MSG_DONTWAIT);
}

/* The packet that begins at this place in the ring, which moves on to the packet's last piece. */
static Span take_packet(ThreadRings *own, const Inlet *inlet, uint32_t *place)
{
    const struct xdp_desc *piece = xsk_ring_cons__rx_desc(&inlet->incoming, *place);
    if (!(piece->options & PIECE_FOLLOWS))
        return (Span){inlet->queue->area + piece->addr, piece->len};
    if (!own->joined)
        own->joined = memory_new(JOINED_BYTES, 1);
    for (size_t length = 0;; piece = xsk_ring_cons__rx_desc(&inlet->incoming, ++*place)) {
        size_t more = min_u64(piece->len, JOINED_BYTES - length);
        memcpy(own->joined + length, inlet->queue->area + piece->addr, more);
        length += more;
        if (!(piece->options & PIECE_FOLLOWS))
            return (Span){(const char *)own->joined, length};
    }
}

static int64_t receive_from(ThreadRings *own, Inlet *inlet, TcpStack *stack)
{
    enum { LOOK_AHEAD = 8, SMALL_FRAME_BYTES = 192 };
    uint32_t first = 0, count = xsk_ring_cons__peek(&inlet->incoming, RECEIVE_FRAMES, &first);
    if (!count)
        return NEVER_NS;
    const char *area = inlet->queue->area;
    int64_t oldest_ns = NEVER_NS;
    for (uint32_t place = first, fetched = 0; place - first < count; place++) {
        /* Another CPU or the card wrote the frames, so none is in our cache. */
        for (; fetched < count && fetched <= place - first + LOOK_AHEAD; fetched++)
            memory_prefetch(area + xsk_ring_cons__rx_desc(&inlet->incoming, first + fetched)->addr,
                            SMALL_FRAME_BYTES);
        Span packet = take_packet(own, inlet, &place);
        int64_t stamp_ns;
        memcpy(&stamp_ns, packet.data, FILTER_STAMP_BYTES);
        oldest_ns = min_ns(oldest_ns, stamp_ns);
        tcp_input(stack, (const uint8_t *)packet.data + FILTER_STAMP_BYTES,
                  packet.length - FILTER_STAMP_BYTES, stamp_ns);
    }
    give_back(inlet, first, count);
    return oldest_ns;
}

int64_t rings_receive(ThreadRings *own, TcpStack *stack)
{
    int64_t oldest_ns = NEVER_NS;
    for (uint32_t i = 0; i < own->queue_count; i++)
        oldest_ns = min_ns(oldest_ns, receive_from(own, &own->inlets[i], stack));
    return oldest_ns;
}

void rings_watch(const ThreadRings *own, struct pollfd *entries)
{
    for (uint32_t i = 0; i < own->queue_count; i++)
        entries[i] = (struct pollfd){.fd = descriptor_of(&own->inlets[i]), .events = POLLIN};
}

uint64_t rings_dropped(const ThreadRings *own)
{
    uint64_t dropped = 0;
    for (uint32_t i = 0; i < own->queue_count; i++) {
        struct xdp_statistics counts = {0};
        getsockopt(descriptor_of(&own->inlets[i]), SOL_XDP, XDP_STATISTICS, &counts,
                   &(socklen_t){sizeof counts});
        dropped += counts.rx_dropped + counts.rx_ring_full;
    }
    return dropped;
}

/* Sending. */

/* Frees the frames that have left, whichever thread they belong to. */
static void collect_completions(Queue *queue)
{
    uint32_t first = 0;
    pthread_mutex_lock(&queue->lock);
    uint32_t count = xsk_ring_cons__peek(&queue->completions, UINT32_MAX, &first);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t frame = *xsk_ring_cons__comp_addr(&queue->completions, first + i) / FRAME_BYTES;
        atomic_store_explicit(&queue->is_sending[frame - RECEIVE_FRAMES], false,
                              memory_order_release);
    }
    xsk_ring_cons__release(&queue->completions, count);
    pthread_mutex_unlock(&queue->lock);
}

static bool is_sending(const Queue *queue, uint32_t frame)
{
    return atomic_load_explicit(&queue->is_sending[frame], memory_order_acquire);
}

static bool has_outgoing(ThreadRings *own)
{
    return xsk_prod_nb_free(&own->outgoing, own->outgoing.size) < own->outgoing.size;
}

bool rings_send(ThreadRings *own)
{
    if (own->unannounced)
        xsk_ring_prod__submit(&own->outgoing, own->unannounced);
    own->unannounced = 0;
    if (!has_outgoing(own))
        return true;
    /* A call that fails has dropped a frame, which TCP sends again, or has left it in the ring. */
    if (xsk_ring_prod__needs_wakeup(&own->outgoing))
        send(descriptor_of(own->outlet), NULL, 0, MSG_DONTWAIT);
    /* Once the newest frame has left, begin again with the first, which is still in the cache. */
    Queue *queue = own->outlet->queue;
    collect_completions(queue);
    if (!is_sending(queue, own->first_frame + (own->turn + SEND_FRAMES - 1) % SEND_FRAMES))
        own->turn = 0;
    return !has_outgoing(own);
}

static uint32_t next_frame(const ThreadRings *own)
{
    return own->first_frame + own->turn;
}

static uint64_t offset_of(uint32_t send_frame)
{
    return (RECEIVE_FRAMES + (uint64_t)send_frame) * FRAME_BYTES;
}

static uint8_t *reserve_frame(void *context)
{
    ThreadRings *own = context;
    Queue *queue = own->outlet->queue;
    if (own->unannounced == RINGS_BATCH)
        rings_send(own);
    if (is_sending(queue, next_frame(own)))
        collect_completions(queue);
    if (!own->allowance || is_sending(queue, next_frame(own)))
        return NULL;
    return (uint8_t *)queue->area + offset_of(next_frame(own));
}

static void commit_frame(void *context, size_t frame_bytes)
{
    ThreadRings *own = context;
    uint32_t at = 0, reserved = xsk_ring_prod__reserve(&own->outgoing, 1, &at);
    assert(reserved);
    *xsk_ring_prod__tx_desc(&own->outgoing, at) =
        (struct xdp_desc){.addr = offset_of(next_frame(own)), .len = (uint32_t)frame_bytes};
    atomic_store_explicit(&own->outlet->queue->is_sending[next_frame(own)], true,
                          memory_order_relaxed);
    own->turn = (own->turn + 1) % SEND_FRAMES;
    own->allowance--;
    own->unannounced += reserved;
}

void rings_allow(ThreadRings *own)
{
    own->allowance = SENDS_IN_A_ROW;
}

TcpWire rings_wire(ThreadRings *own)
{
    return (TcpWire){.context = own, .reserve = reserve_frame, .commit = commit_frame};
}
