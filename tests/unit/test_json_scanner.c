#include <jansson.h>
#include <stdlib.h>

#include "../support/json_trace.h"
#include "base/memory.h"
#include "base/random.h"
#include "unit.h"

/* What the path finds, which must be the same at every split. For free(). */
static char *find(const char *path_text, Span text, size_t max_bytes)
{
    Error error;
    JsonPath *path = json_path_new(span_of(path_text), &error);
    assert_non_null(path);
    Buffer whole = {0}, tokens = {0}, split = {0};
    json_trace_search(&whole, path, text, SIZE_MAX, SIZE_MAX, max_bytes);
    json_trace(&tokens, text, SIZE_MAX, SIZE_MAX);
    for (size_t first = 0; first < text.length; first++) {
        size_t rest = first ? SIZE_MAX : 1;
        split.length = 0;
        json_trace_search(&split, path, text, first, rest, max_bytes);
        assert_string_equal(buffer_text(&split), buffer_text(&whole));
        split.length = 0;
        json_trace(&split, text, first, rest);
        assert_string_equal(buffer_text(&split), buffer_text(&tokens));
    }
    json_path_free(path);
    buffer_free(&tokens);
    buffer_free(&split);
    return whole.data;
}

static void assert_finds(const char *path, const char *text, const char *expected)
{
    char *found = find(path, span_of(text), 24);
    assert_string_equal(found, expected);
    free(found);
}

static void assert_finding(const char *path, const char *text, JsonFinding finding)
{
    assert_finds(path, text, (char[]){'!', (char)('0' + finding), 0});
}

TEST(only_the_grammar_is_valid)
{
    const char *valid[] = {"0", "-0.0e-0", " [ ] ", "{}", "\xef\xbb\xbf{\"\":[null]}\r\n", "1E5"};
    for (size_t i = 0; i < COUNT_OF(valid); i++)
        assert_true(json_text_is_valid(span_of(valid[i])));
    const char *invalid[] = {"",           "01",
                             "-",          "1.",
                             ".5",         "1e",
                             "+1",         "[1,]",
                             "[,1]",       "{\"a\"}",
                             "{\"a\":}",   "{1:2}",
                             "[}",         "1 2",
                             "1,",         "\"\\x\"",
                             "\"\t\"",     "\"\\u12\"",
                             "nul",        "NaN",
                             "[]]",        "\"a",
                             "truee",      "[1 2]",
                             "{\"a\":1,}", " \xef\xbb\xbf{}"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_false(json_text_is_valid(span_of(invalid[i])));
        assert_finding("$.z", invalid[i], JSON_NOT_JSON);
    }
}

TEST(paths_find_the_first_value)
{
    assert_finds("$", "12", "12");
    assert_finds("$.a.b[1]['c d']", "{\"b\":1,\"a\":{\"b\":[0,{\"c d\": [1, 2] }]}}", "[1, 2]");
    assert_finds("$[\"\\u00e9\"]", "{\"\\u00E9x\":1,\"\\u00E9\":\"\\n\"}", "\"\\n\"");
    assert_finds("$['it\\'s']", "{\"it's\":true,\"it's\":false}", "true");
    assert_finds("$.*[-2].id", "{\"a\":[1],\"b\":[{\"id\":7},2]}", "7");
    assert_finding("$[0]", "{\"0\":1}", JSON_ABSENT);
    assert_finding("$.a", "{\"a\":12", JSON_NOT_JSON);
    assert_finding("$.a", "{\"a\":\"12345678901234567890123\"}", JSON_TOO_LONG);
    char deep[JSON_SCAN_MAX_DEPTH + 2] = {0};
    memset(deep, '[', JSON_SCAN_MAX_DEPTH + 1);
    assert_finding("$.a", deep, JSON_TOO_DEEP);
}

