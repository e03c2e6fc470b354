/*
 * From JSON to protobuf in one pass, with no tree between them. Each `put_` function begins with
 * the first token of its value in hand, and ends with the last.
 */
#include <jansson.h>
#include <stdlib.h>

#include "base/json/value.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "protobuf/fault.h"
#include "protobuf/mapping.h"
#include "protobuf/scalar.h"
#include "protobuf/well_known.h"

typedef struct {
    ProtoEncoding *job;
    Buffer *out;
    Span rest;
    JsonScanner scanner;
    JsonToken token;
    Buffer unescaped; /* holds the latest string that had an escape */
    unsigned depth;
    Error *error;
} Encoder;

/* A member of an object or of a map, in a memo. */
typedef struct {
    Span text;               /* from its name through its value */
    const ProtoType *owner;  /* the message, or the map's entry */
    const ProtoField *field; /* that it sets; NULL for a null, and in a map */
    size_t bytes_at, bytes_length;
} Member;

/* Tokens. */

static JsonKind advance(Encoder *encoder)
{
    encoder->token = json_scan(&encoder->scanner, &encoder->rest);
    if (encoder->token.is_partial && !json_scan_is_complete(&encoder->scanner))
        encoder->token.kind = TOKEN_NONE;
    return encoder->token.kind;
}

static bool fail_expecting(Encoder *encoder, const char *wanted)
{
    static const char *const FOUND[] = {
        [TOKEN_OBJECT] = "an object", [TOKEN_ARRAY] = "an array", [TOKEN_STRING] = "a string",
        [TOKEN_NUMBER] = "a number",  [TOKEN_TRUE] = "true",      [TOKEN_FALSE] = "false",
        [TOKEN_NULL] = "null"};
    JsonKind kind = encoder->token.kind;
    if (kind == TOKEN_NONE)
        return error_set(encoder->error, ": the JSON ends too soon");
    if (kind < TOKEN_OBJECT) {
        return error_set(encoder->error, ": the JSON is not valid here: look for a missing quote, "
                                         "or a comma too many or too few");
    }
    return error_set(encoder->error, ": expected %s, not %s", wanted, FOUND[kind]);
}

/* After a loop over members or elements, which a fault ends too. */
static bool expect_close(Encoder *encoder)
{
    return encoder->token.kind == TOKEN_CLOSE || fail_expecting(encoder, "");
}

static bool skip_value(Encoder *encoder)
{
    bool nests = encoder->token.kind == TOKEN_OBJECT || encoder->token.kind == TOKEN_ARRAY;
    for (unsigned depth = encoder->scanner.depth; nests && encoder->scanner.depth >= depth;)
        if (advance(encoder) < TOKEN_CLOSE)
            break;
    return encoder->token.kind >= TOKEN_CLOSE || fail_expecting(encoder, "");
}

static bool has_hole(const Encoder *encoder, Span text)
{
    return encoder->job->outline_memo && text.length &&
           memchr(text.data, PROTOBUF_HOLE, text.length);
}

static bool is_at_hole(const Encoder *encoder)
{
    return has_hole(encoder, encoder->token.text);
}

/* What a key, a string or a number says. It is valid until the next call. */
static Span plain_text(Encoder *encoder)
{
    Span text = encoder->token.text;
    if (encoder->token.kind == TOKEN_NUMBER)
        return text;
    if (!memchr(text.data, '\\', text.length))
        return (Span){text.data + 1, text.length - 2};
    encoder->unescaped.length = 0;
    json_unescape(&encoder->unescaped, text);
    return buffer_span(&encoder->unescaped);
}

/* For an error. The outline had no fault, so in filled text it is a value, which may be secret. */
static Span quotable(const Encoder *encoder, Span text)
{
    return encoder->job->memo ? SPAN("***") : text;
}

static bool is_at_text(const Encoder *encoder)
{
    return encoder->token.kind == TOKEN_STRING || encoder->token.kind == TOKEN_KEY;
}

/*
 * Adds the key in hand to its object's `*keys`, which begin as NULL. False if it was there. Filled
 * text is not checked: its outline was, and placeholders that agree by chance must not end a run.
 */
static bool is_new_key(Encoder *encoder, json_t **keys)
{
    if (encoder->job->memo || is_at_hole(encoder))
        return true;
    if (!*keys)
        *keys = memory_checked(json_object());
    Span key = plain_text(encoder);
    size_t count = json_object_size(*keys);
    json_object_setn_new_nocheck(*keys, key.data, key.length, json_null());
    return json_object_size(*keys) > count || error_set(encoder->error, ": it is given twice");
}

