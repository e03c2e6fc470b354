#include "net/record.h"

#include <endian.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    RECORDS_PER_KEY = 1 << 24, /* section 5.5 allows 2^24.5 */
    CIPHERTEXT_MAX_BYTES = RECORD_PLAIN_MAX_BYTES + 256,
    GATHER_MAX_BYTES = 2048, /* up to here a copy costs less than a call for each piece */
    MESSAGE_HEADER_BYTES = 4,
    MESSAGE_LENGTH_MASK = 0xffffff,
    TICKET_MIN_BYTES = 14,
    TICKET_MAX_BYTES = 13 + 255 + 0xffff + 0xfffe,
};

static Span secret_of(const RecordLayer *layer, const RecordKeys *keys)
{
    return (Span){(const char *)keys->secret, layer->secret_bytes};
}

static void derive_keys(const RecordLayer *layer, RecordKeys *keys)
{
    uint8_t key[32];
    size_t key_bytes = layer->secret_bytes == 32 ? 16 : 32;
    aead_expand_label(secret_of(layer, keys), "key", key, key_bytes);
    aead_expand_label(secret_of(layer, keys), "iv", keys->iv, sizeof keys->iv);
    aead_free(keys->aead);
    keys->aead = aead_new(layer->library, (Span){(const char *)key, key_bytes});
    explicit_bzero(key, sizeof key);
}

static void update_keys(const RecordLayer *layer, RecordKeys *keys)
{
    uint8_t next[RECORD_SECRET_MAX_BYTES];
    aead_expand_label(secret_of(layer, keys), "traffic upd", next, layer->secret_bytes);
    memcpy(keys->secret, next, layer->secret_bytes);
    explicit_bzero(next, sizeof next);
    derive_keys(layer, keys);
    keys->sequence = 0;
}

void record_start(RecordLayer *layer)
{
    layer->records_per_key = RECORDS_PER_KEY;
    derive_keys(layer, &layer->in);
    derive_keys(layer, &layer->out);
}

void record_stop(RecordLayer *layer)
{
    aead_free(layer->in.aead);
    aead_free(layer->out.aead);
    explicit_bzero(layer, sizeof *layer);
}

/* Uses up a sequence number (section 5.3). */
static void take_nonce(RecordKeys *keys, uint8_t *nonce)
{
    uint64_t tail;
    memcpy(&tail, keys->iv + 4, sizeof tail);
    tail ^= htobe64(keys->sequence++);
    memcpy(nonce, keys->iv, 4);
    memcpy(nonce + 4, &tail, sizeof tail);
}

static void seal(RecordKeys *keys, RecordType type, const Span *pieces, size_t count, Buffer *wire)
{
    char type_byte = (char)type;
    Span inner[RECORD_PIECES_MAX + 1];
    size_t length = 1;
    for (size_t i = 0; i < count; i++) {
        inner[i] = pieces[i];
        length += pieces[i].length;
    }
    inner[count++] = (Span){&type_byte, 1};

    size_t sealed_bytes = length + AEAD_TAG_BYTES;
    char *header = buffer_reserve(wire, RECORD_HEADER_BYTES + sealed_bytes);
    char *text = header + RECORD_HEADER_BYTES;
    memcpy(header,
           (uint8_t[]){RECORD_DATA, 3, 3, (uint8_t)(sealed_bytes >> 8), (uint8_t)sealed_bytes},
           RECORD_HEADER_BYTES);
    if (length <= GATHER_MAX_BYTES) {
        for (size_t i = 0, at = 0; i < count; at += inner[i++].length)
            memcpy(text + at, inner[i].data, inner[i].length);
        inner[0] = (Span){text, length};
        count = 1;
    }
    uint8_t nonce[AEAD_NONCE_BYTES];
    take_nonce(keys, nonce);
    aead_seal(keys->aead, nonce, (Span){header, RECORD_HEADER_BYTES}, inner, count,
              (uint8_t *)text);
    wire->length += RECORD_HEADER_BYTES + sealed_bytes;
}

void record_seal(RecordLayer *layer, RecordType type, const Span *pieces, size_t count,
                 Buffer *wire)
{
    /* One answer serves any number of requests, so a flood of them costs no memory (4.6.3). */
    if (type == RECORD_DATA &&
        (layer->owes_key_update || layer->out.sequence + 1 >= layer->records_per_key)) {
        static const char UPDATE[] = {SSL3_MT_KEY_UPDATE, 0, 0, 1, SSL_KEY_UPDATE_NOT_REQUESTED};
        seal(&layer->out, RECORD_HANDSHAKE, &(Span){UPDATE, sizeof UPDATE}, 1, wire);
        update_keys(layer, &layer->out);
        layer->owes_key_update = false;
    }
    seal(&layer->out, type, pieces, count, wire);
}

void record_seal_alert(RecordLayer *layer, uint8_t alert, Buffer *wire)
{
    char bytes[] = {alert == SSL_AD_CLOSE_NOTIFY ? SSL3_AL_WARNING : SSL3_AL_FATAL, (char)alert};
    record_seal(layer, RECORD_ALERT, &(Span){bytes, sizeof bytes}, 1, wire);
}

