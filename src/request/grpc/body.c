#include "request/grpc/body.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/json/value.h"
#include "base/random.h"
#include "proto/grpc.h"
#include "request/input.h"

/* Enough fillings to find a {RAND} whose range is well past that of its field. */
enum { LEAST_TRIALS = 64 };

static bool encode_message(const GrpcCall *call, ProtoEncoding *encoding, Span *json, Error *error)
{
    size_t start = grpc_begin_message(encoding->out);
    if (!protobuf_encode(encoding, call->input, json, error))
        return false;
    if (encoding->out->length > SOURCE_MAX_BODY_BYTES)
        return error_set(error, "as protobuf it is larger than the limit of 1 GiB");
    grpc_end_message(encoding->out, start);
    *json = span_trim(*json);
    return true;
}

/* Two of the well-known types are themselves written as arrays. */
static bool is_array_of_messages(const GrpcCall *call, Span json)
{
    return span_starts_with(json, SPAN("[")) && call->input->form != FORM_VALUE &&
           !span_equal(call->input->name, SPAN("google.protobuf.ListValue"));
}

static bool encode_array(const GrpcCall *call, ProtoEncoding *encoding, Span *json, Error *error)
{
    JsonItems items = {.rest = *json};
    while (json_items_next(&items)) {
        *json = items.value;
        if (!encode_message(call, encoding, json, error))
            return false;
    }
    *json = items.rest;
    return json_items_were_valid(&items) || error_set(error, "the JSON is not valid");
}

/* A stream's messages follow one another, or are the elements of one array. */
static bool encode_messages(const GrpcCall *call, ProtoEncoding *encoding, Span *json, Error *error)
{
    if (call->client_streams && is_array_of_messages(call, *json))
        return encode_array(call, encoding, json, error);
    do {
        if (!encode_message(call, encoding, json, error))
            return false;
    } while (call->client_streams && json->length);
    return !json->length || error_set(error, "the method takes one message, but more follows it");
}

static bool encode_body(const GrpcCall *call, ProtoEncoding encoding, Span text, Error *error)
{
    encoding.schema = call->schema;
    encoding.out->length = 0;
    Span rest = span_trim(file_without_bom(text));
    bool has_lines = input_holds(rest, '\n');
    if (encode_messages(call, &encoding, &rest, error))
        return true;
    size_t line = 1;
    for (const char *at = text.data; at < rest.data; at++)
        line += *at == '\n';
    if (has_lines)
        error_format(error, "near its line %zu, %s", line, error->text);
    return error_set(error, "the body does not fit %.*s: %s", SPAN_ARGS(call->input->name),
                     error->text);
}

bool grpc_encode_request(const GrpcCall *call, Request *request, Buffer *storage, Buffer *spare,
                         Error *error)
{
    if (!call->varies) {
        request->body = buffer_span(&call->encoded);
        return true;
    }
    if (!encode_body(call, (ProtoEncoding){.out = spare, .memo = &call->memo}, request->body,
                     error))
        return false;
    size_t body_bytes = spare->length;
    if (!request->head_is_constant) {
        buffer_append(spare, request->head);
        request->head.data = spare->data + body_bytes;
    }
    request->body = (Span){spare->data, body_bytes};
    Buffer with_json = *storage;
    *storage = *spare;
    *spare = with_json;
    return true;
}

/* Takes a string with its quotes, a word such as 12 or true, or one other byte. */
static Span take_lexeme(Span *rest)
{
    if (*rest->data != '"') {
        Span word = input_take_until(rest, "\"{}[]:, \t\r\n");
        return word.length ? word : span_take(rest, 1);
    }
    size_t end = 1;
    while (end < rest->length && rest->data[end] != '"')
        end += rest->data[end] == '\\' ? 2 : 1;
    return span_take(rest, end + 1);
}

/* A hole outside a string, as in `"id": {SEQ:1}`, becomes a string, so that the outline is JSON. */
static void make_outline(const Template *body, Buffer *outline)
{
    Buffer marked = {0};
    template_outline(body, PROTOBUF_HOLE, &marked);
    outline->length = 0;
    for (Span rest = buffer_span(&marked); rest.length;) {
        Span lexeme = take_lexeme(&rest);
        if (*lexeme.data != '"' && input_holds(lexeme, PROTOBUF_HOLE))
            buffer_printf(outline, "\"%c\"", PROTOBUF_HOLE);
        else
            buffer_append(outline, lexeme);
    }
    buffer_free(&marked);
}

/* Encodes the body as it will be sent, with each row of data that it reads. */
static bool try_fillings(const Catalog *catalog, const Pattern *pattern, ProtoEncoding encoding,
                         Error *error)
{
    const Template *body = &pattern->body;
    uint64_t row_count =
        body->counters >> TEMPLATE_ROW_COUNTER & 1 ? catalog->scope.data.row_count : 0;
    Filling filling = {0};
    Buffer json = {0};
    bool ok = true;
    for (uint64_t i = 0; ok && i < max_u64(row_count, LEAST_TRIALS); i++) {
        uint64_t row = filling.counts[TEMPLATE_ROW_COUNTER] = row_count ? i % row_count : 0;
        filling.random_state = random_at(0, i);
        Span filled =
            template_fill(body, &filling, buffer_reserve(&json, template_most_bytes(body)));
        ok = encode_body(pattern->grpc, encoding, filled, error);
        if (!ok && row_count)
            error_format(error, "with row %ju of %s, %s", (uintmax_t)row + 1,
                         catalog->spec->data_file, error->text);
        else if (!ok)
            error_format(error, "with its placeholders filled in, %s", error->text);
    }
    buffer_free(&json);
    return ok;
}

bool grpc_prepare_body(const Catalog *catalog, const Pattern *pattern, Buffer *missing_type,
                       Error *error)
{
    GrpcCall *call = pattern->grpc;
    Span json = buffer_span(&pattern->body.text);
    ProtoEncoding encoding = {.out = &call->encoded, .missing_type = missing_type};
    call->varies = pattern->body.piece_count > 0;
    if (!span_trim(file_without_bom(json)).length) {
        grpc_begin_message(&call->encoded); /* no body is one message with no field set */
        return true;
    }
    if (!call->varies)
        return encode_body(call, encoding, json, error);

    protobuf_memo_free(&call->memo);
    make_outline(&pattern->body, &call->outline);
    ProtoEncoding of_outline = encoding;
    of_outline.outline_memo = &call->memo;
    encoding.memo = &call->memo;
    /* What a user's variables will hold is not known before the run. */
    bool ok = encode_body(call, of_outline, buffer_span(&call->outline), error) &&
              (pattern->body.variables || try_fillings(catalog, pattern, encoding, error));
    buffer_free(&call->encoded);
    return ok;
}
