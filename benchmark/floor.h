/*
 * The floor: a client and a server that leave out all but the kernel's share of a request, so that
 * they show the least that it can cost on a machine.
 */
#pragma once

#include <arpa/inet.h>
#include <err.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>

#define FLOOR_REQUEST "GET /baseline11?a=1&b=2 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"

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

static inline in_port_t floor_port(const char *port)
{
    return htons((uint16_t)strtoul(port, NULL, 10));
}

static inline struct sockaddr_in floor_address(const char *host, const char *port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = floor_port(port), .sin_addr.s_addr = inet_addr(host)};
}

static inline int floor_listen(struct sockaddr_in address)
{
    int fd = floor_check(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
    floor_enable(fd, SOL_SOCKET, SO_REUSEADDR);
    floor_enable(fd, IPPROTO_TCP, TCP_NODELAY);
    floor_check(bind(fd, (struct sockaddr *)&address, sizeof address), "bind");
    floor_check(listen(fd, UINT16_MAX), "listen");
    return fd;
}