static RecordResult refuse(uint8_t alert)
{
    return (RecordResult){.status = RECORD_REFUSED, .alert = alert};
}

static RecordResult take_alert(Span content)
{
    if (content.length != 2)
        return refuse(SSL_AD_DECODE_ERROR);
    /* The level means nothing in TLS 1.3, and close_notify follows user_canceled (section 6). */
    uint8_t alert = (uint8_t)content.data[1];
    if (alert == SSL_AD_USER_CANCELLED)
        return (RecordResult){.status = RECORD_OPENED};
    return (RecordResult){.status = alert == SSL_AD_CLOSE_NOTIFY ? RECORD_CLOSED : RECORD_ALERTED,
                          .alert = alert};
}

/* The alert that a message with this header earns, or 0. */
static uint8_t check_message_header(const RecordLayer *layer)
{
    uint32_t type = layer->message_header >> 24;
    uint32_t length = layer->message_header & MESSAGE_LENGTH_MASK;
    if (type == SSL3_MT_KEY_UPDATE)
        return length == 1 ? 0 : SSL_AD_DECODE_ERROR;
    if (type == SSL3_MT_NEWSESSION_TICKET && layer->is_client)
        return length >= TICKET_MIN_BYTES && length <= TICKET_MAX_BYTES ? 0 : SSL_AD_DECODE_ERROR;
    return SSL_AD_UNEXPECTED_MESSAGE;
}

/* Takes the body of a message, or as much as has come. Gives an alert, or 0. */
static uint8_t take_message_body(RecordLayer *layer, Span *content)
{
    Span body = span_take(content, layer->message_header & MESSAGE_LENGTH_MASK);
    layer->message_header -= (uint32_t)body.length;
    if (!(layer->message_header & MESSAGE_LENGTH_MASK))
        layer->message_header_bytes = 0;
    if (layer->message_header >> 24 != SSL3_MT_KEY_UPDATE)
        return 0;
    if ((uint8_t)body.data[0] > SSL_KEY_UPDATE_REQUESTED)
        return SSL_AD_ILLEGAL_PARAMETER;
    if (content->length) /* a change of keys must end its record (section 5.1) */
        return SSL_AD_UNEXPECTED_MESSAGE;
    layer->owes_key_update |= body.data[0] == SSL_KEY_UPDATE_REQUESTED;
    update_keys(layer, &layer->in);
    return 0;
}

static RecordResult take_messages(RecordLayer *layer, Span content)
{
    uint8_t alert = 0;
    while (content.length && !alert) {
        if (layer->message_header_bytes == MESSAGE_HEADER_BYTES) {
            alert = take_message_body(layer, &content);
            continue;
        }
        layer->message_header = layer->message_header << 8 | (uint8_t)*span_take(&content, 1).data;
        if (++layer->message_header_bytes == MESSAGE_HEADER_BYTES)
            alert = check_message_header(layer);
    }
    return alert ? refuse(alert) : (RecordResult){.status = RECORD_OPENED};
}

static RecordResult take_content(RecordLayer *layer, uint8_t type, Span content)
{
    if (type == RECORD_HANDSHAKE && content.length)
        return take_messages(layer, content);
    if (layer->message_header_bytes) /* nothing may come between the parts of a message */
        return refuse(SSL_AD_UNEXPECTED_MESSAGE);
    if (type == RECORD_DATA)
        return (RecordResult){.status = RECORD_OPENED, .plain = content};
    if (type == RECORD_ALERT && content.length)
        return take_alert(content);
    return refuse(SSL_AD_UNEXPECTED_MESSAGE);
}

RecordResult record_open(RecordLayer *layer, char *record)
{
    size_t length = record_wire_bytes(record) - RECORD_HEADER_BYTES;
    if (record[0] != RECORD_DATA)
        return refuse(SSL_AD_UNEXPECTED_MESSAGE);
    if (length > CIPHERTEXT_MAX_BYTES)
        return refuse(SSL_AD_RECORD_OVERFLOW);
    if (length < AEAD_TAG_BYTES)
        return refuse(SSL_AD_BAD_RECORD_MAC);
    length -= AEAD_TAG_BYTES;

    uint8_t nonce[AEAD_NONCE_BYTES], *text = (uint8_t *)record + RECORD_HEADER_BYTES;
    take_nonce(&layer->in, nonce);
    if (!aead_open(layer->in.aead, nonce, (Span){record, RECORD_HEADER_BYTES},
                   (Span){(const char *)text, length}, text))
        return refuse(SSL_AD_BAD_RECORD_MAC);
    if (length > RECORD_PLAIN_MAX_BYTES + 1)
        return refuse(SSL_AD_RECORD_OVERFLOW);
    while (length && !text[length - 1]) /* padding follows the type (section 5.4) */
        length--;
    if (!length)
        return refuse(SSL_AD_UNEXPECTED_MESSAGE);
    return take_content(layer, text[length - 1], (Span){(const char *)text, length - 1});
}
