#include "unit.h"

#include <stdio.h>

#include "run/testbed.h"

/* Whether the plan says that a generator on this CPU alone shares it. Nothing is started. */
static bool shares_its_cpu(char *const *server_command)
{
    char cpu[16];
    snprintf(cpu, sizeof cpu, "%d", sched_getcpu());
    Url url;
    Error error;
    assert_true(url_parse("http://127.0.0.1/", &url, &error));
    SourceSpec source = {.url = &url};
    TestbedSpec spec = {.load = {.protocol = &HTTP1_CLIENT},
                        .source = &source,
                        .server_command = server_command,
                        .server_cpus = server_command ? cpu : NULL,
                        .generator_cpus = cpu};
    Testbed *testbed = testbed_open(&spec, &error);
    assert_non_null(testbed);
    const Plan *plan = testbed_plan(testbed);
    assert_int_equal(CPU_COUNT(plan->cpus), 1);
    bool is_shared = plan->cpus_are_shared;
    assert_true(testbed_close(testbed, &error));
    url_free(&url);
    return is_shared;
}

TEST(a_plan_keeps_its_cpus_and_says_whether_a_started_server_shares_them)
{
    assert_true(shares_its_cpu((char *[]){"true", NULL}));
    assert_false(shares_its_cpu(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_keeps_its_cpus_and_says_whether_a_started_server_shares_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
