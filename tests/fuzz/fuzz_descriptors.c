/* A descriptor set, as a server may send one. Each method's input is then used both ways. */
#include "protobuf/mapping.h"

/* The set's field 2 means nothing to a schema, so it carries the bytes to decode. */
static void use_type(const Schema *schema, const ProtoType *type, Span set)
{
    Buffer scratch = {0}, json = {0}, bytes = {0};
    Error error;
    if (protobuf_decode(schema, type, wire_last(set, 2).bytes, &scratch, &json, &error)) {
        Span text = buffer_span(&json);
        protobuf_encode(&(ProtoEncoding){.schema = schema, .out = &bytes}, type, &text, &error);
    }
    buffer_free(&scratch);
    buffer_free(&json);
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Span set = {(const char *)data, size};
    Schema schema = {0};
    if (schema_add_set(&schema, set, &(Error){0})) {
        schema_link(&schema);
        size_t count;
        const ProtoMethod *methods = schema_methods(&schema, &count);
        for (size_t i = 0; i < count; i++) {
            const ProtoType *type = schema_message(&schema, methods[i].input_name);
            if (type)
                use_type(&schema, type, set);
        }
    }
    schema_free(&schema);
    return 0;
}
