/* The input is a piece size, a path on one line, and a text. jansson is the second opinion. */
#include <assert.h>
#include <jansson.h>

#include "../support/json_trace.h"

static void compare_with_jansson(Span text)
{
    json_error_t error;
    json_t *tree = json_loadb(text.length ? text.data : "", text.length,
                              JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    bool is_valid = json_text_is_valid(text);
    /* jansson also refuses what the grammar allows: huge numbers, and text that is not Unicode. */
    if (!tree && is_valid && !span_starts_with(text, SPAN("\xef")))
        assert(json_error_code(&error) != json_error_invalid_syntax ||
               strstr(error.text, "invalid Unicode"));
    /* It takes a NUL after a number or a word for a blank. */
    if (tree && text.length < JSON_SCAN_MAX_DEPTH && !memchr(text.data, 0, text.length))
        assert(is_valid);
    if (is_valid && json_is_string(tree)) {
        Buffer plain = {0};
        json_unescape(&plain, span_trim(text));
        Span theirs = {json_string_value(tree), json_string_length(tree)};
        assert(span_equal(buffer_span(&plain), theirs) && json_string_is(span_trim(text), theirs));
        buffer_free(&plain);
    }
    JsonItems items = {.rest = text};
    size_t count = 0;
    while (json_items_next(&items))
        count += json_text_is_valid(items.value);
    assert(json_items_were_valid(&items) == is_valid);
    assert(!is_valid || !json_is_array(tree) || count == json_array_size(tree));
    json_decref(tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    size_t piece_bytes = data[0] % 16u + 1, max_bytes = data[0] / 16u * 8;
    Span text = {(const char *)data + 1, size - 1};
    Error error;
    JsonPath *path = json_path_new(span_cut(&text, '\n'), &error);
    Buffer whole = {0}, split = {0};
    json_trace(&whole, text, SIZE_MAX, SIZE_MAX);
    json_trace(&split, text, piece_bytes, piece_bytes);
    if (path) {
        json_trace_search(&whole, path, text, SIZE_MAX, SIZE_MAX, max_bytes);
        json_trace_search(&split, path, text, piece_bytes, piece_bytes, max_bytes);
    }
    assert(span_equal(buffer_span(&whole), buffer_span(&split)));
    compare_with_jansson(text);
    json_path_free(path);
    buffer_free(&whole);
    buffer_free(&split);
    return 0;
}
