/*
 * From protobuf to JSON. On the wire a message's fields come in any order, and one field may come
 * many times: lists grow, messages merge, and of scalars and oneofs the last counts. So a message
 * is first indexed, by noting where each field occurs, and then written field by field.
 */
#include <stdlib.h>

#include "base/memory.h"
#include "protobuf/fault.h"
#include "protobuf/mapping.h"
#include "protobuf/scalar.h"
#include "protobuf/well_known.h"

/* Where a field occurs. */
typedef struct {
    uint32_t field;  /* its place among the message's */
    uint32_t offset; /* of its tag, in the outermost message */
} Mark;

/* Marks that lie together on the stack, by their places, since the stack may move. */
typedef struct {
    size_t first, end;
} Marks;

/* A message's bytes: those of `bytes`, followed by those of each marked field. */
typedef struct {
    Span bytes;
    Marks marks;
} Parts;

typedef struct {
    const Schema *schema;
    Span whole;
    Buffer *stack; /* the marks of each message that is being written, outermost first */
    Buffer *json;
    size_t json_limit_bytes;
    unsigned depth;
    Error *error;
} Decoder;

static const char DAMAGED[] = ": the bytes are not valid protobuf";

/* The index. */

static size_t stack_height(const Decoder *decoder)
{
    return decoder->stack->length / sizeof(Mark);
}

static Mark *mark_at(const Decoder *decoder, size_t place)
{
    return (Mark *)decoder->stack->data + place;
}

static void push(Decoder *decoder, Mark mark)
{
    buffer_reserve(decoder->stack, sizeof mark);
    *mark_at(decoder, stack_height(decoder)) = mark;
    decoder->stack->length += sizeof mark;
}

static void pop_to(Decoder *decoder, size_t height)
{
    decoder->stack->length = height * sizeof(Mark);
}

static WireField field_at(const Decoder *decoder, size_t place)
{
    Span rest = decoder->whole;
    span_take(&rest, mark_at(decoder, place)->offset);
    WireField field = {0};
    wire_next(&rest, &field);
    return field;
}

/* All zeros, which is the default of every type, if there is no mark. */
static WireField last_of(const Decoder *decoder, Marks marks)
{
    return marks.first < marks.end ? field_at(decoder, marks.end - 1) : (WireField){0};
}

/* NULL if the schema has no such field, or gives it another wire type. */
static const ProtoField *field_for(const ProtoType *type, WireField found)
{
    size_t low = 0, high = type->field_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (type->fields[middle].number < found.number)
            low = middle + 1;
        else
            high = middle;
    }
    const ProtoField *field = &type->fields[low];
    if (low == type->field_count || field->number != found.number)
        return NULL;
    bool is_packed =
        field->is_repeated && proto_is_packable(field->kind) && found.type == WIRE_BYTES;
    return is_packed || found.type == PROTO_KINDS[field->kind].wire ? field : NULL;
}

/* Marks each field. The mark of a oneof says which of its fields came last, and since where. */
static bool mark_fields(Decoder *decoder, const ProtoType *type, size_t oneofs, Span bytes)
{
    for (WireField found; bytes.length;) {
        uint32_t offset = (uint32_t)(bytes.data - decoder->whole.data);
        if (!wire_next(&bytes, &found))
            return error_set(decoder->error, DAMAGED);
        const ProtoField *field = field_for(type, found);
        if (!field)
            continue;
        Mark mark = {(uint32_t)(field - type->fields), offset};
        push(decoder, mark);
        Mark *oneof = field->oneof < 0 ? NULL : mark_at(decoder, oneofs + (size_t)field->oneof);
        if (oneof && oneof->field != mark.field)
            *oneof = mark;
    }
    return true;
}

