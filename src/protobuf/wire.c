#include "protobuf/wire.h"

enum { VARINT_MAX_BYTES = 10 };

static bool take_varint(Span *rest, uint64_t *bits)
{
    *bits = 0;
    for (size_t i = 0; i < rest->length && i < VARINT_MAX_BYTES; i++) {
        uint8_t byte = (uint8_t)rest->data[i];
        *bits |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            span_take(rest, i + 1);
            return true;
        }
    }
    return false;
}

static size_t fixed_bytes(WireType type)
{
    return type == WIRE_FIXED64 ? 8 : 4;
}

bool wire_take_bits(Span *rest, WireType type, uint64_t *bits)
{
    if (type == WIRE_VARINT)
        return take_varint(rest, bits);
    Span bytes = span_take(rest, fixed_bytes(type));
    *bits = 0;
    for (size_t i = 0; i < bytes.length; i++)
        *bits |= (uint64_t)(uint8_t)bytes.data[i] << (8 * i);
    return bytes.length == fixed_bytes(type);
}

static bool take_field(Span *rest, WireField *field, unsigned depth);

/* A group has no length, so its end is found by reading all that it holds. */
static bool take_group(Span *rest, WireField *group, unsigned depth)
{
    group->bytes = *rest;
    for (WireField inner; depth < WIRE_MAX_DEPTH;) {
        size_t left_bytes = rest->length;
        if (!take_field(rest, &inner, depth + 1))
            break;
        if (inner.type == WIRE_GROUP_END) {
            group->bytes.length -= left_bytes;
            return inner.number == group->number;
        }
    }
    return false;
}

static bool take_field(Span *rest, WireField *field, unsigned depth)
{
    uint64_t tag, length;
    if (!take_varint(rest, &tag) || tag >> 3 == 0 || tag >> 3 > WIRE_MAX_FIELD_NUMBER)
        return false;
    *field = (WireField){.number = (uint32_t)(tag >> 3), .type = (WireType)(tag & 7)};
    switch (field->type) {
    case WIRE_VARINT:
    case WIRE_FIXED64:
    case WIRE_FIXED32:
        return wire_take_bits(rest, field->type, &field->bits);
    case WIRE_BYTES:
        if (!take_varint(rest, &length) || length > rest->length)
            return false;
        field->bytes = span_take(rest, length);
        return true;
    case WIRE_GROUP:
        return take_group(rest, field, depth);
    case WIRE_GROUP_END:
        return depth > 0;
    }
    return false;
}

bool wire_next(Span *rest, WireField *field)
{
    Span after = *rest;
    if (!take_field(&after, field, 0))
        return false;
    *rest = after;
    return true;
}

bool wire_next_of(Span *rest, uint32_t number, WireField *field)
{
    while (wire_next(rest, field))
        if (field->number == number)
            return true;
    return false;
}

WireField wire_last(Span message, uint32_t number)
{
    WireField last = {0};
    for (WireField field; wire_next_of(&message, number, &field);)
        last = field;
    return last;
}

bool wire_is_whole(Span message)
{
    for (WireField field; wire_next(&message, &field);)
        continue;
    return !message.length;
}

static size_t write_varint(char *room, uint64_t bits)
{
    size_t length = 0;
    for (; bits >= 0x80; bits >>= 7)
        room[length++] = (char)(bits | 0x80);
    room[length] = (char)bits;
    return length + 1;
}

void wire_put_bits(Buffer *out, WireType type, uint64_t bits)
{
    char *room = buffer_reserve(out, VARINT_MAX_BYTES);
    if (type == WIRE_VARINT) {
        out->length += write_varint(room, bits);
        return;
    }
    for (size_t i = 0; i < fixed_bytes(type); i++)
        room[i] = (char)(bits >> (8 * i));
    out->length += fixed_bytes(type);
}

void wire_put_tag(Buffer *out, uint32_t number, WireType type)
{
    wire_put_bits(out, WIRE_VARINT, (uint64_t)number << 3 | type);
}

void wire_put_bytes(Buffer *out, uint32_t number, Span bytes)
{
    wire_put_tag(out, number, WIRE_BYTES);
    wire_put_bits(out, WIRE_VARINT, bytes.length);
    buffer_append(out, bytes);
}

/* One byte is left for the length. Content of 128 bytes or more needs more, and is moved up. */
size_t wire_begin_bytes(Buffer *out, uint32_t number)
{
    wire_put_bytes(out, number, (Span){0});
    return out->length;
}

void wire_end_bytes(Buffer *out, size_t start)
{
    char varint[VARINT_MAX_BYTES];
    size_t content_bytes = out->length - start, more = write_varint(varint, content_bytes) - 1;
    if (more) {
        buffer_reserve(out, more);
        memmove(out->data + start + more, out->data + start, content_bytes);
        out->length += more;
    }
    memcpy(out->data + start - 1, varint, more + 1);
}