/* The memo. */

/* Where a member began, in the text, the output and the memo. */
typedef struct {
    const char *text;
    size_t out_length, members_length, bytes_length;
} MemberStart;

static MemberStart start_member(const Encoder *encoder)
{
    const ProtoMemo *memo = encoder->job->outline_memo;
    return (MemberStart){encoder->token.text.data, encoder->out->length,
                         memo ? memo->members.length : 0, memo ? memo->bytes.length : 0};
}

/* Notes a member that has just been encoded, in place of the members inside it. */
static void learn(Encoder *encoder, const MemberStart *start, const ProtoType *owner,
                  const ProtoField *field)
{
    ProtoMemo *memo = encoder->job->outline_memo;
    Span text = {start->text, (size_t)(encoder->rest.data - start->text)};
    if (!memo || has_hole(encoder, text))
        return;
    memo->members.length = start->members_length;
    memo->bytes.length = start->bytes_length;
    Span bytes = buffer_span(encoder->out);
    span_take(&bytes, start->out_length);
    Member member = {text, owner, field, memo->bytes.length, bytes.length};
    buffer_append(&memo->bytes, bytes);
    buffer_append(&memo->members, (Span){(const char *)&member, sizeof member});
}

/* If the key in hand begins the memo's next member, this puts that member and passes over it. */
static const Member *recall(Encoder *encoder, const ProtoType *owner)
{
    ProtoEncoding *job = encoder->job;
    if (!job->memo || job->memo_place == job->memo->members.length / sizeof(Member))
        return NULL;
    const Member *member = (const Member *)job->memo->members.data + job->memo_place;
    Span after = {encoder->token.text.data, encoder->token.text.length + encoder->rest.length};
    /* The byte that follows tells `"a":1` from the start of `"a":12`. */
    if (member->owner != owner ||
        !span_equal(span_take(&after, member->text.length), member->text) || !after.length ||
        (*after.data > ' ' && *after.data != ',' && *after.data != '}'))
        return NULL;
    job->memo_place++;
    Span bytes = buffer_span(&job->memo->bytes), stand_in = SPAN(":null");
    span_take(&bytes, member->bytes_at);
    buffer_append(encoder->out, span_take(&bytes, member->bytes_length));
    json_scan(&encoder->scanner, &stand_in); /* the scanner must see some value after the key */
    encoder->rest = after;
    return member;
}

void protobuf_memo_free(ProtoMemo *memo)
{
    buffer_free(&memo->members);
    buffer_free(&memo->bytes);
}

/* Scalars. */

static bool fail_naming(Encoder *encoder, const ProtoType *type, Suggestion *suggestion)
{
    enum { NAME_MAX_BYTES = 64, LISTED_MAX_BYTES = 120 };
    bool is_enum = proto_is_enum(type);
    size_t count = is_enum ? type->value_count : type->field_count;
    Buffer names = {0}, listed = {0};
    for (size_t i = 0; i < count; i++) {
        Span name = is_enum ? type->values[i].name : type->fields[i].json_name;
        buffer_append(&names, name);
        buffer_append(&names, SPAN("\0"));
        if (listed.length < LISTED_MAX_BYTES)
            buffer_printf(&listed, "%s%.*s", i ? ", " : "", SPAN_ARGS(name));
        else if (i == count - 1)
            buffer_append(&listed, SPAN(", ..."));
    }
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        suggest_offer(suggestion, names.data + at);
    Span typed = quotable(encoder, span_take(&suggestion->typed, NAME_MAX_BYTES));
    error_format(encoder->error, ": %.*s has no %s '%.*s'; %s%s%s", SPAN_ARGS(type->name),
                 is_enum ? "value" : "field", SPAN_ARGS(typed),
                 suggestion->best ? "did you mean " : "it has ",
                 suggestion->best ? suggestion->best
                 : count          ? buffer_text(&listed)
                                  : "none",
                 suggestion->best ? "?" : "");
    buffer_free(&names);
    buffer_free(&listed);
    return false;
}