static int by_field_and_offset(const void *left, const void *right)
{
    const Mark *a = left, *b = right;
    return a->field != b->field ? (a->field > b->field) - (a->field < b->field)
                                : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Pushes the marks of the occurrences that count, in the order of their fields. */
static bool index_message(Decoder *decoder, const ProtoType *type, Parts parts, Marks *marks)
{
    size_t oneofs = stack_height(decoder);
    for (size_t i = 0; i < type->oneof_count; i++)
        push(decoder, (Mark){.field = UINT32_MAX});
    marks->first = marks->end = stack_height(decoder);
    bool ok = mark_fields(decoder, type, oneofs, parts.bytes), is_sorted = true;
    for (size_t i = parts.marks.first; ok && i < parts.marks.end; i++)
        ok = mark_fields(decoder, type, oneofs, field_at(decoder, i).bytes);
    for (size_t i = marks->first; i < stack_height(decoder); i++) {
        Mark mark = *mark_at(decoder, i);
        int oneof = type->fields[mark.field].oneof;
        Mark last = oneof < 0 ? mark : *mark_at(decoder, oneofs + (size_t)oneof);
        if (mark.offset < last.offset)
            continue;
        is_sorted &=
            marks->end == marks->first || mark_at(decoder, marks->end - 1)->field <= mark.field;
        *mark_at(decoder, marks->end++) = mark;
    }
    if (!is_sorted)
        qsort(mark_at(decoder, marks->first), marks->end - marks->first, sizeof(Mark),
              by_field_and_offset);
    return ok;
}

/* Takes the marks of one field from the front. */
static Marks take_marks(const Decoder *decoder, Marks *rest, size_t field)
{
    Marks taken = {rest->first, rest->first};
    while (taken.end < rest->end && mark_at(decoder, taken.end)->field == field)
        taken.end++;
    rest->first = taken.end;
    return taken;
}

/* Values. */

static void put(Decoder *decoder, char punctuation)
{
    *buffer_reserve(decoder->json, 1) = punctuation;
    decoder->json->length++;
}

/* Before a member or an element. The first one follows a { or a [, in which no value ends. */
static void put_comma(Decoder *decoder)
{
    char last = decoder->json->data[decoder->json->length - 1];
    if (last != '{' && last != '[')
        put(decoder, ',');
}

static void put_key(Decoder *decoder, Span name)
{
    put_comma(decoder);
    scalar_put_string(decoder->json, name);
    put(decoder, ':');
}

static bool has_room(Decoder *decoder)
{
    return decoder->json->length <= decoder->json_limit_bytes ||
           error_set(decoder->error, ": as JSON it is larger than the limit of 128 MiB");
}

static bool put_string(Decoder *decoder, Span text)
{
    scalar_put_string(decoder->json, text);
    return scalar_is_utf8(text) || error_set(decoder->error, ": the text is not UTF-8");
}

static void put_bytes(Decoder *decoder, Span bytes)
{
    put(decoder, '"');
    well_known_put_base64(decoder->json, bytes);
    put(decoder, '"');
}

static void put_integer(Decoder *decoder, ProtoKind kind, uint64_t bits, bool is_quoted)
{
    if (is_quoted)
        put(decoder, '"');
    scalar_put_integer(decoder->json, kind, bits);
    if (is_quoted)
        put(decoder, '"');
}

static void put_enum(Decoder *decoder, const ProtoType *type, uint64_t bits)
{
    size_t i = 0;
    while (i < type->value_count && type->values[i].number != (int32_t)bits)
        i++;
    if (type->form == FORM_NULL)
        buffer_append(decoder->json, SPAN("null"));
    else if (i < type->value_count)
        scalar_put_string(decoder->json, type->values[i].name);
    else
        put_integer(decoder, PROTO_ENUM, bits, false);
}

static bool put_scalar(Decoder *decoder, const ProtoField *field, WireField value)
{
    if (field->kind == PROTO_STRING)
        return put_string(decoder, value.bytes);
    if (field->kind == PROTO_BYTES)
        put_bytes(decoder, value.bytes);
    else if (field->kind == PROTO_ENUM)
        put_enum(decoder, field->type, value.bits);
    else if (field->kind == PROTO_FLOAT || field->kind == PROTO_DOUBLE)
        scalar_put_real(decoder->json, field->kind, value.bits);
    else /* JavaScript's numbers cannot hold 64 bits, so the mapping makes strings of those */
        put_integer(decoder, field->kind, value.bits, PROTO_KINDS[field->kind].integer_bits == 64);
    return has_room(decoder);
}

static bool put_message(Decoder *decoder, const ProtoType *type, Parts parts);

/* The one value that these occurrences come to. */
static bool put_value(Decoder *decoder, const ProtoField *field, Marks marks)
{
    if (!fault_check_type(field, decoder->error))
        return false;
    return field->kind == PROTO_MESSAGE || field->kind == PROTO_GROUP
               ? put_message(decoder, field->type, (Parts){.marks = marks})
               : put_scalar(decoder, field, last_of(decoder, marks));
}

/* Lists and maps. */

static bool put_packed(Decoder *decoder, const ProtoField *field, Span bytes, size_t *count)
{
    for (WireField value = {0}; bytes.length; ++*count) {
        if (!wire_take_bits(&bytes, PROTO_KINDS[field->kind].wire, &value.bits))
            return error_set(decoder->error, DAMAGED);
        put_comma(decoder);
        if (!fault_check_type(field, decoder->error) || !put_scalar(decoder, field, value))
            return false;
    }
    return true;
}

static bool put_list(Decoder *decoder, const ProtoField *field, Marks marks)
{
    put(decoder, '[');
    for (size_t i = marks.first, count = 0; i < marks.end; i++) {
        WireField found = field_at(decoder, i);
        bool ok;
        if (found.type != PROTO_KINDS[field->kind].wire) {
            ok = put_packed(decoder, field, found.bytes, &count);
        } else {
            put_comma(decoder);
            ok = put_value(decoder, field, (Marks){i, i + 1});
            count += ok;
        }
        if (!ok)
            return fault_add_step(decoder->error, "[%zu]", count);
    }
    put(decoder, ']');
    return true;
}

/* An entry of a map. Its key is either text or a number, and the other is zero. */
typedef struct {
    Span text;
    uint64_t rank; /* the number, shifted so that negative ones come first */
    size_t place;  /* of its mark */
} Entry;

static int by_key(const Entry *a, const Entry *b)
{
    size_t shared = a->text.length < b->text.length ? a->text.length : b->text.length;
    int order = shared ? memcmp(a->text.data, b->text.data, shared) : 0;
    if (!order)
        order = (a->text.length > b->text.length) - (a->text.length < b->text.length);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static int by_key_and_place(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    int order = by_key(a, b);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* Gives an entry's key, and leaves the marks of its value on the stack. */
static bool index_entry(Decoder *decoder, const ProtoType *type, size_t place, WireField *key,
                        Marks *value)
{
    bool ok = index_message(decoder, type, (Parts){.marks = {place, place + 1}}, value);
    *key = last_of(decoder, take_marks(decoder, value, 0));
    return ok;
}

static bool put_entry(Decoder *decoder, const ProtoType *type, size_t place)
{
    WireField key;
    Marks value;
    if (!index_entry(decoder, type, place, &key, &value))
        return false;
    put_comma(decoder);
    if (type->fields[0].kind != PROTO_STRING)
        put_integer(decoder, type->fields[0].kind, key.bits, true);
    else if (!put_string(decoder, key.bytes))
        return false;
    put(decoder, ':');
    return put_value(decoder, &type->fields[1], value);
}

static bool put_map(Decoder *decoder, const ProtoType *type, Marks marks)
{
    size_t count = marks.end - marks.first, height = stack_height(decoder);
    ProtoKind key_kind = type->fields[0].kind;
    uint64_t shift = (uint64_t)PROTO_KINDS[key_kind].is_signed << 63;
    Entry *entries = memory_new(count, sizeof *entries);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        WireField key;
        ok = index_entry(decoder, type, marks.first + i, &key, &(Marks){0});
        entries[i] =
            (Entry){key.bytes, scalar_integer_of(key_kind, key.bits) + shift, marks.first + i};
        pop_to(decoder, height);
    }
    qsort(entries, count, sizeof *entries, by_key_and_place);
    put(decoder, '{');
    for (size_t i = 0; ok && i < count; i++) {
        if (i + 1 == count || by_key(&entries[i], &entries[i + 1]) != 0) /* the last one counts */
            ok = put_entry(decoder, type, entries[i].place);
        pop_to(decoder, height);
    }
    put(decoder, '}');
    free(entries);
    return ok || fault_add_step(decoder->error, "[*]");
}

static bool put_field(Decoder *decoder, const ProtoField *field, Marks marks)
{
    return proto_is_map(field)  ? put_map(decoder, field->type, marks)
           : field->is_repeated ? put_list(decoder, field, marks)
                                : put_value(decoder, field, marks);
}

/* Messages. */

static bool put_members(Decoder *decoder, const ProtoType *type, Marks rest)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const ProtoField *field = &type->fields[i];
        Marks marks = take_marks(decoder, &rest, i);
        if (marks.first == marks.end && field->has_presence)
            continue;
        put_key(decoder, field->json_name);
        if (!put_field(decoder, field, marks) || !has_room(decoder))
            return fault_add_step(decoder->error, ".%.*s", SPAN_ARGS(field->json_name));
    }
    put(decoder, '}');
    return true;
}

