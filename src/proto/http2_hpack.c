#include "proto/http2_hpack.h"

#include "base/memory.h"

enum {
    FIELD_OVERHEAD_BYTES = 32, /* as SETTINGS_MAX_HEADER_LIST_SIZE counts it */
    KEPT_MAX_BYTES = 8 * 1024, /* so that large heads do not add to each connection's memory */
};

/* Removes an integer that begins in the low bits of the first byte (section 5.1). */
static uint64_t take_integer(Span *rest, unsigned prefix_bits)
{
    uint32_t mask = (1U << prefix_bits) - 1;
    uint64_t value = http2_take_number(rest, 1) & mask;
    bool goes_on = value == mask;
    for (unsigned shift = 0; goes_on && shift < 64; shift += 7) {
        uint64_t byte = http2_take_number(rest, 1);
        value += (byte & 0x7f) << shift;
        goes_on = byte & 0x80;
    }
    return value;
}

static void skip_string(Span *rest)
{
    span_take(rest, take_integer(rest, 7));
}

/*
 * Whether a valid block leaves the table as it was. A field's first bits tell (section 6): 1 refers
 * to an entry and 000 is a literal that is not entered, while 01 adds an entry and 001 resizes.
 */
static bool leaves_table_alone(Span block)
{
    while (block.length) {
        uint8_t first = (uint8_t)block.data[0];
        if (first & 0x80) {
            take_integer(&block, 7);
        } else if (first & 0x60) {
            return false;
        } else {
            if (!take_integer(&block, 4)) /* the name is not in the table, so it follows */
                skip_string(&block);
            skip_string(&block);
        }
    }
    return true;
}

static Span keep(Buffer *buffer, Span bytes)
{
    buffer->length = 0;
    buffer_append(buffer, bytes);
    return buffer_span(buffer);
}

void http2_encoder_init(Http2Encoder *encoder, Span scheme)
{
    *encoder = (Http2Encoder){.scheme = scheme};
    nghttp2_hd_deflate_new(&encoder->deflater, NGHTTP2_DEFAULT_HEADER_TABLE_SIZE);
    memory_checked(encoder->deflater);
}

void http2_encoder_free(Http2Encoder *encoder)
{
    nghttp2_hd_deflate_del(encoder->deflater);
    buffer_free(&encoder->kept_block);
}

void http2_encoder_limit_table(Http2Encoder *encoder, uint32_t bytes)
{
    nghttp2_hd_deflate_change_table_size(encoder->deflater, bytes);
    encoder->kept_head = (Span){0};
}

static Span encode_head(Http2Encoder *encoder, Http2Scratch *scratch, const Request *request)
{
    Span head = request->head;
    if (head.length && head.data == encoder->kept_head.data &&
        head.length == encoder->kept_head.length)
        return buffer_span(&encoder->kept_block);

    Http2Fields fields = http2_fields_of(scratch, head, encoder->scheme);
    if (!fields.count)
        return (Span){0};
    size_t room_bytes = nghttp2_hd_deflate_bound(encoder->deflater, fields.items, fields.count);
    char *room = buffer_reserve(&scratch->block, room_bytes);
    ssize_t length = nghttp2_hd_deflate_hd(encoder->deflater, (uint8_t *)room, room_bytes,
                                           fields.items, fields.count);
    /* With this much room, it can only have run out of memory. */
    Span block = {memory_checked(length < 0 ? NULL : room), (size_t)length};

    encoder->kept_head = (Span){0};
    if (request->head_is_constant && block.length <= KEPT_MAX_BYTES && leaves_table_alone(block)) {
        encoder->kept_head = head;
        keep(&encoder->kept_block, block);
    }
    return block;
}

/*
 * A traceparent follows as a literal that is not entered (section 6.2.2). So the head's block can
 * still be kept, and no id pushes a useful field out of the server's table.
 */
