/*
 * Keeping the latest header block must change nothing. Each coder runs beside a twin that keeps
 * none, and the two must agree. The input is records that end in 0xfe. Each is taken as a request's
 * head and as a response's block. Its first byte says how often, and may resize the encoder's
 * table.
 */
#include <assert.h>

#include "proto/http2_hpack.h"

typedef struct {
    Http2Encoder encoder;
    Http2Decoder decoder;
    Http2Scratch scratch;
} Coder;

static void encode_both(Coder *keeper, Coder *twin, Span head)
{
    Span kept = http2_encode(&keeper->encoder, &keeper->scratch,
                             &(Request){.head = head, .head_is_constant = true});
    Span fresh = http2_encode(&twin->encoder, &twin->scratch, &(Request){.head = head});
    assert(span_equal(kept, fresh));
}

/* False once the connection would have ended. */
static bool decode_both(Coder *keeper, Coder *twin, Span bytes)
{
    const ClientContext context = {.want_fields = true};
    Http2Block kept, fresh;
    twin->decoder.head.bytes.length = twin->decoder.trailers.bytes.length = 0;
    Cause cause = http2_decode(&keeper->decoder, &keeper->scratch, &context, bytes, &kept).cause;
    assert(cause == http2_decode(&twin->decoder, &twin->scratch, &context, bytes, &fresh).cause);
    assert(kept.fault == fresh.fault && kept.status == fresh.status &&
           kept.content_length == fresh.content_length && span_equal(kept.wanted, fresh.wanted));
    assert(nghttp2_hd_inflate_get_dynamic_table_size(keeper->decoder.inflater) ==
           nghttp2_hd_inflate_get_dynamic_table_size(twin->decoder.inflater));
    return !cause;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Coder coders[2] = {0};
    for (Coder *coder = coders; coder < coders + 2; coder++) {
        http2_encoder_init(&coder->encoder, SPAN("http"));
        http2_decoder_init(&coder->decoder);
    }
    bool decodes = true;
    for (Span rest = {(const char *)data, size}; rest.length;) {
        uint32_t choice = http2_take_number(&rest, 1);
        Span record = span_cut(&rest, '\xfe');
        for (uint32_t round = 0; round <= choice % 4; round++) {
            for (size_t i = 0; i < 2 && round == 2 && choice >= 128; i++)
                http2_encoder_limit_table(&coders[i].encoder, choice - 128);
            encode_both(&coders[0], &coders[1], record);
            decodes = decodes && decode_both(&coders[0], &coders[1], record);
        }
    }
    for (Coder *coder = coders; coder < coders + 2; coder++) {
        http2_encoder_free(&coder->encoder);
        http2_decoder_free(&coder->decoder);
        http2_scratch_free(&coder->scratch);
    }
    return 0;
}