TEST(bad_paths_are_refused_by_cause)
{
    const char *cases[][2] = {{"a.b", "begin with '$'"},
                              {"$..a", "'..'"},
                              {"$[?(@.a)]", "filters"},
                              {"$[1:2]", "slices"},
                              {"$[1,2]", "lists"},
                              {"$['a]", "closing quote"},
                              {"$[1", "']'"},
                              {"$.a.", "a name must"},
                              {"$[-0]", "an index"},
                              {"$.a.length()", "'(' is unexpected"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_null(json_path_new(span_of(cases[i][0]), &error));
        assert_non_null(strstr(error.text, cases[i][1]));
    }
}

TEST(half_a_surrogate_pair_is_replaced)
{
    assert_true(json_string_is(SPAN("\"\\ud83d\\ude00\\ud83d\\u0041\\ude00\\/\""),
                               SPAN("\U0001f600\ufffdA\ufffd/")));
}

static const char *const NAMES[] = {"a", "b", "\u00e9\U0001f600"};

static json_t *random_tree(uint64_t *seed, int depth)
{
    uint64_t kind = depth ? random_next(seed) % 5 : 4;
    if (kind == 4) {
        uint64_t n = random_next(seed) % 1000;
        return n % 4 == 0   ? json_sprintf("\"\\\n\u00e9 and some more %d", (int)n)
               : n % 4 == 1 ? json_real((double)n * -1e30)
               : n % 4 == 2 ? json_integer((json_int_t)n)
                            : json_boolean(n & 4);
    }
    json_t *tree = kind % 2 ? json_array() : json_object();
    for (uint64_t count = random_next(seed) % 4; count; count--) {
        json_t *item = random_tree(seed, depth - 1);
        if (kind % 2)
            json_array_append_new(tree, item);
        else
            json_object_set_new(tree, NAMES[random_next(seed) % 3], item);
    }
    return tree;
}

/* Steps 0 to 2 are the names, 3 to 6 the indexes -2 to 1, and 7 is the wildcard. */
static json_t *select_in_tree(json_t *tree, const int *steps, size_t count)
{
    if (!tree || !count)
        return tree;
    if (*steps < 3)
        return select_in_tree(json_object_get(tree, NAMES[*steps]), steps + 1, count - 1);
    if (*steps < 7) {
        size_t index = (size_t)(*steps - 5) + (*steps < 5 ? json_array_size(tree) : 0);
        return select_in_tree(json_array_get(tree, index), steps + 1, count - 1);
    }
    json_t *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(tree); i++)
        found = select_in_tree(json_array_get(tree, i), steps + 1, count - 1);
    for (void *at = json_object_iter(tree); !found && at; at = json_object_iter_next(tree, at))
        found = select_in_tree(json_object_iter_value(at), steps + 1, count - 1);
    return found;
}

TEST(searches_agree_with_a_tree)
{
    int found_count = 0;
    for (uint64_t seed = 1, round = 0; round < 600; round++) {
        json_t *tree = random_tree(&seed, 3);
        char *text =
            json_dumps(tree, JSON_ENCODE_ANY | (round % 2 ? JSON_COMPACT : JSON_INDENT(1)) |
                                 (round % 3 ? JSON_ENSURE_ASCII : 0));
        int steps[3];
        size_t count = random_next(&seed) % 3 + 1;
        Buffer path = {0};
        buffer_printf(&path, "$");
        for (size_t i = 0; i < count; i++) {
            steps[i] = (int)(random_next(&seed) % 12);
            if (steps[i] < 3)
                buffer_printf(&path, ".%s", NAMES[steps[i]]);
            else if (steps[i] < 7)
                buffer_printf(&path, "[%d]", steps[i] - 5);
            else
                buffer_printf(&path, "[*]");
        }
        char *found = find(path.data, span_of(text), SIZE_MAX);
        json_t *ours = json_loads(found, JSON_DECODE_ANY, NULL);
        json_t *theirs = select_in_tree(tree, steps, count);
        assert_true(theirs ? json_equal(ours, theirs) : found[1] == '0' + JSON_ABSENT);
        found_count += theirs != NULL;
        json_decref(ours);
        json_decref(tree);
        free(found);
        free(text);
        buffer_free(&path);
    }
    assert_true(found_count > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_grammar_is_valid),
                                       cmocka_unit_test(paths_find_the_first_value),
                                       cmocka_unit_test(bad_paths_are_refused_by_cause),
                                       cmocka_unit_test(half_a_surrogate_pair_is_replaced),
                                       cmocka_unit_test(searches_agree_with_a_tree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