static bool put_time(Decoder *decoder, Marks marks, bool (*write)(Buffer *, ProtoTime))
{
    ProtoTime time = {.seconds = (int64_t)last_of(decoder, take_marks(decoder, &marks, 0)).bits};
    time.nanos = (int32_t)last_of(decoder, marks).bits;
    put(decoder, '"');
    bool ok = write(decoder->json, time);
    put(decoder, '"');
    return ok || error_set(decoder->error, ": the time is outside the range of its type");
}

static bool put_field_mask(Decoder *decoder, Marks marks)
{
    Buffer paths = {0};
    for (size_t i = marks.first; i < marks.end; i++) {
        buffer_append(&paths, i > marks.first ? SPAN(",") : SPAN(""));
        well_known_put_camel_case(&paths, field_at(decoder, i).bytes);
    }
    bool ok = put_string(decoder, buffer_span(&paths));
    buffer_free(&paths);
    return ok;
}

/* The fields of a Value are one oneof. With none of them set, it is written as its first, null. */
static bool put_json_value(Decoder *decoder, const ProtoType *type, Marks marks)
{
    size_t field = marks.first < marks.end ? mark_at(decoder, marks.first)->field : 0;
    return put_value(decoder, &type->fields[field], take_marks(decoder, &marks, field));
}

