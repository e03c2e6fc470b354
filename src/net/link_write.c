/* Writing to a link: gathering pieces, sealing them, and keeping what the kernel refuses. */
#include <errno.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "net/link_io.h"

enum {
    BRIEF_MAX_BYTES = 256 * 1024,  /* send early here, so that a writer learns of a full socket */
    COPY_MAX_BYTES = 1024,         /* up to here a copy costs less than another piece */
    SEAL_BATCH_BYTES = 128 * 1024, /* sealed for one write, and so the most that waits sealed */
    SEALED_MAX_BYTES =
        1024 * 1024, /* only a peer that provokes answers and never reads gets here */
};

/* Pieces, which are taken from the front. */
typedef struct {
    LinkPiece *next, *end;
} Queue;

typedef struct LinkBacklog {
    Buffer sealed; /* records, which go before the pieces */
    size_t sealed_sent_bytes;
    size_t sealed_plain_bytes; /* the plain text in them that is not yet counted as sent */
    LinkPiece *pieces;
    size_t first, count, capacity; /* those before `first` have gone */
} LinkBacklog;

/* The backlog. */

static LinkBacklog *backlog_of(Link *link)
{
    if (!link->unsent)
        link->unsent = memory_new(1, sizeof *link->unsent);
    return link->unsent;
}

/* Releases the pieces before `first`, and closes the gap when that is cheap. */
static void backlog_advance(LinkBacklog *backlog, size_t first)
{
    for (; backlog->first < first; backlog->first++)
        free(backlog->pieces[backlog->first].owned);
    if (first && first >= backlog->count - first) {
        backlog->count -= first;
        backlog->first = 0;
        memmove(backlog->pieces, backlog->pieces + first, backlog->count * sizeof(LinkPiece));
    }
}

static void backlog_free(Link *link)
{
    LinkBacklog *backlog = link->unsent;
    if (!backlog)
        return;
    backlog_advance(backlog, backlog->count);
    buffer_free(&backlog->sealed);
    free(backlog->pieces);
    free(backlog);
    link->unsent = NULL;
}

static void backlog_keep(Link *link, Queue queue)
{
    for (; queue.next < queue.end; queue.next++) {
        LinkBacklog *backlog = backlog_of(link);
        LinkPiece piece = *queue.next;
        if (!piece.stays)
            piece.bytes.data = piece.owned = span_copy(piece.bytes);
        if (backlog->count == backlog->capacity) {
            backlog->capacity = 2 * backlog->capacity + 4;
            backlog->pieces = memory_resize(backlog->pieces, backlog->capacity, sizeof piece);
        }
        backlog->pieces[backlog->count++] = piece;
    }
}

/* Sending. A short write means a full socket, and an event will say when it has room. */

/* The bytes that the transport took: none if the socket is full, or failed and set `*cause`. */
static size_t send_parts(const Link *link, LinkIo *io, const struct iovec *parts, size_t count,
                         Cause *cause)
{
    ssize_t taken = io->transport->send(io->transport, link->fd, parts, count);
    if (taken < 0 && errno != EAGAIN)
        *cause = link_io_blame_errno(io);
    return taken < 0 ? 0 : (size_t)taken;
}

static struct iovec part_of(Span bytes)
{
    return (struct iovec){(char *)bytes.data, bytes.length};
}

/* Takes up to `limit_bytes` from the first piece. */
static Span queue_take(Queue *queue, size_t limit_bytes)
{
    Span bytes = span_take(&queue->next->bytes, limit_bytes);
    queue->next += !queue->next->bytes.length;
    return bytes;
}

/* One write of plain text. Returns whether the kernel took all that it was offered. */
static bool write_plain(Link *link, LinkIo *io, Queue *queue, Cause *cause)
{
    size_t count = min_u64((size_t)(queue->end - queue->next), LINK_PIECES_MAX);
    const LinkPiece *end = queue->next + count;
    struct iovec parts[LINK_PIECES_MAX];
    for (size_t i = 0; i < count; i++)
        parts[i] = part_of(queue->next[i].bytes);
    size_t taken = send_parts(link, io, parts, count, cause);
    io->sent_bytes += taken;
    while (taken)
        taken -= queue_take(queue, taken).length;
    return queue->next == end;
}

/* Sends from the front of `*records`, which hold `*plain_bytes` that count as they go. */
static void send_sealed(const Link *link, LinkIo *io, Span *records, size_t *plain_bytes,
                        Cause *cause)
{
    struct iovec part = part_of(*records);
    span_take(records, send_parts(link, io, &part, 1, cause));
    size_t left = min_u64(*plain_bytes, records->length);
    io->sent_bytes += *plain_bytes - left;
    *plain_bytes = left;
}

/* Sends the thread's records, unless earlier ones wait, and keeps the rest. True if all went. */
static bool send_wire(Link *link, LinkIo *io, size_t plain_bytes, Cause *cause)
{
    Span records = buffer_span(&io->tls.wire);
    io->tls.wire.length = 0;
    if (!link->unsent || !link->unsent->sealed.length)
        send_sealed(link, io, &records, &plain_bytes, cause);
    if (records.length) {
        buffer_append(&backlog_of(link)->sealed, records);
        link->unsent->sealed_plain_bytes += plain_bytes;
    }
    return !records.length;
}

