#include "../support/event_trace.h"
#include "base/memory.h"
#include "base/random.h"
#include "request/stream/llm_chunk.h"
#include "unit.h"

static const EventSplitter SERVER_SENT = {.max_bytes = 24, .keeps_data = true};
static const EventSplitter LINES = {.max_bytes = 8, .splits_lines = true};

static void assert_events(EventSplitter splitter, const char *body, const char *expected)
{
    Buffer trace = {0};
    for (size_t first = 0; first <= strlen(body); first++) {
        trace.length = 0;
        event_trace(&trace, splitter, span_of(body), first, first ? SIZE_MAX : 1);
        assert_string_equal(buffer_text(&trace), expected);
    }
    buffer_free(&trace);
}

TEST(server_sent_events_follow_the_standard)
{
    assert_events(SERVER_SENT, "data: a\ndata:b\ndata:  c\n\n", "[a\nb\n c]");
    assert_events(SERVER_SENT, "data: a\r\n\r\ndata: b\r\rdata: c\n\r\n", "[a][b][c]");
    assert_events(SERVER_SENT, ": ping\n\nevent: x\nid: 1\nretry: 5\n\nData: a\n\n", "");
    assert_events(SERVER_SENT, "data\n\ndata\ndata\n\ndata: never ended\n", "[][\n]");
    assert_events(SERVER_SENT, "\ufeffdata: a\n\n\ufeffdata: b\n\n", "[a]");
    assert_events(SERVER_SENT, "event: error\n\ndata: a\n\ndata: b\nevent:error\n\n", "[a]![b]");
    assert_events(SERVER_SENT, "event: errors\ndata: a\n\nerror: b\n\n", "[a]![b]");
}

TEST(lines_are_events_unless_blank)
{
    assert_events(LINES, "{}\r\n\r\n \n[1]\n2", "[][][]");
    assert_events(LINES, "{}\n ", "[]");
}

TEST(a_line_and_an_event_have_a_limit)
{
    assert_events(LINES, "12345678\n123456789", "[]#");
    assert_events(SERVER_SENT, ": 34567890123456789012345", "#");
    assert_events(SERVER_SENT, "data:123456789012\ndata:12345678901\n\n",
                  "[123456789012\n12345678901]");
    assert_events(SERVER_SENT, "data:123456789012\ndata:123456789012\n\n", "#");
    assert_events(SERVER_SENT, ": 1234567890123456\n: 1234567890123456\ndata:a\n\n", "[a]");
}

TEST(random_bodies_split_as_the_standard_says)
{
    const char *parts[] = {"data", "data:", "data: ", ":",    " ", "event:", "event: error", "\n",
                           "\n",   "\n\n",  "\r",     "\r\n", "x", "id:",    "\ufeff"};
    for (uint64_t seed = 1, round = 0; round < 500; round++) {
        Buffer body = {0}, expected = {0};
        for (int i = 0; i < 16; i++)
            buffer_append(&body, span_of(parts[random_next(&seed) % COUNT_OF(parts)]));
        event_trace_by_standard(&expected, buffer_span(&body));
        assert_events((EventSplitter){.max_bytes = 999, .keeps_data = true}, buffer_text(&body),
                      buffer_text(&expected));
        buffer_free(&body);
        buffer_free(&expected);
    }
}

TEST(the_content_type_gives_the_format)
{
    assert_int_equal(stream_format_of(SPAN("Text/Event-Stream ; charset=utf-8")),
                     STREAM_SERVER_SENT);
    assert_int_equal(stream_format_of(SPAN("application/x-ndjson")), STREAM_LINES);
    assert_int_equal(stream_format_of(SPAN("application/jsonl")), STREAM_LINES);
    assert_int_equal(stream_format_of(SPAN("application/json; charset=utf-8")), STREAM_NONE);
    assert_int_equal(stream_format_of(SPAN("text/event-streams")), STREAM_NONE);
}

/* The data is written with ' for ", to be read more easily. */
static LlmChunk chunk_of(const char *data)
{
    char text[256] = {0};
    for (size_t i = 0; data[i]; i++)
        text[i] = (char)(data[i] == '\'' ? '"' : data[i]);
    LlmChunk chunk;
    assert_true(llm_chunk_read(span_of(text), &chunk));
    return chunk;
}

TEST(only_content_reasoning_and_calls_are_tokens)
{
    const char *tokens[] = {"{'choices':[{'delta':{'role':'assistant','content':' '}}]}",
                            "{'choices':[{'delta':{'content':null,'reasoning':'a'}}]}",
                            "{'choices':[{'delta':{}},{'delta':{'reasoning_content':'a'}}]}",
                            "{'choices':[{'delta':{'tool_calls':[{'index':0}]}}]}",
                            "{ 'choices': [ {'logprobs': {'a': [1]}, 'text': '\\n'} ] }"};
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        assert_true(chunk_of(tokens[i]).has_token);
    const char *others[] = {"{'choices':[{'delta':{'role':'assistant','content':''}}]}",
                            "{'choices':[{'delta':{'tool_calls':[],'function_call':null}}]}",
                            "{'choices':[{'delta':{},'logprobs':{'content':[{'text':'a'}]}}]}",
                            "{'content':'a','text':'a','choices':[],'error':null}", " "};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        LlmChunk chunk = chunk_of(others[i]);
        assert_false(chunk.has_token || chunk.is_finished || chunk.is_error);
    }
}

TEST(usage_ends_and_errors_are_found)
{
    LlmChunk chunk = chunk_of("{'choices':[{'finish_reason':'stop','usage':{'prompt_tokens':7,"
                              "'details':{'completion_tokens':1},'completion_tokens':3}}]}");
    assert_true(chunk.is_finished && chunk.input_tokens == 7 && chunk.output_tokens == 3);
    assert_int_equal(chunk_of("{'usage':{'completion_tokens':-1}}").output_tokens, 0);
    assert_true(chunk_of("[DONE]").is_finished);
    assert_true(chunk_of("{'error':{'message':'a'}}").is_error);
    assert_true(chunk_of("{'object':'error'}").is_error);
    assert_true(chunk_of("{'choices':[{'finish_reason':'abort'}]}").is_error);
    assert_false(llm_chunk_read(SPAN("{\"choices\":["), &chunk));
    assert_false(llm_chunk_read(SPAN("[1]"), &chunk));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(server_sent_events_follow_the_standard),
        cmocka_unit_test(lines_are_events_unless_blank),
        cmocka_unit_test(a_line_and_an_event_have_a_limit),
        cmocka_unit_test(random_bodies_split_as_the_standard_says),
        cmocka_unit_test(the_content_type_gives_the_format),
        cmocka_unit_test(only_content_reasoning_and_calls_are_tokens),
        cmocka_unit_test(usage_ends_and_errors_are_found)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
