/*
 * TLS 1.3 records, from a peer that has the keys, so that the input gets behind the tag. Each step
 * is a kind, a length and that many bytes: an inner type and content, or else raw ciphertext.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "net/record.h"

enum { RAW = 0xff };

/* The peer sent a KeyUpdate of the input's making, so its keys must follow. */
static void follow_key_update(RecordLayer *peer, const RecordLayer *layer)
{
    RecordLayer next = {.secret_bytes = peer->secret_bytes};
    memcpy(next.out.secret, layer->in.secret, sizeof next.out.secret);
    record_stop(peer);
    *peer = next;
    record_start(peer);
}

/* Gives the record in memory of its exact size. */
static char *make_record(RecordLayer *peer, uint8_t kind, Span content)
{
    Buffer wire = {0};
    if (kind == RAW) {
        buffer_append(&wire, (Span){(char[]){RECORD_DATA, 3, 3, 0, (char)content.length}, 5});
        buffer_append(&wire, content);
    } else {
        record_seal(peer, kind, &content, 1, &wire);
    }
    return memory_resize(wire.data, wire.length, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    RecordLayer peer = {.secret_bytes = data[0] & 1 ? 48 : 32}, layer = peer;
    layer.is_client = data[0] & 2;
    layer.library = data[0] & 4 && aead_is_available(AEAD_IPSEC_MB) ? AEAD_IPSEC_MB : AEAD_EVP;
    record_start(&peer);
    record_start(&layer);

    RecordResult result = {0};
    Span rest = {(const char *)data + 1, size - 1};
    while (rest.length >= 2 && result.status == RECORD_OPENED) {
        const uint8_t *step = (const uint8_t *)span_take(&rest, 2).data;
        Span content = span_take(&rest, step[1]);
        char *record = make_record(&peer, step[0], content);
        result = record_open(&layer, record);
        assert(step[0] != RAW || result.status == RECORD_REFUSED);
        assert(result.status == RECORD_OPENED || !result.plain.length);
        if (result.status == RECORD_OPENED && step[0]) /* a type of 0 is padding */
            assert(span_equal(result.plain, step[0] == RECORD_DATA ? content : SPAN("")));
        if (result.status == RECORD_OPENED && !layer.in.sequence)
            follow_key_update(&peer, &layer);
        free(record);
    }
    record_stop(&peer);
    record_stop(&layer);
    return 0;
}
