/* A link on one end of a socket pair, with a bare socket or OpenSSL itself on the other. */
#pragma once

#include "unit.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/random.h"
#include "net/link.h"

typedef struct {
    LinkIo *io;
    Link link;
    int peer_fd;
    TlsContext *context;
    SSL *peer;       /* NULL for plain text; it writes to memory, so a test can cut or spoil that */
    Buffer got;      /* by the link */
    Buffer peer_got; /* plain text */
    LinkRead last;   /* the latest read that had news */
} Rig;

static inline void rig_open(Rig *rig, TlsContext *context)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    *rig = (Rig){.io = link_io_new(), .peer_fd = fds[1], .context = context};
    assert_int_equal(link_open(&rig->link, rig->io, fds[0], context), CAUSE_NONE);
}

static inline void rig_close(Rig *rig)
{
    link_close(&rig->link, rig->io);
    link_io_free(rig->io);
    tls_free(rig->context);
    SSL_free(rig->peer);
    close(rig->peer_fd);
    buffer_free(&rig->got);
    buffer_free(&rig->peer_got);
}

/* Reads on the link until the socket is empty. */
static inline void rig_read(Rig *rig)
{
    for (;;) {
        LinkRead read = link_read(&rig->link, rig->io);
        for (Span plain; link_next(&rig->link, rig->io, &read, &plain);)
            buffer_append(&rig->got, plain);
        if (read.got_bytes || read.ended || read.cause)
            rig->last = read;
        if (!read.got_bytes || read.cause)
            return;
    }
}

/* Gives the link these bytes, `step` at a time. */
static inline void rig_deliver(Rig *rig, Span bytes, size_t step)
{
    while (bytes.length && !rig->last.cause) {
        Span part = span_take(&bytes, step);
        assert_int_equal(write(rig->peer_fd, part.data, part.length), part.length);
        rig_read(rig);
    }
}

/* Reads on the peer's side until the socket is empty. Gives SSL_get_error's last word. */
static inline int rig_peer_read(Rig *rig)
{
    enum { STEP = 64 * 1024 };
    for (;;) {
        char *room = buffer_reserve(&rig->peer_got, STEP);
        int length =
            rig->peer ? SSL_read(rig->peer, room, STEP) : (int)read(rig->peer_fd, room, STEP);
        if (length <= 0)
            return rig->peer ? SSL_get_error(rig->peer, length) : 0;
        rig->peer_got.length += (size_t)length;
    }
}

static inline Buffer random_bytes(uint64_t seed, size_t length)
{
    Buffer bytes = {0};
    while (bytes.length < length)
        buffer_append(&bytes, (Span){(char *)&(uint64_t){random_next(&seed)}, 8});
    bytes.length = length;
    return bytes;
}

static inline void assert_holds(const Buffer *buffer, Span expected)
{
    assert_int_equal(buffer->length, expected.length);
    assert_true(span_equal(buffer_span(buffer), expected));
}

/* Puts bytes in the way that `choice` picks, from memory that lasts no longer than promised. */
static inline void rig_put(Rig *rig, Span bytes, uint64_t choice)
{
    if (choice == 0 && bytes.length <= LINK_ROOM_BYTES) {
        memcpy(link_put_room(&rig->link, rig->io, bytes.length), bytes.data, bytes.length);
    } else if (choice <= 2) {
        char *brief = span_copy(bytes);
        link_put(&rig->link, rig->io, (Span){brief, bytes.length},
                 choice == 2 ? LINK_UNTIL_FLUSH : LINK_COPY);
        if (choice == 2)
            assert_int_equal(link_flush(&rig->link, rig->io), CAUSE_NONE);
        free(brief);
    } else {
        link_put(&rig->link, rig->io, bytes, LINK_UNTIL_SENT);
    }
}

/* Any mix of sizes and lifetimes reaches a slow reader intact, and is counted once. */
static inline void rig_check_blocked_writes(Rig *rig, uint64_t seed)
{
    Buffer all = random_bytes(seed, 3000000);
    bool was_blocked = false;
    for (Span rest = buffer_span(&all); rest.length;) {
        uint64_t limit = UINT64_C(1) << random_below(random_next(&seed), 19);
        rig_put(rig, span_take(&rest, random_next(&seed) % limit), random_next(&seed) % 6);
        if (random_next(&seed) % 32 == 0) {
            assert_int_equal(link_flush(&rig->link, rig->io), CAUSE_NONE);
            was_blocked |= link_is_blocked(&rig->link);
            rig_peer_read(rig);
        }
    }
    do {
        assert_int_equal(link_flush(&rig->link, rig->io), CAUSE_NONE);
        rig_peer_read(rig);
    } while (link_is_blocked(&rig->link));
    assert_true(was_blocked);
    assert_holds(&rig->peer_got, buffer_span(&all));
    assert_int_equal(link_io_take_sent_bytes(rig->io), all.length);
    buffer_free(&all);
}
