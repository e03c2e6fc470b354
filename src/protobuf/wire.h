/* Protobuf's binary format, without the meaning that a schema gives it. */
#pragma once

#include "base/buffer.h"

/* The most messages inside one another, as in Google's parsers. */
enum { WIRE_MAX_DEPTH = 100 };

enum { WIRE_MAX_FIELD_NUMBER = (1 << 29) - 1 };

typedef enum {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_BYTES,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_FIXED32
} WireType;

typedef struct {
    uint32_t number;
    WireType type;
    uint64_t bits; /* of a varint or a fixed type, else 0 */
    Span bytes;    /* the content of WIRE_BYTES or WIRE_GROUP, else empty */
} WireField;

/* Takes the next field. False at the end, and for broken bytes, which then stay in `*rest`. */
bool wire_next(Span *rest, WireField *field);

/* Likewise, passing over fields with other numbers. */
bool wire_next_of(Span *rest, uint32_t number, WireField *field);

/* The last field with this number; all zeros if there is none. */
WireField wire_last(Span message, uint32_t number);

/* Whether the bytes are whole fields. It does not look inside those of WIRE_BYTES. */
bool wire_is_whole(Span message);

/* Takes a varint or a fixed type that has no tag, as in a packed field. */
bool wire_take_bits(Span *rest, WireType type, uint64_t *bits);

void wire_put_tag(Buffer *out, uint32_t number, WireType type);
void wire_put_bits(Buffer *out, WireType type, uint64_t bits);

/* Puts a whole field, tag and all. */
void wire_put_bytes(Buffer *out, uint32_t number, Span bytes);

/* Begins a field of WIRE_BYTES. Append its content, and then give the result to wire_end_bytes. */
size_t wire_begin_bytes(Buffer *out, uint32_t number);
void wire_end_bytes(Buffer *out, size_t start);