static bool put_any(Decoder *decoder, Marks marks)
{
    Span url = last_of(decoder, take_marks(decoder, &marks, 0)).bytes;
    Parts content = {.bytes = last_of(decoder, marks).bytes};
    const ProtoType *type = schema_message(decoder->schema, well_known_type_in_url(url));
    put(decoder, '{');
    if (url.length || content.bytes.length) {
        put_key(decoder, SPAN("@type"));
        if (!put_string(decoder, url))
            return false;
        if (type && type->form == FORM_OBJECT)
            return index_message(decoder, type, content, &marks) &&
                   put_members(decoder, type, marks);
        /* A server may well pack a type that the descriptors lack, and is not at fault for that. */
        put_key(decoder, type ? SPAN("value") : SPAN("@value"));
        if (!type)
            put_bytes(decoder, content.bytes);
        else if (!put_message(decoder, type, content))
            return fault_add_step(decoder->error, ".value");
    }
    put(decoder, '}');
    return true;
}

static bool put_content(Decoder *decoder, const ProtoType *type, Marks marks)
{
    switch (type->form) {
    case FORM_ONLY_FIELD:
        return put_field(decoder, &type->fields[0], marks);
    case FORM_ANY:
        return put_any(decoder, marks);
    case FORM_TIMESTAMP:
        return put_time(decoder, marks, well_known_put_timestamp);
    case FORM_DURATION:
        return put_time(decoder, marks, well_known_put_duration);
    case FORM_FIELD_MASK:
        return put_field_mask(decoder, marks);
    case FORM_VALUE:
        return put_json_value(decoder, type, marks);
    default:
        put(decoder, '{');
        return put_members(decoder, type, marks);
    }
}

static bool put_message(Decoder *decoder, const ProtoType *type, Parts parts)
{
    if (decoder->depth == WIRE_MAX_DEPTH)
        return error_set(decoder->error, ": messages nest deeper than the limit of %d",
                         WIRE_MAX_DEPTH);
    size_t height = stack_height(decoder);
    decoder->depth++;
    Marks marks;
    bool ok = index_message(decoder, type, parts, &marks) && put_content(decoder, type, marks) &&
              has_room(decoder);
    decoder->depth--;
    pop_to(decoder, height);
    return ok;
}

bool protobuf_decode(const Schema *schema, const ProtoType *type, Span message, Buffer *scratch,
                     Buffer *json, Error *error)
{
    if (message.length > PROTOBUF_DECODE_MAX_BYTES)
        return error_set(error, "$: the message is larger than the limit of 16 MiB for decoding");
    Decoder decoder = {schema, message, scratch, json, json->length + PROTOBUF_JSON_MAX_BYTES,
                       0,      error};
    scratch->length = 0;
    return put_message(&decoder, type, (Parts){.bytes = message}) ||
           error_set(error, "$%s", error->text);
}
