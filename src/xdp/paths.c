#include "xdp/paths.h"

#include <errno.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/clock.h"
#include "tcp/ip.h"

enum {
    FIRST_SLOTS = 16,
    /* How long the kernel's answer stands, while it seeks the next hop and after a failure. */
    SEEKING_NS = 500 * NS_PER_US,
    FAILED_NS = NS_PER_S,
};

typedef struct {
    uint64_t to[2], source[2];
    uint32_t family, port;
} Ends;

struct Path {
    Ends ends;
    Way way;
    int failure; /* an errno, or 0 once the way is known */
    int64_t ask_again_ns;
};

static Ends ends_of(const Address *to, const Address *source)
{
    Ends ends = {.family = to->any.sa_family, .port = ip_port(to)};
    Span ip = ip_bytes(to);
    memcpy(ends.to, ip.data, ip.length);
    if (source) {
        ip = ip_bytes(source);
        memcpy(ends.source, ip.data, ip.length);
    }
    return ends;
}

static Path **slot_for(const Paths *paths, const Ends *ends)
{
    uint64_t to = random_at(ends->to[0] + ends->port, ends->to[1]);
    for (size_t place = random_at(to + ends->source[0], ends->source[1]);; place++) {
        Path **slot = &paths->slots[place & (paths->slot_count - 1)];
        if (!*slot || memcmp(&(*slot)->ends, ends, sizeof *ends) == 0)
            return slot;
    }
}

static void grow(Paths *paths)
{
    Paths old = *paths;
    paths->slot_count = max_u64(FIRST_SLOTS, 2 * old.slot_count);
    paths->slots = memory_new(paths->slot_count, sizeof(Path *));
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i])
            *slot_for(paths, &old.slots[i]->ends) = old.slots[i];
    free(old.slots);
}

/* Gives an errno or 0. */
static int ask_kernel(const Paths *paths, Path *path, const Address *to, const Address *source)
{
    KernelRoute route;
    int number = tables_route(to, source, paths->interface, &route);
    if (number)
        return number;
    if (route.is_local || route.interface != paths->interface)
        return ENETUNREACH;
    path->way.source = route.source;
    NeighbourState state = tables_neighbour(&route, &path->way.next_hop);
    if (state == NEIGHBOUR_KNOWN)
        return filter_add_server(paths->filter, to, &route.source) ? 0 : ENOBUFS;
    /* A silence from before we began to wait says nothing about now. */
    if (state == NEIGHBOUR_SILENT && path->failure == EAGAIN)
        return EHOSTUNREACH;
    number = state == NEIGHBOUR_SOUGHT ? 0 : tables_seek_neighbour(&route);
    return number ? number : EAGAIN;
}

const Way *paths_find(Paths *paths, const Address *to, const Address *source)
{
    if (2 * paths->count >= paths->slot_count)
        grow(paths);
    Ends ends = ends_of(to, source);
    Path **slot = slot_for(paths, &ends);
    if (!*slot) {
        *slot = memory_new(1, sizeof **slot);
        **slot = (Path){.ends = ends, .failure = ENETUNREACH};
        paths->count++;
    }
    Path *path = *slot;
    if (path->failure && clock_now_ns() >= path->ask_again_ns) {
        path->failure = ask_kernel(paths, path, to, source);
        path->ask_again_ns = clock_now_ns() + (path->failure == EAGAIN ? SEEKING_NS : FAILED_NS);
    }
    if (!path->failure)
        return &path->way;
    errno = path->failure;
    return NULL;
}

void paths_free(Paths *paths)
{
    for (size_t i = 0; i < paths->slot_count; i++)
        free(paths->slots[i]);
    free(paths->slots);
}
