#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "cli/command.h"
#include "cli/options/run_values.h"

static Invocation invocation;
static Error error;

static bool parse_for(const Command *command, const char *line)
{
    static char **words;
    invocation_free(&invocation);
    free(words);
    words = run_value_words(line, &error);
    assert_non_null(words);
    size_t count = 0;
    while (words[count])
        count++;
    return invocation_parse(&invocation, command, (Strings){(const char *const *)words, count},
                            &error) &&
           invocation_check(&invocation, true, &error);
}

static const RunOptions *parse(const char *line)
{
    if (!parse_for(COMMANDS[0], line))
        fail_msg("%s: %s", line, error.text);
    return &invocation.run;
}

static void assert_error_has(const char *words)
{
    if (!strstr(error.text, words))
        fail_msg("'%s' lacks '%s'", error.text, words);
}

static void assert_refused(const char *line, const char *words)
{
    assert_false(parse_for(COMMANDS[0], line));
    assert_error_has(words);
}

TEST(presets_apply)
{
    const RunOptions *run = parse("url");
    assert_int_equal(run->pipeline, 1);
    assert_int_equal(run->timeout_ns, 30 * NS_PER_S);
    assert_false(run->rate.set || run->tls.resume);
    assert_true(isnan(run->min_rate_ratio));
}

TEST(every_spelling_of_a_value_works)
{
    const char *lines[] = {"-c1500 url", "url -c 1.5k", "--connections=1500 url",
                           "-c 2 url --connections 1500", "-kc1500 url"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(parse(lines[i])->connections, 1500);
        assert_int_equal(invocation.operands.count, 1);
    }
}

TEST(switches_turn_off)
{
    assert_true(parse("--tls-resume")->tls.resume);
    assert_false(parse("--tls-resume=off")->tls.resume);
    assert_false(parse("--no-tls-resume")->tls.resume);
    assert_true(parse("--closed=no -R5")->rate.set);
    assert_refused("--tls-resume=maybe", "neither on nor off");
}