static bool parse_enum(Encoder *encoder, const ProtoType *type, uint64_t *bits)
{
    *bits = 0;
    if (encoder->token.kind == TOKEN_NULL && type->form == FORM_NULL)
        return true;
    if (encoder->token.kind != TOKEN_STRING && encoder->token.kind != TOKEN_NUMBER)
        return fail_expecting(encoder, "the name of an enum's value");
    Span text = plain_text(encoder);
    for (size_t i = 0; i < type->value_count; i++) {
        if (span_equal(text, type->values[i].name)) {
            *bits = (uint64_t)type->values[i].number;
            return true;
        }
    }
    return scalar_parse_integer(text, PROTO_ENUM, bits, encoder->error) ||
           (encoder->token.kind == TOKEN_STRING &&
            fail_naming(encoder, type, &(Suggestion){.typed = text}));
}

static bool parse_bool(Encoder *encoder, uint64_t *bits)
{
    /* A map's key is a string, whatever its type. */
    Span text = encoder->token.kind == TOKEN_KEY ? plain_text(encoder) : encoder->token.text;
    *bits = span_equal(text, SPAN("true"));
    if (*bits || span_equal(text, SPAN("false")))
        return true;
    return encoder->token.kind == TOKEN_KEY ? error_set(encoder->error, ": expected true or false")
                                            : fail_expecting(encoder, "true or false");
}

static bool parse_bits(Encoder *encoder, const ProtoField *field, uint64_t *bits)
{
    if (field->kind == PROTO_ENUM)
        return parse_enum(encoder, field->type, bits);
    if (field->kind == PROTO_BOOL)
        return parse_bool(encoder, bits);
    if (encoder->token.kind != TOKEN_NUMBER && !is_at_text(encoder))
        return fail_expecting(encoder, "a number");
    return PROTO_KINDS[field->kind].integer_bits
               ? scalar_parse_integer(plain_text(encoder), field->kind, bits, encoder->error)
               : scalar_parse_real(plain_text(encoder), field->kind, bits, encoder->error);
}

static bool put_text(Encoder *encoder, const ProtoField *field, bool omits_zero)
{
    if (!is_at_text(encoder))
        return fail_expecting(encoder, field->kind == PROTO_STRING ? "a string" : "base64 text");
    Span text = plain_text(encoder);
    if (!text.length && omits_zero)
        return true;
    if (field->kind == PROTO_STRING) {
        wire_put_bytes(encoder->out, field->number, text);
        return scalar_is_utf8(text) || error_set(encoder->error, ": the text is not UTF-8");
    }
    size_t start = wire_begin_bytes(encoder->out, field->number);
    if (!well_known_parse_base64(text, encoder->out))
        return error_set(encoder->error, ": bytes are written in base64, and this text is not");
    wire_end_bytes(encoder->out, start);
    return true;
}

/* Fields. */

static bool put_message(Encoder *encoder, const ProtoType *type);

static bool put_inner_message(Encoder *encoder, const ProtoField *field)
{
    if (field->kind == PROTO_GROUP) {
        wire_put_tag(encoder->out, field->number, WIRE_GROUP);
        bool ok = put_message(encoder, field->type);
        wire_put_tag(encoder->out, field->number, WIRE_GROUP_END);
        return ok;
    }
    size_t start = wire_begin_bytes(encoder->out, field->number);
    bool ok = put_message(encoder, field->type);
    wire_end_bytes(encoder->out, start);
    return ok;
}

/* One value of a field, which may be one of many. */
static bool put_value(Encoder *encoder, const ProtoField *field, bool omits_zero)
{
    if (is_at_hole(encoder))
        return true;
    if (!fault_check_type(field, encoder->error))
        return false;
    if (field->kind == PROTO_MESSAGE || field->kind == PROTO_GROUP)
        return put_inner_message(encoder, field);
    if (field->kind == PROTO_STRING || field->kind == PROTO_BYTES)
        return put_text(encoder, field, omits_zero);
    uint64_t bits = 0;
    if (!parse_bits(encoder, field, &bits))
        return false;
    if (!bits && omits_zero)
        return true;
    WireType wire = PROTO_KINDS[field->kind].wire;
    if (!field->is_packed)
        wire_put_tag(encoder->out, field->number, wire);
    wire_put_bits(encoder->out, wire, bits);
    return true;
}

