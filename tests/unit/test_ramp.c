#include "unit.h"

#include "analysis/ramp.h"
#include "modelled_run.h"

static Ramp ramp_of(Model model)
{
    Result *result = model_run(model);
    Ramp ramp = ramp_analyse(result);
    result_free(result);
    return ramp;
}

TEST(the_knee_is_the_capacity_up_or_down)
{
    for (unsigned capacity = 200; capacity <= 800; capacity += 75) {
        for (unsigned kind = 0; kind < 8; kind++) {
            bool down = kind & 1, refuses = kind & 2, slow = kind & 4;
            Ramp ramp = ramp_of((Model){down ? 1000 : 0, down ? 0 : 1000, 20, capacity,
                                        .refuses_excess = refuses, .delay_s = slow ? 0.8 : 0.002});
            assert_int_equal(ramp.outcome, RAMP_FELL_BEHIND);
            assert_near(ramp.knee_rate, capacity, 0.03);
            double crossed_s = (down ? 1000 - capacity : capacity) / 50.0;
            assert_true(fabs(ramp.knee_s - crossed_s) < 2.5);
        }
    }
}

TEST(a_steady_latency_is_not_falling_behind)
{
    const double delays_s[] = {0.001, 0.1, 0.8, 1.9};
    for (size_t i = 0; i < COUNT_OF(delays_s); i++) {
        Model up = {0, 300, 8, .delay_s = delays_s[i]}, down = {300, 10, 8, .delay_s = delays_s[i]};
        assert_int_equal(ramp_of(up).outcome, RAMP_KEPT_UP);
        assert_int_equal(ramp_of(down).outcome, RAMP_KEPT_UP);
    }
}

TEST(nor_is_an_uneven_one)
{
    unsigned kept_up = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        Ramp ramp = ramp_of((Model){10, 80, 10, .delay_s = 0.1, .jitter = 0.8, .seed = seed});
        assert_int_not_equal(ramp.outcome, RAMP_FELL_BEHIND);
        kept_up += ramp.outcome == RAMP_KEPT_UP;
    }
    assert_in_range(kept_up, 90, 100);
}

TEST(a_hiccup_is_no_knee_and_moves_none)
{
    for (unsigned second = 0; second < 10; second++) {
        Model model = {100, 500, 10, .delay_s = 0.002, .stall_at_s = second + 0.5, .stall_s = 0.7};
        Ramp ramp = ramp_of(model);
        assert_true(ramp.outcome == RAMP_KEPT_UP || (second == 9 && ramp.outcome == RAMP_UNCLEAR));
    }
    Ramp ramp =
        ramp_of((Model){0, 1000, 20, 700, .delay_s = 0.002, .stall_at_s = 4.5, .stall_s = 1});
    assert_near(ramp.knee_rate, 700, 0.03);
}

TEST(the_generators_limit_is_not_the_servers)
{
    /* At 850 the run as a whole is still valid. */
    for (unsigned capacity = 400; capacity <= 850; capacity += 450) {
        Model model = {0, 1000, 40, capacity, .delay_s = 0.002};
        assert_int_equal(ramp_of(model).limit, LIMIT_SERVER);
        model.queue_is_generators = true;
        Ramp ramp = ramp_of(model);
        assert_int_equal(ramp.limit, LIMIT_GENERATOR);
        assert_contains(ramp.message, "generator's limit");
    }
}

TEST(the_other_outcomes_are_told_apart)
{
    assert_int_equal(ramp_of((Model){100, 100, 5, .delay_s = 0.01}).outcome, RAMP_NONE);
    assert_int_equal(ramp_of((Model){0, 100, 2, .delay_s = 0.01}).outcome, RAMP_UNCLEAR);
    assert_int_equal(ramp_of((Model){0, 5, 10, .delay_s = 0.01}).outcome, RAMP_UNCLEAR);
    assert_int_equal(ramp_of((Model){300, 600, 8, 100, .delay_s = 0.01}).outcome,
                     RAMP_NEVER_KEPT_UP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_knee_is_the_capacity_up_or_down),
        cmocka_unit_test(a_steady_latency_is_not_falling_behind),
        cmocka_unit_test(nor_is_an_uneven_one),
        cmocka_unit_test(a_hiccup_is_no_knee_and_moves_none),
        cmocka_unit_test(the_generators_limit_is_not_the_servers),
        cmocka_unit_test(the_other_outcomes_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