TEST(rates_and_ramps)
{
    assert_true(parse("-R 0.5")->rate.end == 0.5);
    const RunOptions *run = parse("-R 0:2k");
    assert_true(run->rate.start == 0 && run->rate.end == 2000);
    const char *bad[] = {"-R 0",     "-R 0:0", "-R 5:",   "-R :5",
                         "-R 1:2:3", "-R -5",  "-R 101M", "-R nan"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(bad[i], "--rate");
}

TEST(limits_hold_at_their_edges)
{
    parse("-c 10M -t 1024 -p 4096 -d 30d --interval 10ms --body-random 1GiB --min-rate-ratio 100%");
    assert_refused("-c 10000001", "1 to 10,000,000");
    assert_refused("-t 0", "1 to 1,024");
    assert_refused("-d 721h", "1ms to 30d");
    assert_refused("-c 1.5", "whole number");
    assert_refused("--min-rate-ratio 5", "0 to 1");
    assert_refused("-c", "--connections: a value is needed");
}

TEST(instants)
{
    const int64_t noon_ns = INT64_C(1896091200) * NS_PER_S;
    assert_int_equal(parse("--start-at 1896091200")->start_at_unix_ns, noon_ns);
    assert_int_equal(parse("--start-at 1896091200.000000001")->start_at_unix_ns, noon_ns + 1);
    assert_int_equal(parse("--start-at 2030-01-31T12:00:00Z")->start_at_unix_ns, noon_ns);
    assert_int_equal(parse("--start-at '2030-01-31 06:30:00.25-05:30'")->start_at_unix_ns,
                     noon_ns + 250 * NS_PER_MS);
    assert_refused("--start-at 2030-01-31T12:00:00", "with a zone");
    assert_refused("--start-at 2030-02-30T12:00:00Z", "RFC 3339");
    assert_refused("--start-at 1896091200000", "in seconds");
}

static void assert_shard(const char *line, uint32_t index, uint32_t count)
{
    ShardOption shard = parse(line)->shard;
    assert_int_equal(shard.index, index);
    assert_int_equal(shard.count, count);
}

TEST(shards_come_from_the_innermost_scheduler)
{
    clearenv();
    assert_shard("--shard 3/4", 3, 4);
    assert_refused("--shard 4/4", "count from 0");
    assert_refused("--shard auto", "SLURM_PROCID");
    setenv("JOB_COMPLETION_INDEX", "2", 1);
    assert_refused("--shard auto", "JOB_COMPLETIONS");
    assert_shard("--shard auto/5", 2, 5);
    clearenv();
    setenv("SLURM_PROCID", "0", 1);
    setenv("SLURM_NTASKS", "1", 1);
    assert_shard("--shard auto", 0, 1);
    setenv("SLURM_ARRAY_TASK_ID", "3", 1);
    setenv("SLURM_ARRAY_TASK_MIN", "1", 1);
    setenv("SLURM_ARRAY_TASK_COUNT", "3", 1);
    assert_shard("--shard auto", 2, 3);
    setenv("OMPI_COMM_WORLD_RANK", "6", 1);
    setenv("OMPI_COMM_WORLD_SIZE", "8", 1);
    assert_shard("--shard auto", 22, 24);
    assert_string_equal(parse("-o a{shard}-{shard} --shard auto")->output, "a22-22");
}

static void set_slurm_array(const char *id, const char *last, const char *step, const char *count)
{
    clearenv();
    setenv("SLURM_ARRAY_TASK_ID", id, 1);
    setenv("SLURM_ARRAY_TASK_MIN", "10", 1);
    setenv("SLURM_ARRAY_TASK_MAX", last, 1);
    setenv("SLURM_ARRAY_TASK_STEP", step, 1);
    setenv("SLURM_ARRAY_TASK_COUNT", count, 1);
    setenv("SLURM_PROCID", "0", 1);
    setenv("SLURM_NTASKS", "4", 1);
}

TEST(a_slurm_array_has_a_shard_for_each_process_that_runs)
{
    set_slurm_array("30", "40", "10", "4");
    assert_shard("--shard auto", 2, 4);
    setenv("SLURM_STEP_NUM_TASKS", "3", 1);
    assert_shard("--shard auto", 6, 12);
    setenv("SLURM_PROCID", "2", 1);
    assert_shard("--shard auto", 8, 12);
    set_slurm_array("11", "17", "1", "3");
    assert_refused("--shard auto", "evenly spaced");
    clearenv();
}

static void assert_rate(const char *line, double start, double end)
{
    RateOption rate = parse(line)->rate;
    assert_true(rate.start == start && rate.end == end);
}

TEST(a_rate_may_have_a_unit)
{
    assert_rate("-R 600/m", 10, 10);
    assert_rate("-R 36k/h", 10, 10);
    assert_rate("-R 7/s", 7, 7);
    assert_rate("-R 50/500ms", 100, 100);
    assert_rate("-R 60:600/min", 1, 10);
    assert_rate("-R 60/m:0", 1, 0);
    assert_rate("-R 60/m:20/s", 1, 20);
    const char *wrong[] = {"-R 5/", "-R /m", "-R 1/4", "-R 5/x", "-R 5/0s", "-R 5/m/m", "-R 5/m:"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(wrong[i], "is not a rate");
    assert_refused("-R 1/h", "outside the limits");
}

TEST(a_time_may_have_several_parts)
{
    assert_int_equal(parse("-d 1h30m")->duration_ns, 5400 * NS_PER_S);
    assert_int_equal(parse("--warmup '1m 0.5s'")->warmup_ns, 60500 * NS_PER_MS);
    assert_int_equal(parse("-T 1s500ms")->timeout_ns, 1500 * NS_PER_MS);
    const char *wrong[] = {"-d 1h30", "-d '1 30m'", "-d 1h-5m", "-d h30m", "-d 1h30x", "-d 1.2.3s"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_refused(wrong[i], "is not a time");
}

TEST(conflicts_are_named)
{
    assert_refused("-R5 --closed", "--closed and --rate");
    assert_refused("--mix a --urls b", "--urls and --mix");
    assert_refused("--key a", "--key needs --cert");
    assert_refused("-o a --html a", "both name a");
    assert_refused("-o Makefile --data ./Makefile", "--output and --data");
}

TEST(mistakes_get_a_suggestion)
{
    assert_refused("--conections 5", "did you mean --connections?");
    assert_refused("--rtae=5", "did you mean --rate?");
    assert_refused("--keepaliv", "did you mean --disable-keepalive?");
    assert_refused("-X POST", "did you mean --method?");
    assert_refused("--xyzzy=secret", "unknown option --xyzzy; see");
}

TEST(the_command_line_overrides_a_profile)
{
    const RunOptions *run = parse("-c5 --closed -H 'accept: mine' -b text");
    const char *profile[][2] = {{"connections", "99"},    {"rate", "1k"},
                                {"header", "Accept: x"},  {"header", "Other: y"},
                                {"body-random", "10KiB"}, {"insecure", "true"},
                                {"duration", "3"}};
    for (size_t i = 0; i < COUNT_OF(profile); i++)
        assert_true(invocation_set(&invocation, profile[i][0], profile[i][1], &error));
    assert_int_equal(run->connections, 5);
    assert_false(run->rate.set || run->source.body_random_bytes);
    assert_int_equal(run->source.headers.count, 2);
    assert_string_equal(run->source.headers.items[1], "Other: y");
    assert_true(run->tls.insecure && run->duration_ns == 3 * NS_PER_S);
    assert_true(invocation_given(&invocation, "connections")->from_command_line);
    assert_false(invocation_given(&invocation, "duration")->from_command_line);

    assert_false(invocation_set(&invocation, "connections", "many", &error));
    assert_false(invocation_set(&invocation, "durtion", "1", &error));
    assert_error_has("did you mean duration?");
}

typedef struct {
    const char *format;
    uint64_t runs;
} Own;

TEST(a_command_adds_and_replaces_options)
{
    static const Option ROWS[] = {
        {"format", .value = "F", OPTION_TEXT(Own, format)},
        {"runs", .value = "N", OPTION_COUNT(Own, runs), .preset = "3"},
    };
    static const OptionGroup GROUP = OPTION_GROUP("Own", ROWS);
    static const Command COMMAND = {.name = "own",
                                    .groups = {RUN_OPTION_GROUPS, &GROUP},
                                    .without = "rate",
                                    .own_bytes = sizeof(Own),
                                    .takes_rest = true};
    assert_true(parse_for(&COMMAND, "a --format poem b -- server -c 5"));
    const Own *own = invocation.own;
    assert_string_equal(own->format, "poem");
    assert_int_equal(own->runs, 3);
    assert_int_equal(invocation.given[0].operands_before, 1);
    assert_int_equal(invocation.rest.count, 3);
    assert_null(invocation.rest.items[3]);
    assert_false(parse_for(&COMMAND, "-R 5"));
}

TEST(commands_split_like_a_shell_that_expands_nothing)
{
    char **words = run_value_words(" a\\ b 'c \"d' \"e\\\"\\f\"g '' $HOME * '|' ", &error);
    const char *expected[] = {"a b", "c \"d", "e\"\\fg", "", "$HOME", "*", "|"};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(words[i], expected[i]);
    assert_null(words[COUNT_OF(expected)]);
    free(words);
    const char *bad[] = {"", "  ", "a 'b", "a > log", "a && b"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_null(run_value_words(bad[i], &error));
}

static void assert_names_exist(const char *names, const OfferedOption *all)
{
    for (Span rest = span_of(names ? names : ""); rest.length;) {
        Span name = span_cut(&rest, ' ');
        const OfferedOption *offered = all;
        while (offered->option && !span_equal(name, span_of(offered->option->name)))
            offered++;
        if (!offered->option)
            fail_msg("no option is called %.*s", SPAN_ARGS(name));
    }
}

TEST(every_table_is_consistent)
{
    OfferedOption *runs = command_options(COMMANDS[0]);
    for (const Command *const *command = COMMANDS; *command; command++) {
        assert_true(parse_for(*command, "--help"));
        assert_names_exist((*command)->without, runs);
        for (const OfferedOption *a = invocation.offered; a->option; a++) {
            const Option *option = a->option;
            assert_true(option->hidden || option->help);
            assert_names_exist(option->excludes, a->group->of_run ? runs : invocation.offered);
            assert_names_exist(option->needs, invocation.offered);
            for (const OfferedOption *b = a + 1; b->option; b++) {
                assert_string_not_equal(option->name, b->option->name);
                assert_true(!option->letter || option->letter != b->option->letter);
            }
        }
    }
    free(runs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(presets_apply),
        cmocka_unit_test(every_spelling_of_a_value_works),
        cmocka_unit_test(switches_turn_off),
        cmocka_unit_test(rates_and_ramps),
        cmocka_unit_test(limits_hold_at_their_edges),
        cmocka_unit_test(instants),
        cmocka_unit_test(shards_come_from_the_innermost_scheduler),
        cmocka_unit_test(a_slurm_array_has_a_shard_for_each_process_that_runs),
        cmocka_unit_test(a_rate_may_have_a_unit),
        cmocka_unit_test(a_time_may_have_several_parts),
        cmocka_unit_test(conflicts_are_named),
        cmocka_unit_test(mistakes_get_a_suggestion),
        cmocka_unit_test(the_command_line_overrides_a_profile),
        cmocka_unit_test(a_command_adds_and_replaces_options),
        cmocka_unit_test(commands_split_like_a_shell_that_expands_nothing),
        cmocka_unit_test(every_table_is_consistent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
