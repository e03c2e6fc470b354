/* A connection's streams. One lives until its owner has released it and ngtcp2 has closed it. */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "net/quic_state.h"

/* A body is copied in parts of this size, each when the one before has been sent. */
enum { BLOCK_BODY_BYTES = 32 * 1024 };

static QuicStream *stream_at(ListNode *node)
{
    return CONTAINER_OF(node, QuicStream, node);
}

static void move(QuicStream *stream, ListNode *list)
{
    list_remove(&stream->node);
    list_append(list, &stream->node);
}

/* Most streams have only one block, so the first lies right behind its stream. */
static QuicBlock *first_block(QuicStream *stream)
{
    return (QuicBlock *)(stream + 1);
}

static size_t next_block_bytes(const QuicStream *stream, Span head)
{
    return sizeof(QuicBlock) + head.length + min_u64(stream->uncopied.length, BLOCK_BODY_BYTES);
}

static void add_block(QuicStream *stream, QuicBlock *block, Span head)
{
    Span body = span_take(&stream->uncopied, BLOCK_BODY_BYTES);
    *block = (QuicBlock){.length = head.length + body.length};
    if (head.length)
        memcpy(block->bytes, head.data, head.length);
    if (body.length)
        memcpy(block->bytes + head.length, body.data, body.length);
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = block;
    stream->newest = block;
    stream->unsent = (Span){block->bytes, block->length};
}

/* It has nothing to send if the head is empty. */
static QuicStream *stream_new(ListNode *list, QuicStream value, Span head)
{
    QuicStream *stream = memory_resize(NULL, 1, sizeof *stream + next_block_bytes(&value, head));
    *stream = value;
    list_append(list, &stream->node);
    if (head.length)
        add_block(stream, first_block(stream), head);
    return stream;
}

static void free_oldest_block(QuicStream *stream)
{
    QuicBlock *block = stream->oldest;
    stream->oldest = block->next;
    if (block != first_block(stream))
        free(block);
}

static void stream_free(QuicStream *stream)
{
    while (stream->oldest)
        free_oldest_block(stream);
    list_remove(&stream->node);
    free(stream);
}

/* ngtcp2's callbacks. */

static int on_open(ngtcp2_conn *conn, int64_t id, void *user)
{
    Quic *quic = user;
    QuicStream *stream = stream_new(&quic->resting, (QuicStream){.id = id}, SPAN(""));
    ngtcp2_conn_set_stream_user_data(conn, id, stream);
    stream->owner = quic->spec.events->accept(quic->spec.user, stream);
    return 0;
}

/* NOLINTNEXTLINE(readability-function-size): ngtcp2 chooses the parameters */
static int on_data(ngtcp2_conn *conn, uint32_t flags, int64_t id, uint64_t offset,
                   const uint8_t *bytes, size_t length, void *user, void *stream_user)
{
    (void)offset;
    Quic *quic = user;
    QuicStream *stream = stream_user;
    ngtcp2_conn_extend_max_offset(conn, length);
    stream->used_window_bytes += (uint32_t)length;
    if (stream->used_window_bytes >= QUIC_WINDOW_BYTES / 8) {
        if (ngtcp2_conn_extend_max_stream_offset(conn, id, stream->used_window_bytes) != 0)
            return NGTCP2_ERR_CALLBACK_FAILURE;
        stream->used_window_bytes = 0;
    }
    stream->has_ended = flags & NGTCP2_STREAM_DATA_FLAG_FIN;
    if (stream->owner)
        quic->spec.events->data(quic->spec.user, stream->owner, (Span){(const char *)bytes, length},
                                stream->has_ended);
    return 0;
}

static int on_reset(ngtcp2_conn *conn, int64_t id, uint64_t final_bytes, uint64_t code, void *user,
                    void *stream_user)
{
    (void)conn, (void)id, (void)final_bytes;
    Quic *quic = user;
    QuicStream *stream = stream_user; /* NULL if the server's stream is reset before it opens */
    if (stream && stream->owner) {
        stream->has_ended = true;
        quic->spec.events->reset(quic->spec.user, stream->owner, code);
    }
    return 0;
}

