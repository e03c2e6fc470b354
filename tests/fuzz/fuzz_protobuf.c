/* The JSON mapping, with one schema: the input is tried as JSON, as an outline and as protobuf. */
#include <assert.h>

#include "base/json/value.h"
#include "protobuf/mapping.h"
#include "protobuf/protoc.h"

static Schema schema;
static const ProtoType *type;

static void load_schema(void)
{
    Buffer set = {0};
    Error error;
    bool ok = protoc_compile("tests/fixtures/grpc/kinds.proto", NULL, 0, &set, &error) &&
              schema_add_set(&schema, buffer_span(&set), &error);
    assert(ok);
    schema_link(&schema);
    type = schema_message(&schema, SPAN("kinds.All"));
    buffer_free(&set);
}

static bool encode(ProtoEncoding encoding, Span json)
{
    encoding.schema = &schema;
    encoding.out->length = 0;
    return protobuf_encode(&encoding, type, &json, &(Error){0});
}

static bool decode(Span bytes, Buffer *json)
{
    Buffer scratch = {0};
    json->length = 0;
    bool ok = protobuf_decode(&schema, type, bytes, &scratch, json, &(Error){0});
    assert(!ok || json_text_is_valid(buffer_span(json)));
    buffer_free(&scratch);
    return ok;
}

/* What we encode we can decode, and that text comes back from a second trip as it was. */
static void check_round_trip(Span text)
{
    Buffer bytes = {0}, first = {0}, second = {0};
    if (encode((ProtoEncoding){.out = &bytes}, text)) {
        bool ok = decode(buffer_span(&bytes), &first) &&
                  encode((ProtoEncoding){.out = &bytes}, buffer_span(&first)) &&
                  decode(buffer_span(&bytes), &second);
        assert(ok && span_equal(buffer_span(&first), buffer_span(&second)));
    }
    buffer_free(&bytes);
    buffer_free(&first);
    buffer_free(&second);
}

/* A memo changes nothing but the time that it takes. */
static void check_memo(Span outline)
{
    ProtoMemo memo = {0};
    Buffer filled = {0}, plain = {0}, copied = {0};
    buffer_append(&filled, outline);
    for (size_t i = 0; i < filled.length; i++)
        if (filled.data[i] == PROTOBUF_HOLE)
            filled.data[i] = '1';
    if (encode((ProtoEncoding){.out = &plain, .outline_memo = &memo}, outline) &&
        encode((ProtoEncoding){.out = &plain}, buffer_span(&filled))) {
        bool ok = encode((ProtoEncoding){.out = &copied, .memo = &memo}, buffer_span(&filled));
        assert(ok && span_equal(buffer_span(&plain), buffer_span(&copied)));
    }
    protobuf_memo_free(&memo);
    buffer_free(&filled);
    buffer_free(&plain);
    buffer_free(&copied);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!type)
        load_schema();
    Span input = {(const char *)data, size};
    Buffer json = {0};
    if (decode(input, &json))
        check_round_trip(buffer_span(&json));
    buffer_free(&json);
    check_round_trip(input);
    check_memo(input);
    return 0;
}
