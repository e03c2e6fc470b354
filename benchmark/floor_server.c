/* Gives one fixed reply for each blank line that it reads. It spins, so it adds no wake-up. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "floor.h"

enum { BUFFER_BYTES = 64 * 1024, HEAD_MAX_BYTES = 256, MAX_DESCRIPTORS = 1024 * 1024 };

/* The reply, over and over, so that one send answers a whole pipeline. */
typedef struct {
    char *bytes;
    size_t length, reply_length;
    bool closes;
} Replies;

typedef struct {
    int fd;
    size_t line_length;            /* of the request's current line, so far */
    size_t sent_bytes, owed_bytes; /* both since the connection opened */
} Peer;

/* `body` is a number of bytes, or "session" for the answer to a login. */
static Replies make_replies(const char *body, bool closes)
{
    bool is_session = strcmp(body, "session") == 0;
    const char *json =
        is_session ? "{\"id\":42,\"token\":\"8f14e45fceea167a5a36dedd4bea2543\"}" : "";
    const char *type = is_session ? "application/json\r\nSet-Cookie: "
                                    "sid=c9f0f895fb98ab9159f51fd0297e236d; Path=/; HttpOnly"
                                  : "text/plain";
    size_t body_bytes = is_session ? 0 : strtoul(body, NULL, 10);
    char head[HEAD_MAX_BYTES];
    size_t head_bytes = (size_t)snprintf(
        head, sizeof head, "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %zu\r\n%s\r\n%s",
        type, strlen(json) + body_bytes, closes ? "Connection: close\r\n" : "", json);
    Replies replies = {.reply_length = head_bytes + body_bytes, .closes = closes};
    replies.length = (BUFFER_BYTES / replies.reply_length + 1) * replies.reply_length;
    replies.bytes = memset(floor_allocate(replies.length, 1), '3', replies.length);
    for (size_t at = 0; at < replies.length; at += replies.reply_length)
        memcpy(replies.bytes + at, head, head_bytes);
    return replies;
}

static bool take_requests(Peer *peer, const Replies *replies)
{
    static char input[BUFFER_BYTES];
    ssize_t length = recv(peer->fd, input, sizeof input, 0);
    if (length <= 0)
        return false;
    const char *line = input, *end = input + length, *feed;
    while ((feed = memchr(line, '\n', (size_t)(end - line)))) {
        if (peer->line_length + (size_t)(feed - line) == 1)
            peer->owed_bytes += replies->reply_length;
        peer->line_length = 0;
        line = feed + 1;
    }
    peer->line_length += (size_t)(end - line);
    return true;
}

/* False once the connection has done its job. A full socket is left to the next EPOLLOUT. */
static bool give_replies(Peer *peer, const Replies *replies)
{
    while (peer->sent_bytes < peer->owed_bytes) {
        size_t from = peer->sent_bytes % replies->reply_length;
        size_t owed = peer->owed_bytes - peer->sent_bytes, held = replies->length - from;
        ssize_t sent =
            send(peer->fd, replies->bytes + from, owed < held ? owed : held, MSG_NOSIGNAL);
        if (sent < 0)
            return true;
        peer->sent_bytes += (size_t)sent;
    }
    return !(replies->closes && peer->sent_bytes);
}

static void accept_all(int listener, int poller)
{
    static Peer peers[MAX_DESCRIPTORS];
    int fd;
    while ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0 && fd < MAX_DESCRIPTORS) {
        peers[fd] = (Peer){.fd = fd};
        floor_watch(poller, fd, EPOLLIN | EPOLLOUT, &peers[fd]);
    }
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: floor_server ADDRESS PORT BODY_BYTES|session keep-alive|close");
    Replies replies = make_replies(argv[3], strcmp(argv[4], "close") == 0);
    int listener = floor_listen(floor_address(argv[1], argv[2]));
    int poller = floor_check(epoll_create1(0), "epoll");
    floor_watch(poller, listener, EPOLLIN, NULL);
    for (;;) {
        struct epoll_event events[FLOOR_EVENTS];
        int count = epoll_wait(poller, events, FLOOR_EVENTS, 0);
        for (int i = 0; i < count; i++) {
            Peer *peer = events[i].data.ptr;
            if (!peer) {
                accept_all(listener, poller);
            } else if (((events[i].events & EPOLLIN) && !take_requests(peer, &replies)) ||
                       !give_replies(peer, &replies)) {
                close(peer->fd);
            }
        }
    }
}