static int on_acked(ngtcp2_conn *conn, int64_t id, uint64_t offset, uint64_t length, void *user,
                    void *stream_user)
{
    (void)conn, (void)id, (void)offset, (void)user;
    QuicStream *stream = stream_user;
    while (length) {
        QuicBlock *block = stream->oldest;
        size_t part = min_u64(length, block->length - block->acked_bytes);
        length -= part;
        block->acked_bytes += part;
        if (block->acked_bytes == block->length)
            free_oldest_block(stream);
    }
    return 0;
}

static int on_close(ngtcp2_conn *conn, uint32_t flags, int64_t id, uint64_t code, void *user,
                    void *stream_user)
{
    (void)flags, (void)code, (void)user;
    QuicStream *stream = stream_user;
    assert(!stream->owner);
    if (!ngtcp2_conn_is_local_stream(conn, id))
        ngtcp2_conn_extend_max_streams_uni(conn, 1);
    stream_free(stream);
    return 0;
}

void quic_streams_attach(ngtcp2_callbacks *callbacks)
{
    callbacks->stream_open = on_open;
    callbacks->recv_stream_data = on_data;
    callbacks->stream_reset = on_reset;
    callbacks->acked_stream_data_offset = on_acked;
    callbacks->stream_close = on_close;
}

/* For quic_output.c and quic.c. */

void quic_streams_number(Quic *quic)
{
    while (!list_is_empty(&quic->waiting)) {
        QuicStream *stream = stream_at(quic->waiting.next);
        int64_t id;
        if ((stream->is_request ? ngtcp2_conn_open_bidi_stream
                                : ngtcp2_conn_open_uni_stream)(quic->conn, &id, stream) != 0)
            return;
        stream->id = id;
        quic->begun_requests += stream->is_request;
        move(stream, &quic->sending);
    }
}

void quic_streams_note_sent(Quic *quic, QuicStream *stream, size_t length)
{
    span_take(&stream->unsent, length);
    if (stream->unsent.length)
        return;
    if (stream->uncopied.length)
        add_block(stream, memory_resize(NULL, 1, next_block_bytes(stream, SPAN(""))), SPAN(""));
    else
        move(stream, &quic->resting);
}

void quic_streams_rest(Quic *quic, QuicStream *stream)
{
    stream->unsent = stream->uncopied = (Span){0};
    move(stream, &quic->resting);
}

static void free_all(ListNode *list)
{
    for (ListNode *node = list->next, *next; node != list; node = next) {
        next = node->next;
        stream_free(stream_at(node));
    }
}

void quic_streams_free(Quic *quic)
{
    free_all(&quic->waiting);
    free_all(&quic->sending);
    free_all(&quic->resting);
}

/* For the owners. */

uint64_t quic_request_places(const Quic *quic)
{
    return quic->begun_requests + ngtcp2_conn_get_streams_bidi_left(quic->conn);
}

QuicStream *quic_request(Quic *quic, void *owner, Span head, Span body)
{
    assert(owner && head.length);
    QuicStream value = {.owner = owner, .id = -1, .uncopied = body, .is_request = true};
    return stream_new(&quic->waiting, value, head);
}

void quic_announce(Quic *quic, Span bytes)
{
    stream_new(&quic->waiting, (QuicStream){.id = -1}, bytes);
}

int64_t quic_stream_id(const QuicStream *stream)
{
    return stream->id;
}

bool quic_stream_was_delivered(const QuicStream *stream)
{
    return !stream->oldest;
}

void quic_release(Quic *quic, QuicStream *stream, uint64_t code)
{
    if (stream->id < 0) {
        stream_free(stream);
        return;
    }
    stream->owner = NULL;
    quic->begun_requests -= stream->is_request;
    if (stream->has_ended && !stream->unsent.length)
        return;
    quic_streams_rest(quic, stream);
    quic->write_due_ns = quic->now_ns;
    ngtcp2_conn_shutdown_stream(quic->conn, 0, stream->id, code);
}