static bool put_list(Encoder *encoder, const ProtoField *field)
{
    if (encoder->token.kind != TOKEN_ARRAY)
        return fail_expecting(encoder, "an array");
    size_t count = 0, start = 0;
    for (; advance(encoder) >= TOKEN_OBJECT; count++) {
        if (field->is_packed && !count)
            start = wire_begin_bytes(encoder->out, field->number);
        if (!put_value(encoder, field, false))
            return fault_add_step(encoder->error, "[%zu]", count);
    }
    if (field->is_packed && count)
        wire_end_bytes(encoder->out, start);
    return expect_close(encoder);
}

static bool put_entry(Encoder *encoder, const ProtoField *map)
{
    size_t start = wire_begin_bytes(encoder->out, map->number);
    if (!put_value(encoder, &map->type->fields[0], false))
        return false;
    advance(encoder);
    bool ok = put_value(encoder, &map->type->fields[1], false);
    wire_end_bytes(encoder->out, start);
    return ok;
}

static bool put_entries(Encoder *encoder, const ProtoField *field, json_t **keys)
{
    while (advance(encoder) == TOKEN_KEY) {
        if (recall(encoder, field->type))
            continue;
        MemberStart start = start_member(encoder);
        Span key = is_at_hole(encoder) ? SPAN("*") : quotable(encoder, encoder->token.text);
        if (!is_new_key(encoder, keys) || !put_entry(encoder, field))
            return fault_add_step(encoder->error, "[%.*s]", SPAN_ARGS(key));
        learn(encoder, &start, field->type, NULL);
    }
    return expect_close(encoder);
}

static bool put_map(Encoder *encoder, const ProtoField *field)
{
    if (encoder->token.kind != TOKEN_OBJECT)
        return fail_expecting(encoder, "an object");
    json_t *keys = NULL;
    bool ok = put_entries(encoder, field, &keys);
    json_decref(keys);
    return ok;
}

static bool put_field(Encoder *encoder, const ProtoField *field)
{
    if (!field->is_repeated)
        return put_value(encoder, field, !field->has_presence);
    return is_at_hole(encoder) ||
           (proto_is_map(field) ? put_map(encoder, field) : put_list(encoder, field));
}

/* Objects. */

/* An object that is being read. */
typedef struct {
    const ProtoType *type;
    json_t *keys;
    bool is_in_any;                         /* so "@type" is among its members */
    bool has_unknown_member;                /* an outline has a hole in a member's name */
    uint64_t is_set[SCHEMA_MAX_SLOTS / 64]; /* a bit for each field, and then for each oneof */
} Object;

static bool is_set(const Object *object, size_t slot)
{
    return object->is_set[slot / 64] >> slot % 64 & 1;
}

static bool set_once(Object *object, size_t slot)
{
    bool was_set = is_set(object, slot);
    object->is_set[slot / 64] |= UINT64_C(1) << slot % 64;
    return !was_set;
}

static bool note_set(Object *object, const ProtoField *field, Error *error)
{
    const ProtoType *type = object->type;
    if (!set_once(object, (size_t)(field - type->fields)))
        return error_set(error, ".%.*s: it is given twice", SPAN_ARGS(field->json_name));
    if (field->oneof < 0 || set_once(object, type->field_count + (size_t)field->oneof))
        return true;
    const ProtoField *other = type->fields;
    while (other == field || other->oneof != field->oneof ||
           !is_set(object, (size_t)(other - type->fields)))
        other++;
    return error_set(error, ".%.*s: it shares a oneof with %.*s, so only one of them can be given",
                     SPAN_ARGS(field->json_name), SPAN_ARGS(other->json_name));
}

static const ProtoField *field_named(const ProtoType *type, Span name)
{
    const ProtoField *end = type->fields + type->field_count;
    for (const ProtoField *field = type->fields; field < end; field++)
        if (span_equal(name, field->json_name))
            return field;
    for (const ProtoField *field = type->fields; field < end; field++)
        if (span_equal(name, field->name))
            return field;
    return NULL;
}

/* A null leaves a field unset, unless null is one of the field's values. */
static bool is_at_no_value(const Encoder *encoder, const ProtoField *field)
{
    return encoder->token.kind == TOKEN_NULL &&
           (field->is_repeated || !field->type ||
            (field->type->form != FORM_VALUE && field->type->form != FORM_NULL));
}

