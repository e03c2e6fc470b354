/* Packs the streams into datagrams, the oldest first, and sends those in trains. */
#include <errno.h>

#include "net/link_io.h"
#include "net/quic_keys.h"
#include "net/quic_state.h"
#include "net/quic_varint.h"
#include "net/udp.h"

enum { TRAIN_MAX_BYTES = UDP_TRAIN_MAX_BYTES / QUIC_DATAGRAM_BYTES * QUIC_DATAGRAM_BYTES };

/*
 * ngtcp2 does not say when it sends something again. But it has us seal each packet, and one that
 * holds more STREAM frames than we gave it repeats some. That callback is given no connection.
 */
static _Thread_local unsigned sealed_stream_frames;

static uint64_t take_number(Span *frames)
{
    uint64_t value = 0;
    if (!quic_varint_take(frames, &value))
        frames->length = 0;
    return value;
}

static void skip_numbers(Span *frames, uint64_t count)
{
    while (count-- && frames->length)
        take_number(frames);
}

/* Counts up to the first frame of a rare kind, or the padding at the end (RFC 9000, 19). */
static unsigned count_stream_frames(Span frames)
{
    enum { PING = 0x01, ACK = 0x02, ACK_ECN = 0x03, STREAM = 0x08, HAS_OFFSET = 0x04 };
    /* By type: how many numbers make up the frames that have nothing else. */
    static const uint8_t NUMBERS[] = {[0x04] = 3, [0x05] = 2, [0x10] = 1, [0x11] = 2, [0x12] = 1,
                                      [0x13] = 1, [0x14] = 1, [0x15] = 2, [0x19] = 1};
    unsigned count = 0;
    while (frames.length) {
        uint64_t type = take_number(&frames);
        if (type >> 3 == STREAM >> 3) { /* ngtcp2 always gives these a length */
            skip_numbers(&frames, type & HAS_OFFSET ? 2 : 1);
            span_take(&frames, take_number(&frames));
            count++;
        } else if (type == ACK || type == ACK_ECN) {
            skip_numbers(&frames, 2);
            skip_numbers(&frames, 2 * take_number(&frames) + (type == ACK ? 1 : 4));
        } else if (type < sizeof NUMBERS && NUMBERS[type]) {
            skip_numbers(&frames, NUMBERS[type]);
        } else if (type != PING) {
            break;
        }
    }
    return count;
}

/* NOLINTNEXTLINE(readability-function-size): ngtcp2 chooses the parameters */
static int seal(uint8_t *out, const ngtcp2_crypto_aead *cipher,
                const ngtcp2_crypto_aead_ctx *context, const uint8_t *text, size_t text_bytes,
                const uint8_t *nonce, size_t nonce_bytes, const uint8_t *header,
                size_t header_bytes)
{
    sealed_stream_frames += count_stream_frames((Span){(const char *)text, text_bytes});
    return quic_keys_seal(out, cipher, context, text, text_bytes, nonce, nonce_bytes, header,
                          header_bytes);
}

void quic_output_attach(ngtcp2_callbacks *callbacks)
{
    callbacks->encrypt = seal;
}

/* Offers ngtcp2 one stream's next bytes, or with NULL none. Sets `*taken_bytes` below 0 for none.
 */
static ngtcp2_ssize offer(Quic *quic, const QuicStream *stream, char *room,
                          ngtcp2_ssize *taken_bytes)
{
    ngtcp2_vec bytes = {0};
    uint32_t flags = 0;
    if (stream) {
        bytes = (ngtcp2_vec){(uint8_t *)stream->unsent.data, stream->unsent.length};
        if (stream->uncopied.length || stream->node.next != &quic->sending)
            flags |= NGTCP2_WRITE_STREAM_FLAG_MORE;
        if (stream->is_request && !stream->uncopied.length)
            flags |= NGTCP2_WRITE_STREAM_FLAG_FIN;
    }
    return ngtcp2_conn_writev_stream(quic->conn, NULL, NULL, (uint8_t *)room, QUIC_DATAGRAM_BYTES,
                                     taken_bytes, flags, stream ? stream->id : -1, &bytes,
                                     stream ? 1 : 0, (ngtcp2_tstamp)quic->now_ns);
}

/*
 * Writes one datagram, from the streams at `*next` and after. Gives its length, 0 if nothing more
 * may be sent now, or an error of ngtcp2's.
 */
static ngtcp2_ssize write_datagram(Quic *quic, ListNode **next, char *room, unsigned *resent_count)
{
    unsigned new_frames = sealed_stream_frames = 0;
    for (;;) {
        QuicStream *stream = *next == &quic->sending ? NULL : CONTAINER_OF(*next, QuicStream, node);
        ListNode *after = (*next)->next;
        ngtcp2_ssize taken_bytes, length = offer(quic, stream, room, &taken_bytes);
        if (stream && taken_bytes >= 0) {
            new_frames++;
            quic->spec.io->sent_bytes += stream->is_request ? (uint64_t)taken_bytes : 0;
            quic_streams_note_sent(quic, stream, (size_t)taken_bytes);
            *next = stream->unsent.length ? *next : after;
        }
        if (stream && length == NGTCP2_ERR_STREAM_SHUT_WR) { /* the server wants no more of it */
            quic_streams_rest(quic, stream);
            *next = after;
        } else if (length == NGTCP2_ERR_STREAM_DATA_BLOCKED) {
            *next = after;
        } else if (length != NGTCP2_ERR_WRITE_MORE) {
            *resent_count += sealed_stream_frames > new_frames;
            return length;
        }
    }
}

/* Keeps what the socket has no room for. To drop it would make a loss of our own. */
static Cause send_train(Quic *quic, Train train)
{
    Transport *transport = quic->spec.io->transport;
    ssize_t taken_bytes = transport->send_train(transport, quic->spec.socket, train);
    if (taken_bytes < 0 && errno != EAGAIN)
        return udp_cause(errno, quic->was_answered, quic->spec.detail);
    span_take(&train.bytes, taken_bytes < 0 ? 0 : (size_t)taken_bytes);
    if (train.bytes.length)
        buffer_append(&quic->refused, train.bytes);
    return CAUSE_NONE;
}

static Cause send_refused(Quic *quic)
{
    Buffer refused = quic->refused;
    quic->refused = (Buffer){0};
    Cause cause = send_train(
        quic, (Train){.bytes = buffer_span(&refused), .each_bytes = QUIC_DATAGRAM_BYTES});
    buffer_free(&refused);
    return cause;
}

Cause quic_output_write(Quic *quic)
{
    Cause cause = quic->refused.length ? send_refused(quic) : CAUSE_NONE;
    ListNode *next = quic->sending.next;
    bool had_streams = !list_is_empty(&quic->sending);
    char room[TRAIN_MAX_BYTES];
    for (ngtcp2_ssize length = 1; length && !cause && !quic->refused.length;) {
        Train train = {.bytes = {room, 0}, .each_bytes = QUIC_DATAGRAM_BYTES};
        do {
            length = write_datagram(quic, &next, room + train.bytes.length, &train.resent_count);
            if (length < 0)
                return quic_fail(quic, (int)length);
            train.bytes.length += (size_t)length;
        } while (length == QUIC_DATAGRAM_BYTES && train.bytes.length < sizeof room);
        if (train.bytes.length)
            cause = send_train(quic, train);
        if (had_streams && list_is_empty(&quic->sending))
            break; /* ngtcp2 puts all else before new bytes, so it has nothing left */
    }
    return cause;
}
