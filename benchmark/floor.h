/*
 * The floor: a client and a server that leave out all but the kernel's share of a request, so that
 * they show the least that it can cost on a machine. They only speak on loopback.
 */
#pragma once

#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum { FLOOR_EVENTS = 256 };

static inline int floor_check(int result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static inline void *floor_allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        err(1, "calloc");
    return memory;
}

static inline void floor_enable(int fd, int level, int option)
{
    floor_check(setsockopt(fd, level, option, &(int){1}, sizeof(int)), "setsockopt");
}

static inline void floor_watch(int poller, int fd, uint32_t events, void *owner)
{
    struct epoll_event event = {.events = events | EPOLLET, .data.ptr = owner};
    floor_check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

static inline struct sockaddr_in floor_address(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtoul(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}