static bool put_member(Encoder *encoder, Object *object)
{
    const Member *known = recall(encoder, object->type);
    if (known)
        return !known->field || note_set(object, known->field, encoder->error);
    MemberStart start = start_member(encoder);
    Span key = encoder->token.text;
    if (!is_new_key(encoder, &object->keys))
        return fault_add_step(encoder->error, ".%.*s", (int)key.length - 2, key.data + 1);
    Span name = plain_text(encoder);
    const ProtoField *field = field_named(object->type, name);
    if (!field) {
        object->has_unknown_member |= is_at_hole(encoder);
        if (!is_at_hole(encoder) && !(object->is_in_any && span_equal(name, SPAN("@type"))))
            return fail_naming(encoder, object->type, &(Suggestion){.typed = name});
        advance(encoder);
        return skip_value(encoder);
    }
    advance(encoder);
    if (is_at_no_value(encoder, field))
        field = NULL;
    else if (!put_field(encoder, field))
        return fault_add_step(encoder->error, ".%.*s", (int)key.length - 2, key.data + 1);
    learn(encoder, &start, object->type, field);
    return !field || note_set(object, field, encoder->error);
}

static bool put_object(Encoder *encoder, const ProtoType *type, bool is_in_any)
{
    if (encoder->token.kind != TOKEN_OBJECT)
        return fail_expecting(encoder, "an object");
    Object object; /* of its bits, only those in use are cleared */
    object.type = type;
    object.keys = NULL;
    object.is_in_any = is_in_any;
    object.has_unknown_member = false;
    memset(object.is_set, 0, (type->field_count + type->oneof_count + 63) / 64 * sizeof(uint64_t));
    bool ok = true;
    while (ok && advance(encoder) == TOKEN_KEY)
        ok = put_member(encoder, &object);
    json_decref(object.keys);
    if (!ok || !expect_close(encoder))
        return false;
    for (size_t i = 0; type->has_required_field && i < type->field_count; i++)
        if (type->fields[i].is_required && !is_set(&object, i) && !object.has_unknown_member)
            return error_set(encoder->error, ".%.*s: it is required, but not given",
                             SPAN_ARGS(type->fields[i].json_name));
    return true;
}

/* The well-known types. */

static void put_nonzero(Buffer *out, uint32_t number, int64_t value)
{
    if (value) {
        wire_put_tag(out, number, WIRE_VARINT);
        wire_put_bits(out, WIRE_VARINT, (uint64_t)value);
    }
}

static bool put_time(Encoder *encoder, bool (*parse)(Span, ProtoTime *), const char *wanted)
{
    ProtoTime time;
    if (encoder->token.kind != TOKEN_STRING)
        return fail_expecting(encoder, wanted);
    if (!parse(plain_text(encoder), &time))
        return error_set(encoder->error, ": expected %s", wanted);
    put_nonzero(encoder->out, 1, time.seconds);
    put_nonzero(encoder->out, 2, time.nanos);
    return true;
}

static bool put_field_mask(Encoder *encoder)
{
    static const char WANTED[] = "paths in lowerCamelCase, such as \"user.firstName,photo\"";
    if (encoder->token.kind != TOKEN_STRING)
        return fail_expecting(encoder, WANTED);
    for (Span rest = plain_text(encoder); rest.length;) {
        Span path = span_cut(&rest, ',');
        size_t start = wire_begin_bytes(encoder->out, 1);
        if (!path.length || !scalar_is_utf8(path) || !well_known_put_snake_case(encoder->out, path))
            return error_set(encoder->error, ": expected %s", WANTED);
        wire_end_bytes(encoder->out, start);
    }
    return true;
}

/* A Value has a field for each kind of JSON value. */
static bool put_json_value(Encoder *encoder, const ProtoType *type)
{
    static const size_t FIELD_FOR[] = {
        [TOKEN_NULL] = 0,  [TOKEN_NUMBER] = 1, [TOKEN_STRING] = 2, [TOKEN_TRUE] = 3,
        [TOKEN_FALSE] = 3, [TOKEN_OBJECT] = 4, [TOKEN_ARRAY] = 5};
    if (encoder->token.kind < TOKEN_OBJECT)
        return fail_expecting(encoder, "");
    return put_value(encoder, &type->fields[FIELD_FOR[encoder->token.kind]], false);
}

/* Reads on to the value of the member of this name. False at the object's end, or at a fault. */
static bool seek_member(Encoder *encoder, Span name)
{
    while (advance(encoder) == TOKEN_KEY) {
        bool is_it = json_string_is(encoder->token.text, name);
        advance(encoder);
        if (is_it)
            return true;
        if (!skip_value(encoder))
            break;
    }
    return false;
}