Span http2_encode(Http2Encoder *encoder, Http2Scratch *scratch, const Request *request)
{
    Span block = encode_head(encoder, scratch, request);
    if (!block.length || !trace_id_is_set(request->trace))
        return block;
    keep(&scratch->text, block);
    const char start[] = {0, sizeof TRACEPARENT_NAME - 1}; /* a new name follows, of this length */
    buffer_append(&scratch->text, (Span){start, sizeof start});
    http2_append_traceparent(&scratch->text, request->trace);
    return buffer_span(&scratch->text);
}

void http2_decoder_init(Http2Decoder *decoder)
{
    *decoder = (Http2Decoder){0};
    nghttp2_hd_inflate_new(&decoder->inflater);
    memory_checked(decoder->inflater);
}

void http2_decoder_free(Http2Decoder *decoder)
{
    nghttp2_hd_inflate_del(decoder->inflater);
    buffer_free(&decoder->head.bytes);
    buffer_free(&decoder->head.wanted);
    buffer_free(&decoder->trailers.bytes);
    buffer_free(&decoder->trailers.wanted);
}

static Http2Fault inflate_block(nghttp2_hd_inflater *inflater, Buffer *wanted,
                                const ClientContext *context, Span bytes, Http2Block *block)
{
    *block = (Http2Block){0};
    wanted->length = 0;
    size_t decoded_bytes = 0;
    for (int flags = 0; !(flags & NGHTTP2_HD_INFLATE_FINAL);) {
        nghttp2_nv field;
        ssize_t used = nghttp2_hd_inflate_hd2(inflater, &field, &flags, (const uint8_t *)bytes.data,
                                              bytes.length, true);
        if (used < 0)
            return http2_malformed(NGHTTP2_COMPRESSION_ERROR,
                                   "a header block is not valid HPACK, or has a field over 64 KiB");
        span_take(&bytes, (size_t)used);
        if (!(flags & NGHTTP2_HD_INFLATE_EMIT))
            continue;
        decoded_bytes += field.namelen + field.valuelen + FIELD_OVERHEAD_BYTES;
        if (decoded_bytes > HTTP1_RESPONSE_HEAD_MAX_BYTES)
            return (Http2Fault){CAUSE_HEADERS_TOO_LARGE, NGHTTP2_ENHANCE_YOUR_CALM,
                                "more than 1 MiB, decoded"};
        http2_block_add(block, context, wanted, (Span){(const char *)field.name, field.namelen},
                        (Span){(const char *)field.value, field.valuelen});
    }
    nghttp2_hd_inflate_end_headers(inflater);
    return (Http2Fault){0};
}

/* A block has a byte for each field that is in the table, and for a few a loop beats memcmp. */
static bool stands_for(const Http2Decoded *kept, Span bytes)
{
    enum { FEW_BYTES = 8 };
    if (bytes.length != kept->bytes.length || bytes.length > FEW_BYTES)
        return span_equal(bytes, buffer_span(&kept->bytes));
    for (size_t i = 0; i < bytes.length; i++)
        if (bytes.data[i] != kept->bytes.data[i])
            return false;
    return bytes.length > 0;
}

Http2Fault http2_decode(Http2Decoder *decoder, Http2Scratch *scratch, const ClientContext *context,
                        Span bytes, Http2Block *block)
{
    bool is_head = stands_for(&decoder->head, bytes);
    if (is_head || stands_for(&decoder->trailers, bytes)) {
        *block = is_head ? decoder->head.block : decoder->trailers.block;
        return (Http2Fault){0};
    }
    Http2Fault fault = inflate_block(decoder->inflater, &scratch->text, context, bytes, block);
    if (fault.cause || !leaves_table_alone(bytes)) {
        decoder->head.bytes.length = decoder->trailers.bytes.length = 0;
    } else if (bytes.length + block->wanted.length <= KEPT_MAX_BYTES) {
        Http2Decoded *kept = block->status ? &decoder->head : &decoder->trailers;
        keep(&kept->bytes, bytes);
        kept->block = *block;
        kept->block.wanted = keep(&kept->wanted, block->wanted);
    }
    return fault;
}
