/* What the mapping refuses, and its exact bytes. The end-to-end tests compare it with Google's. */
#include "base/memory.h"
#include "protobuf/mapping.h"
#include "protobuf/protoc.h"
#include "unit.h"

static Schema schema;
static const ProtoType *all;
static Buffer out, scratch;
static Error error;

static int load(__attribute__((unused)) void **state)
{
    bool ok = protoc_compile("tests/fixtures/grpc/kinds.proto", NULL, 0, &out, &error) &&
              schema_add_set(&schema, buffer_span(&out), &error);
    schema_link(&schema);
    all = schema_message(&schema, SPAN("kinds.All"));
    return !ok;
}

static bool encode_with(ProtoEncoding *encoding, Span json)
{
    encoding->schema = &schema;
    encoding->out = &out;
    out.length = 0;
    return protobuf_encode(encoding, all, &json, &error);
}

static bool encode(const char *json)
{
    return encode_with(&(ProtoEncoding){0}, span_of(json));
}

static const char *decode(Span bytes)
{
    out.length = 0;
    return protobuf_decode(&schema, all, bytes, &scratch, &out, &error) ? buffer_text(&out)
                                                                        : error.text;
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

TEST(what_does_not_fit_is_named_by_its_path)
{
    static const char *const CASES[][2] = {
        {"{\"oneInt32\": 1.5}", "$.oneInt32: expected a whole number"},
        {"{\"oneInt32\": \"0x1\"}", "$.oneInt32: expected a whole number"},
        {"{\"oneInt32\": \"\"}", "$.oneInt32: expected a whole number"},
        {"{\"oneInt32\": -2147483649}", "outside the range of int32"},
        {"{\"oneUint32\": -1}", "outside the range of uint32"},
        {"{\"oneInt64\": \"9223372036854775808\"}", "outside the range of int64"},
        {"{\"oneUint64\": 18446744073709551616}", "outside the range of uint64"},
        {"{\"oneFloat\": 3.5e38}", "outside the range of float"},
        {"{\"oneDouble\": 1e309}", "outside the range of double"},
        {"{\"oneDouble\": \"inf\"}", "$.oneDouble: expected a number"},
        {"{\"oneBytes\": \"abcde\"}", "$.oneBytes: bytes are written in base64"},
        {"{\"oneString\": \"\xed\xa0\x80\"}", "$.oneString: the text is not UTF-8"},
        {"{\"oneColour\": \"BLUE\"}", "has no value 'BLUE'; it has NONE, RED, ROUGE, BELOW"},
        {"{\"strings\": \"a\"}", "$.strings: expected an array, not a string"},
        {"{\"children\": [null]}", "$.children[0]: expected an object, not null"},
        {"{\"byInt32\": {\"x\": 1}}", "$.byInt32[\"x\"]: expected a whole number"},
        {"{\"byBool\": {\"1\": {}}}", "$.byBool[\"1\"]: expected true or false"},
        {"{\"oneBool\": true, \"one_bool\": true}", "$.oneBool: it is given twice"},
        {"{\"oneBool\": true, \"oneBool\": null}", "$.oneBool: it is given twice"},
        {"{\"byInt32\": {\"1\": \"1\", \"2\": \"1\", \"\\u0031\": \"1\"}}",
         "$.byInt32[\"\\u0031\"]: it is given twice"},
        {"{\"values\": [{\"\": 1, \"a\": {\"\": 2}, \"\": 3}]}",
         "$.values[0][\"\"]: it is given twice"},
        {"{\"chosenText\": \"\", \"chosenNull\": null}", "shares a oneof with chosenText"},
        {"{\"old\": {}}", "$.old.needed: it is required"},
        {"{\"timestamp\": \"2023-02-29T00:00:00Z\"}", "$.timestamp: expected a time"},
        {"{\"timestamp\": \"2023-02-28T00:00:60Z\"}", "$.timestamp: expected a time"},
        {"{\"timestamp\": \"0001-01-01T00:00:00+01:00\"}", "$.timestamp: expected a time"},
        {"{\"duration\": \"1.0000000001s\"}", "$.duration: expected a duration"},
        {"{\"duration\": \"315576000001s\"}", "$.duration: expected a duration"},
        {"{\"mask\": \"a_b\"}", "$.mask: expected paths in lowerCamelCase"},
        {"{\"any\": {\"count\": 1}}", "$.any: an Any needs an \"@type\""},
        {"{\"any\": {\"@type\": \"t/a.B\"}}", "$.any: the descriptors have no message 'a.B'"},
        {"{\"any\": {\"@type\": \"t/google.protobuf.Value\"}}", "has just \"@type\" and \"value\""},
        {"{\"child\": {\"maybe\": 1,}}", "$.child: the JSON is not valid"},
        {"{\"child\": {", "$.child: the JSON ends too soon"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_false(encode(CASES[i][0]));
        assert_holds(error.text, CASES[i][1]);
    }
}

static void assert_bytes(Span wanted)
{
    assert_int_equal(out.length, wanted.length);
    assert_memory_equal(out.data, wanted.data, wanted.length);
}

/* A parser takes either form, so a comparison of messages would not show these. */
TEST(zeros_and_packing_follow_the_descriptor)
{
    assert_true(encode("{\"oneInt32\": 0, \"oneString\": \"\", \"int32s\": [], \"maybe\": 0}"));
    assert_bytes(SPAN("\xe8\x02\x00"));
    assert_true(encode("{\"int32s\": [1, 2], \"sint64s\": [-1, 1]}"));
    assert_bytes(SPAN("\xba\x01\x02\x01\x02\xc0\x01\x01\xc0\x01\x02"));
    assert_true(encode("{\"old\": {\"needed\": 0, \"loose\": [1, 2], \"tight\": [1, 2]}}"));
    assert_bytes(SPAN("\xb2\x04\x0a\x08\x00\x10\x01\x10\x02\x1a\x02\x01\x02"));
}

TEST(a_reply_may_be_written_in_any_way_that_the_format_allows)
{
    assert_holds(decode(SPAN("\xb8\x01\x01\x18\x05\xba\x01\x02\x02\x03")), "\"int32s\":[1,2,3]");
    assert_holds(decode(SPAN("\x1a\x01x\xf8\x7f\x01")), "\"oneInt32\":0,"); /* unknown fields */
    assert_holds(decode(SPAN("\x82\x02\x02\x08\x01\x82\x02\x06\x08\xff\xff\xff\xff\x0f"
                             "\x82\x02\x04\x10\x01\x08\x01")),
                 "\"byInt32\":{\"-1\":\"NONE\",\"1\":\"RED\"}");
    assert_holds(decode(SPAN("\xba\x01\x01\x80")), "$.int32s[0]: the bytes are not valid protobuf");
    assert_holds(decode(SPAN("\xa2\x03\x06\x10\xff\xff\xff\xff\x07")), "$.duration: the time is");
}

TEST(nesting_has_a_limit)
{
    Buffer json = {0}, bytes = {0};
    size_t starts[WIRE_MAX_DEPTH];
    for (size_t i = 0; i < WIRE_MAX_DEPTH; i++) {
        buffer_append(&json, SPAN("{\"child\":"));
        starts[i] = wire_begin_bytes(&bytes, 17);
    }
    for (size_t i = WIRE_MAX_DEPTH; i--;)
        wire_end_bytes(&bytes, starts[i]);
    buffer_append(&json, SPAN("{"));
    assert_false(encode(buffer_text(&json)));
    assert_holds(error.text, "deeper than the limit of 100");
    assert_holds(decode(buffer_span(&bytes)), "deeper than the limit of 100");
    buffer_free(&json);
    buffer_free(&bytes);
}

TEST(members_without_a_hole_are_copied_and_not_encoded_again)
{
    ProtoMemo memo = {0};
    assert_true(encode_with(
        &(ProtoEncoding){.outline_memo = &memo},
        SPAN("{\"maybe\":1,\"child\":{\"oneInt32\":\"\xff\",\"old\":{\"needed\":2}}}")));
    ProtoEncoding encoding = {.memo = &memo};
    assert_true(encode_with(
        &encoding, SPAN("{\"maybe\":1,\"child\":{\"oneInt32\":7,\"old\":{\"needed\":2}}}")));
    assert_int_equal(encoding.memo_place, 2);
    assert_bytes(SPAN("\xe8\x02\x01\x8a\x01\x07\x18\x07\xb2\x04\x02\x08\x02"));
    assert_true(encode_with(&(ProtoEncoding){.memo = &memo}, SPAN("{\"maybe\":12}")));
    assert_bytes(SPAN("\xe8\x02\x0c"));
    protobuf_memo_free(&memo);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_does_not_fit_is_named_by_its_path),
        cmocka_unit_test(zeros_and_packing_follow_the_descriptor),
        cmocka_unit_test(a_reply_may_be_written_in_any_way_that_the_format_allows),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(members_without_a_hole_are_copied_and_not_encoded_again),
    };
    return cmocka_run_group_tests(tests, load, NULL);
}
