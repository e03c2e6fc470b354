#include "proto/http3_qpack.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FIELD_OVERHEAD_BYTES = 32 }; /* as SETTINGS_MAX_FIELD_SECTION_SIZE counts it */

struct Http3Qpack {
    nghttp3_qpack_encoder *encoder;
    nghttp3_buf prefix, lines, instructions; /* the encoder's output */
    Http2Scratch scratch;
    Buffer fields;  /* of nghttp3_nv */
    Buffer frames;  /* the latest result */
    Buffer head;    /* its field section, but for any traceparent */
    Span kept_head; /* the constant head that this section stands for, or empty */

    nghttp3_qpack_decoder *decoder;
    nghttp3_qpack_stream_context *section;
    Buffer kept_bytes; /* the block that `kept` stands for, or empty */
    Buffer wanted;
    Http2Block kept;
};

static void make_decoder(Http3Qpack *qpack)
{
    bool failed = nghttp3_qpack_decoder_new(&qpack->decoder, 0, 0, nghttp3_mem_default()) ||
                  nghttp3_qpack_stream_context_new(&qpack->section, 0, nghttp3_mem_default());
    memory_checked(failed ? NULL : qpack);
}

static void free_decoder(Http3Qpack *qpack)
{
    nghttp3_qpack_stream_context_del(qpack->section);
    nghttp3_qpack_decoder_del(qpack->decoder);
}

Http3Qpack *http3_qpack_new(void)
{
    Http3Qpack *qpack = memory_new(1, sizeof *qpack);
    nghttp3_qpack_encoder_new(&qpack->encoder, 0, nghttp3_mem_default());
    memory_checked(qpack->encoder);
    make_decoder(qpack);
    return qpack;
}

void http3_qpack_free(Http3Qpack *qpack)
{
    nghttp3_qpack_encoder_del(qpack->encoder);
    nghttp3_buf_free(&qpack->prefix, nghttp3_mem_default());
    nghttp3_buf_free(&qpack->lines, nghttp3_mem_default());
    nghttp3_buf_free(&qpack->instructions, nghttp3_mem_default());
    http2_scratch_free(&qpack->scratch);
    buffer_free(&qpack->fields);
    buffer_free(&qpack->frames);
    buffer_free(&qpack->head);
    free_decoder(qpack);
    buffer_free(&qpack->kept_bytes);
    buffer_free(&qpack->wanted);
    free(qpack);
}

static void move_bytes(nghttp3_buf *from, Buffer *to)
{
    buffer_append(to, (Span){(const char *)from->pos, nghttp3_buf_len(from)});
    nghttp3_buf_reset(from);
}

static bool encode_head(Http3Qpack *qpack, Span head)
{
    Http2Fields fields = http2_fields_of(&qpack->scratch, head, SPAN("https"));
    if (!fields.count)
        return false;
    nghttp3_nv *items = (void *)buffer_reserve(&qpack->fields, fields.count * sizeof *items);
    for (size_t i = 0; i < fields.count; i++) {
        const nghttp2_nv *field = &fields.items[i];
        items[i] = (nghttp3_nv){field->name, field->value, field->namelen, field->valuelen, 0};
    }
    /* It can only run out of memory. */
    int code = nghttp3_qpack_encoder_encode(qpack->encoder, &qpack->prefix, &qpack->lines,
                                            &qpack->instructions, 0, items, fields.count);
    memory_checked(code ? NULL : qpack);

    qpack->head.length = 0;
    move_bytes(&qpack->prefix, &qpack->head);
    move_bytes(&qpack->lines, &qpack->head);
    return true;
}

/* A traceparent follows as a literal whose name has 7 + 4 bytes (RFC 9204, 4.5.6). */
static void append_headers(Buffer *frames, Span section, TraceId trace)
{
    const Span literal = SPAN("\x27\x04");
    size_t trace_bytes = trace_id_is_set(trace) ? literal.length + HTTP2_TRACEPARENT_BYTES : 0;
    http3_append_number(frames, HTTP3_HEADERS);
    http3_append_number(frames, section.length + trace_bytes);
    buffer_append(frames, section);
    if (trace_bytes) {
        buffer_append(frames, literal);
        http2_append_traceparent(frames, trace);
    }
}

Span http3_encode(Http3Qpack *qpack, const Request *request)
{
    Span head = request->head, kept = qpack->kept_head;
    if (!head.length || head.data != kept.data || head.length != kept.length) {
        if (!encode_head(qpack, head))
            return (Span){0};
        qpack->kept_head = request->head_is_constant ? head : (Span){0};
    }
    qpack->frames.length = 0;
    append_headers(&qpack->frames, buffer_span(&qpack->head), request->trace);
    if (request->body.length) {
        http3_append_number(&qpack->frames, HTTP3_DATA);
        http3_append_number(&qpack->frames, request->body.length);
    }
    return buffer_span(&qpack->frames);
}

static Span span_of_shared(const nghttp3_rcbuf *shared)
{
    nghttp3_vec bytes = nghttp3_rcbuf_get_buf(shared);
    return (Span){(const char *)bytes.base, bytes.len};
}

static Http3Fault decode_block(Http3Qpack *qpack, const ClientContext *context, Span bytes)
{
    const Http3Fault not_qpack =
        http3_malformed(NGHTTP3_QPACK_DECOMPRESSION_FAILED,
                        "a header block is not valid QPACK, or has a field over 64 KiB");
    if (!bytes.length)
        return not_qpack;
    qpack->kept = (Http2Block){0};
    qpack->wanted.length = 0;
    nghttp3_qpack_stream_context_reset(qpack->section);
    size_t decoded_bytes = 0;
    for (uint8_t flags = 0; !(flags & NGHTTP3_QPACK_DECODE_FLAG_FINAL);) {
        nghttp3_qpack_nv field;
        nghttp3_ssize used =
            nghttp3_qpack_decoder_read_request(qpack->decoder, qpack->section, &field, &flags,
                                               (const uint8_t *)bytes.data, bytes.length, true);
        if (used < 0 || flags & NGHTTP3_QPACK_DECODE_FLAG_BLOCKED)
            return not_qpack;
        span_take(&bytes, (size_t)used);
        if (!(flags & NGHTTP3_QPACK_DECODE_FLAG_EMIT))
            continue;
        Span name = span_of_shared(field.name), value = span_of_shared(field.value);
        http2_block_add(&qpack->kept, context, &qpack->wanted, name, value);
        nghttp3_rcbuf_decref(field.name);
        nghttp3_rcbuf_decref(field.value);
        decoded_bytes += name.length + value.length + FIELD_OVERHEAD_BYTES;
        if (decoded_bytes > HTTP1_RESPONSE_HEAD_MAX_BYTES)
            return (Http3Fault){CAUSE_HEADERS_TOO_LARGE, NGHTTP3_H3_EXCESSIVE_LOAD,
                                "more than 1 MiB, decoded"};
    }
    return (Http3Fault){0};
}

Http3Fault http3_decode(Http3Qpack *qpack, const ClientContext *context, Span bytes,
                        Http2Block *block)
{
    if (!bytes.length || !span_equal(bytes, buffer_span(&qpack->kept_bytes))) {
        qpack->kept_bytes.length = 0;
        Http3Fault fault = decode_block(qpack, context, bytes);
        if (fault.cause) { /* the library's decoder is now spoilt, and other connections need one */
            free_decoder(qpack);
            make_decoder(qpack);
            return fault;
        }
        buffer_append(&qpack->kept_bytes, bytes);
    }
    *block = qpack->kept;
    return (Http3Fault){0};
}
