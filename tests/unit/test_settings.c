#include "unit.h"

#include <stdlib.h>
#include <string.h>

#include "result/settings.h"

static json_t *config_of(const char *text)
{
    json_t *config = json_loads(text, 0, NULL);
    assert_non_null(config);
    return config;
}

/* The fingerprints must agree exactly when no difference is listed. */
static void assert_load_difference(const char *a_text, const char *b_text, const char *expected)
{
    json_t *a = config_of(a_text), *b = config_of(b_text);
    json_t *lines = settings_differences(a, b, SETTINGS_LOAD);
    char *a_print = settings_fingerprint(a), *b_print = settings_fingerprint(b);
    assert_int_equal(json_array_size(lines), expected != NULL);
    assert_int_equal(strcmp(a_print, b_print) != 0, expected != NULL);
    if (expected)
        assert_string_equal(json_string_value(json_array_get(lines, 0)), expected);
    free(a_print);
    free(b_print);
    json_decref(lines);
    json_decref(a);
    json_decref(b);
}

TEST(order_nulls_and_setup_do_not_count)
{
    assert_load_difference("{\"a\":1,\"b\":2,\"threads\":4,\"c\":null,\"shard\":\"0/2\"}",
                           "{\"b\":2,\"a\":1,\"threads\":8,\"connect_to\":\"x:1\"}", NULL);
}

TEST(any_other_key_counts)
{
    assert_load_difference("{\"connections\":10}", "{\"connections\":20}",
                           "connections: 10 against 20");
    assert_load_difference("{}", "{\"new\\n\":\"x\"}", "new\\n: none against \"x\"");
}

TEST(a_seed_counts_only_when_it_was_given)
{
    assert_load_difference("{\"seed\":1}", "{\"seed\":2,\"seed_given\":false}", NULL);
    assert_load_difference("{\"seed\":1,\"seed_given\":true}", "{\"seed\":2,\"seed_given\":true}",
                           "seed: 1 against 2");
}

TEST(scopes_differ)
{
    assert_true(settings_key_counts(NULL, "seed", SETTINGS_RUN));
    assert_true(settings_key_counts(NULL, "start_at", SETTINGS_RUN));
    assert_false(settings_key_counts(NULL, "start_at", SETTINGS_SETUP));
    assert_true(settings_key_counts(NULL, "threads", SETTINGS_SETUP));
    assert_false(settings_key_counts(NULL, "shard", SETTINGS_RUN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_nulls_and_setup_do_not_count),
        cmocka_unit_test(any_other_key_counts),
        cmocka_unit_test(a_seed_counts_only_when_it_was_given),
        cmocka_unit_test(scopes_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
