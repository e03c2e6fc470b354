#include "proto/http3_frames.h"

bool http3_number_take(Http3Number *number, Span *input)
{
    if (!input->length)
        return false;
    if (!number->missing_bytes) {
        char first = *span_take(input, 1).data;
        *number = (Http3Number){(uint8_t)first & 0x3f, (uint8_t)(quic_varint_bytes(first) - 1)};
    }
    for (; number->missing_bytes && input->length; number->missing_bytes--)
        number->value = number->value << 8 | (uint8_t)*span_take(input, 1).data;
    return !number->missing_bytes;
}

Http3Step http3_reader_next(Http3Reader *reader, Span *input, Span *part)
{
    if (reader->place == HTTP3_IN_TYPE) {
        if (!http3_number_take(&reader->number, input))
            return HTTP3_NEEDS_BYTES;
        reader->type = reader->number.value;
        reader->place = HTTP3_IN_LENGTH;
    }
    if (reader->place == HTTP3_IN_LENGTH) {
        if (!http3_number_take(&reader->number, input))
            return HTTP3_NEEDS_BYTES;
        reader->missing_bytes = reader->number.value;
        reader->gathered.length = 0;
        reader->place = HTTP3_IN_PAYLOAD;
        return HTTP3_FRAME_BEGINS;
    }
    *part = span_take(input, reader->missing_bytes);
    reader->missing_bytes -= part->length;
    if (reader->missing_bytes)
        return part->length ? HTTP3_FRAME_GOES_ON : HTTP3_NEEDS_BYTES;
    reader->place = HTTP3_IN_TYPE;
    return HTTP3_FRAME_ENDS;
}

Span http3_reader_gather(Http3Reader *reader, Span part)
{
    if (!reader->missing_bytes && !reader->gathered.length)
        return part;
    buffer_append(&reader->gathered, part);
    return buffer_span(&reader->gathered);
}

void http3_append_number(Buffer *out, uint64_t value)
{
    char *room = buffer_reserve(out, QUIC_VARINT_MAX_BYTES);
    out->length += quic_varint_write(room, value);
}