/* Seals as full a record as the queue allows, and returns how much plain text that took. */
static size_t seal_record(Link *link, LinkIo *io, Queue *queue)
{
    Span parts[RECORD_PIECES_MAX];
    size_t count = 0, length = 0;
    while (queue->next < queue->end && count < RECORD_PIECES_MAX &&
           length < RECORD_PLAIN_MAX_BYTES) {
        parts[count] = queue_take(queue, RECORD_PLAIN_MAX_BYTES - length);
        length += parts[count++].length;
    }
    tls_session_seal(link->tls, &io->tls, parts, count);
    return length;
}

/* Like write_plain, for TLS. */
static bool write_sealed(Link *link, LinkIo *io, Queue *queue, Cause *cause)
{
    size_t plain_bytes = 0;
    while (queue->next < queue->end && plain_bytes < SEAL_BATCH_BYTES)
        plain_bytes += seal_record(link, io, queue);
    *cause = tls_session_failure(link->tls);
    if (*cause)
        io->tls.wire.length = 0;
    return !*cause && send_wire(link, io, plain_bytes, cause);
}

static Cause write_queue(Link *link, LinkIo *io, Queue *queue)
{
    Cause cause = CAUSE_NONE;
    for (bool room = true; room && queue->next < queue->end;)
        room = link->tls ? write_sealed(link, io, queue, &cause)
                         : write_plain(link, io, queue, &cause);
    return cause;
}

static Cause write_backlog(Link *link, LinkIo *io)
{
    LinkBacklog *backlog = link->unsent;
    Cause cause = CAUSE_NONE;
    if (backlog->sealed.length) {
        Span records = buffer_span(&backlog->sealed);
        span_take(&records, backlog->sealed_sent_bytes);
        send_sealed(link, io, &records, &backlog->sealed_plain_bytes, &cause);
        backlog->sealed_sent_bytes = backlog->sealed.length - records.length;
        if (records.length)
            return cause;
        backlog->sealed.length = backlog->sealed_sent_bytes = 0;
    }
    if (backlog->count) {
        Queue queue = {backlog->pieces + backlog->first, backlog->pieces + backlog->count};
        cause = write_queue(link, io, &queue);
        backlog_advance(backlog, (size_t)(queue.next - backlog->pieces));
    }
    if (!backlog->count && !backlog->sealed.length)
        backlog_free(link);
    return cause;
}

Cause link_send_records(Link *link, LinkIo *io)
{
    Cause cause = CAUSE_NONE;
    if (!io->tls.wire.length)
        return cause;
    if (!send_wire(link, io, 0, &cause) && link->unsent->sealed.length > SEALED_MAX_BYTES) {
        error_format(&io->tls.detail, "the peer asks for answers that it does not read");
        cause = CAUSE_TLS_RECORD;
    }
    if (cause)
        backlog_free(link);
    return cause;
}

/* Putting. */

/* Empties the thread's pieces into the socket or the backlog. */
static void write_pieces(Link *link, LinkIo *io)
{
    Queue queue = {io->pieces, io->pieces + io->piece_count};
    io->piece_count = io->copied_bytes = io->brief_bytes = 0;
    if (io->write_failure)
        return;
    Cause cause = link->unsent ? write_backlog(link, io) : CAUSE_NONE;
    if (!cause && !link->unsent)
        cause = write_queue(link, io, &queue);
    if (cause)
        backlog_free(link);
    else
        backlog_keep(link, queue);
    io->write_failure = cause;
}

char *link_put_room(Link *link, LinkIo *io, size_t length)
{
    if (io->piece_count == LINK_PIECES_MAX || length > LINK_COPIES_BYTES - io->copied_bytes)
        write_pieces(link, io);
    io->writer_fd = link->fd;
    char *room = io->copies + io->copied_bytes;
    Span *last = io->copied_bytes ? &io->pieces[io->piece_count - 1].bytes : NULL;
    if (last && last->data + last->length == room)
        last->length += length;
    else if (length)
        io->pieces[io->piece_count++] = (LinkPiece){.bytes = {room, length}};
    io->copied_bytes += length;
    return room;
}

void link_put(Link *link, LinkIo *io, Span bytes, LinkLifetime lifetime)
{
    if (!bytes.length)
        return;
    if (bytes.length <= (lifetime == LINK_COPY ? LINK_COPIES_BYTES / 2 : COPY_MAX_BYTES)) {
        memcpy(link_put_room(link, io, bytes.length), bytes.data, bytes.length);
        return;
    }
    if (io->piece_count == LINK_PIECES_MAX)
        write_pieces(link, io);
    io->writer_fd = link->fd;
    io->pieces[io->piece_count++] =
        (LinkPiece){.bytes = bytes, .stays = lifetime == LINK_UNTIL_SENT};
    if (lifetime != LINK_UNTIL_SENT)
        io->brief_bytes += bytes.length;
    if (lifetime == LINK_COPY || io->brief_bytes > BRIEF_MAX_BYTES)
        write_pieces(link, io);
}

Cause link_flush(Link *link, LinkIo *io)
{
    if (io->piece_count || link->unsent)
        write_pieces(link, io);
    Cause cause = io->write_failure;
    io->write_failure = CAUSE_NONE;
    return cause;
}

void link_drop_output(Link *link, LinkIo *io)
{
    if (io->writer_fd == link->fd) {
        io->piece_count = io->copied_bytes = io->brief_bytes = 0;
        io->write_failure = CAUSE_NONE;
    }
    backlog_free(link);
}
