/*
 * An HTTP/2 server that gives one fixed reply to each request, as gRPC does or as a plain body. It
 * reads only the headers of frames, and spins. Its replies use HPACK's table, as real ones do.
 */
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "floor.h"

enum { INPUT_BYTES = 64 * 1024, PREFACE_BYTES = 24, HEADER_BYTES = 9 };
enum { DATA = 0, HEADERS = 1, SETTINGS = 4, PING = 6, WINDOW_UPDATE = 8 };
enum { END_STREAM = 1, ACK = 1, END_HEADERS = 4 };
enum { WINDOW_STEP_BYTES = 16 * 1024 };

#define TEXT(literal) (const uint8_t *)(literal), sizeof(literal) - 1

/* The message {1: "Hello, tactus"}, after its prefix. */
#define BODY "\0\0\0\0\x0f\x0a\x0dHello, tactus"

typedef struct {
    int fd;
    bool is_greeted, has_replied;
    size_t used_window_bytes, input_bytes;
    uint8_t input[INPUT_BYTES];
} Peer;

/* The smallest request is one frame's header, and the largest reply is less than 16 times that. */
static uint8_t output[16 * INPUT_BYTES], *output_end;

static void put_frame(uint8_t type, uint8_t flags, const uint8_t *stream_id, const uint8_t *payload,
                      size_t length)
{
    output_end = mempcpy(output_end, (uint8_t[]){0, 0, (uint8_t)length, type, flags}, 5);
    output_end = mempcpy(mempcpy(output_end, stream_id, 4), payload, length);
}

static void put_reply(Peer *peer, const uint8_t *stream_id, bool is_grpc)
{
    if (peer->has_replied)
        put_frame(HEADERS, END_HEADERS, stream_id, (uint8_t[]){0x88, is_grpc ? 0xbf : 0xbe}, 2);
    else if (is_grpc)
        put_frame(HEADERS, END_HEADERS, stream_id, TEXT("\x88\x5f\20application/grpc"));
    else
        put_frame(HEADERS, END_HEADERS, stream_id, TEXT("\x88\x5f\x0atext/plain"));
    put_frame(DATA, is_grpc ? 0 : END_STREAM, stream_id, TEXT(BODY));
    if (is_grpc && peer->has_replied)
        put_frame(HEADERS, END_HEADERS | END_STREAM, stream_id, TEXT("\xbe"));
    else if (is_grpc)
        put_frame(HEADERS, END_HEADERS | END_STREAM, stream_id, TEXT("\x40\x0bgrpc-status\0010"));
    peer->has_replied = true;
}

static void take_frame(Peer *peer, const uint8_t *frame, size_t length, bool is_grpc)
{
    static const uint8_t CONNECTION[4] = {0};
    uint8_t type = frame[3], flags = frame[4];
    if (type == DATA && (peer->used_window_bytes += length) >= WINDOW_STEP_BYTES) {
        uint32_t step = htonl(WINDOW_STEP_BYTES);
        put_frame(WINDOW_UPDATE, 0, CONNECTION, (const uint8_t *)&step, sizeof step);
        peer->used_window_bytes -= WINDOW_STEP_BYTES;
    }
    if ((type == DATA || type == HEADERS) && (flags & END_STREAM))
        put_reply(peer, frame + 5, is_grpc);
    if (type == SETTINGS && !peer->is_greeted)
        put_frame(SETTINGS, 0, CONNECTION, TEXT(""));
    peer->is_greeted = true;
    if ((type == SETTINGS || type == PING) && !(flags & ACK))
        put_frame(type, ACK, CONNECTION, frame + HEADER_BYTES, type == PING ? 8 : 0);
}

/* False once the connection has ended. The socket blocks on sending, so nothing is ever owed. */
static bool answer(Peer *peer, bool is_grpc)
{
    ssize_t got =
        recv(peer->fd, peer->input + peer->input_bytes, INPUT_BYTES - peer->input_bytes, 0);
    if (got <= 0)
        return false;
    peer->input_bytes += (size_t)got;
    output_end = output;
    size_t at = peer->is_greeted ? 0 : PREFACE_BYTES;
    while (at + HEADER_BYTES <= peer->input_bytes) {
        const uint8_t *frame = peer->input + at;
        size_t length = (size_t)(frame[0] << 16 | frame[1] << 8 | frame[2]);
        if (at + HEADER_BYTES + length > peer->input_bytes)
            break;
        take_frame(peer, frame, length, is_grpc);
        at += HEADER_BYTES + length;
    }
    if (peer->is_greeted)
        memmove(peer->input, peer->input + at, peer->input_bytes -= at);
    return send(peer->fd, output, (size_t)(output_end - output), MSG_NOSIGNAL) >= 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: http2_floor PORT grpc|plain");
    bool is_grpc = strcmp(argv[2], "grpc") == 0;
    int listener = floor_listen(floor_address("127.0.0.1", argv[1]));
    int poller = floor_check(epoll_create1(0), "epoll");
    floor_watch(poller, listener, EPOLLIN, NULL);
    for (;;) {
        struct epoll_event events[FLOOR_EVENTS];
        int count = epoll_wait(poller, events, FLOOR_EVENTS, 0);
        for (int i = 0; i < count; i++) {
            Peer *peer = events[i].data.ptr;
            if (peer && !answer(peer, is_grpc)) {
                close(peer->fd);
                free(peer);
            }
            for (int fd; !peer && (fd = accept(listener, NULL, NULL)) >= 0;) {
                struct epoll_event event = {EPOLLIN, {.ptr = floor_allocate(1, sizeof(Peer))}};
                ((Peer *)event.data.ptr)->fd = fd;
                floor_check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
            }
        }
    }
}
