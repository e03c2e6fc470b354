/*
 * The TLS 1.3 record layer after the handshake, for AES-GCM (RFC 8446, 4.6, 5, 6 and 7). No I/O.
 * Session tickets are passed over: a connection that is to be resumed stays with OpenSSL.
 */
#pragma once

#include "base/buffer.h"
#include "net/aead.h"

enum {
    RECORD_HEADER_BYTES = 5,
    RECORD_PLAIN_MAX_BYTES = 16 * 1024,
    RECORD_WIRE_MAX_BYTES = RECORD_HEADER_BYTES + RECORD_PLAIN_MAX_BYTES + 2048, /* TLS 1.2's */
    RECORD_SECRET_MAX_BYTES = 48,
    RECORD_PIECES_MAX = 32,
};

typedef enum {
    RECORD_CHANGE_CIPHER_SPEC = 20,
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    RECORD_DATA = 23,
} RecordType;

/* The keys of one direction. */
typedef struct {
    Aead *aead;
    uint64_t sequence;
    uint8_t iv[AEAD_NONCE_BYTES];
    uint8_t secret[RECORD_SECRET_MAX_BYTES]; /* the traffic secret, from which the next is made */
} RecordKeys;

/* Zero it, set `in.secret`, `out.secret`, `out.sequence` and the settings, and call record_start.
 */
typedef struct {
    RecordKeys in, out;

    AeadLibrary library;  /* settings */
    uint8_t secret_bytes; /* 32 for TLS_AES_128_GCM_SHA256, 48 for TLS_AES_256_GCM_SHA384 */
    bool is_client;

    bool owes_key_update;
    uint8_t message_header_bytes; /* so far, of a handshake message, which may span records */
    uint32_t message_header;      /* its type, and the length of what is still to come */
    uint32_t records_per_key;     /* the most that are sealed with one key */
} RecordLayer;

typedef enum {
    RECORD_OPENED,  /* `plain` holds the data, and is empty for a record that carried none */
    RECORD_CLOSED,  /* close_notify */
    RECORD_ALERTED, /* the peer sent the fatal `alert` */
    RECORD_REFUSED, /* the record breaks the rules: send `alert` and close */
} RecordStatus;

typedef struct {
    RecordStatus status;
    uint8_t alert;
    Span plain;
} RecordResult;

void record_start(RecordLayer *layer);

/* Wipes keys and secrets. Harmless on a layer that never started. */
void record_stop(RecordLayer *layer);

/* The length on the wire of the record with this header, which it includes. */
static inline size_t record_wire_bytes(const char *header)
{
    return RECORD_HEADER_BYTES + ((size_t)(uint8_t)header[3] << 8 | (uint8_t)header[4]);
}

/* Verifies and decrypts one whole record, in place. Only RECORD_OPENED allows another. */
RecordResult record_open(RecordLayer *layer, char *record);

/*
 * Appends one record, after a KeyUpdate if one is due. It holds up to RECORD_PIECES_MAX pieces,
 * of RECORD_PLAIN_MAX_BYTES in all.
 */
void record_seal(RecordLayer *layer, RecordType type, const Span *pieces, size_t count,
                 Buffer *wire);

void record_seal_alert(RecordLayer *layer, uint8_t alert, Buffer *wire);