/* A type with a form of its own stands in an Any as {"@type": ..., "value": ...}. */
static bool put_wrapped(Encoder *encoder, const ProtoType *type)
{
    bool has_value = false;
    while (advance(encoder) == TOKEN_KEY) {
        bool is_value = json_string_is(encoder->token.text, SPAN("value"));
        if (is_value ? has_value : !json_string_is(encoder->token.text, SPAN("@type")))
            break;
        has_value |= is_value;
        advance(encoder);
        if (is_value ? !put_message(encoder, type) : !skip_value(encoder))
            return is_value && fault_add_step(encoder->error, ".value");
    }
    if (encoder->token.kind == TOKEN_KEY || (encoder->token.kind == TOKEN_CLOSE && !has_value))
        return error_set(encoder->error, ": an Any of %.*s has just \"@type\" and \"value\"",
                         SPAN_ARGS(type->name));
    return expect_close(encoder);
}

/* With the "@type" in hand, puts it and gives the type that it names. */
static const ProtoType *put_type_url(Encoder *encoder, const ProtoType *any)
{
    if (!put_text(encoder, &any->fields[0], false)) {
        fault_add_step(encoder->error, "[\"@type\"]");
        return NULL;
    }
    Span name = well_known_type_in_url(plain_text(encoder));
    const ProtoType *type = schema_message(encoder->job->schema, name);
    if (!type && encoder->job->missing_type)
        buffer_append(encoder->job->missing_type, name);
    if (!type)
        error_format(encoder->error, ": the descriptors have no message '%.*s'",
                     SPAN_ARGS(quotable(encoder, name)));
    return type;
}

/* The "@type" may be any of the members, so the object is read twice: first only as far as that. */
static bool put_any(Encoder *encoder, const ProtoType *any)
{
    if (encoder->token.kind != TOKEN_OBJECT)
        return fail_expecting(encoder, "an object");
    Encoder at_start = *encoder;
    if (advance(&at_start) == TOKEN_CLOSE)
        return advance(encoder) == TOKEN_CLOSE;
    at_start = *encoder;
    if (!seek_member(encoder, SPAN("@type")))
        return expect_close(encoder) && error_set(encoder->error, ": an Any needs an \"@type\"");
    const ProtoType *type = NULL;
    if (!is_at_hole(encoder) && !(type = put_type_url(encoder, any)))
        return false;
    at_start.unescaped = encoder->unescaped;
    *encoder = at_start;
    if (!type)
        return skip_value(encoder);
    size_t before = encoder->out->length, start = wire_begin_bytes(encoder->out, 2);
    bool ok =
        type->form == FORM_OBJECT ? put_object(encoder, type, true) : put_wrapped(encoder, type);
    if (encoder->out->length == start)
        encoder->out->length = before;
    else
        wire_end_bytes(encoder->out, start);
    return ok;
}

static bool put_content(Encoder *encoder, const ProtoType *type)
{
    switch (type->form) {
    case FORM_ONLY_FIELD:
        return put_field(encoder, &type->fields[0]);
    case FORM_ANY:
        return put_any(encoder, type);
    case FORM_TIMESTAMP:
        return put_time(encoder, well_known_parse_timestamp,
                        "a time such as \"2026-01-31T12:00:00Z\"");
    case FORM_DURATION:
        return put_time(encoder, well_known_parse_duration, "a duration such as \"1.5s\"");
    case FORM_FIELD_MASK:
        return put_field_mask(encoder);
    case FORM_VALUE:
        return put_json_value(encoder, type);
    default:
        return put_object(encoder, type, false);
    }
}

static bool put_message(Encoder *encoder, const ProtoType *type)
{
    if (encoder->depth == WIRE_MAX_DEPTH)
        return error_set(encoder->error, ": messages nest deeper than the limit of %d",
                         WIRE_MAX_DEPTH);
    encoder->depth++;
    bool ok = is_at_hole(encoder) || put_content(encoder, type);
    encoder->depth--;
    return ok;
}

bool protobuf_encode(ProtoEncoding *encoding, const ProtoType *type, Span *json, Error *error)
{
    Encoder encoder = {.job = encoding, .out = encoding->out, .rest = *json, .error = error};
    advance(&encoder);
    bool ok = put_message(&encoder, type);
    buffer_free(&encoder.unescaped);
    *json = encoder.rest;
    return ok || error_set(error, "$%s", error->text);
}
