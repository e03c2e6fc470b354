#include "analysis/verdict.h"

#include "analysis/verdict_state.h"

/* In a span of fewer requests, one more or less at its edge is over 1% of the rate. */
enum { FEW_REQUESTS = 100 };

/* `in_span` arrived in the span of rate_ratio, `in_all` at any time. */
static double share_of_rate(const Result *result, double in_span, double in_all)
{
    double share = divide(in_span, result->evidence.span_due);
    if (result->evidence.span_due < FEW_REQUESTS)
        share = fmin(share, divide(in_all, (double)result->scheduled));
    return share > 1 ? 1 : share;
}

static void set_rates(Result *result)
{
    const Evidence *evidence = &result->evidence;
    if (result->shape.closed) {
        double duration_s = (double)result->duration_ns / NS_PER_S;
        result->target_rate = result->achieved_rate = divide(evidence->window_arrived, duration_s);
        result->ok_rate = divide(evidence->window_arrived_ok, duration_s);
        result->rate_ratio = result->achieved_rate > 0 ? 1 : NAN;
        return;
    }
    result->target_rate = (result->shape.rate_start + result->shape.rate_end) / 2;
    result->rate_ratio = share_of_rate(result, evidence->span_arrived, responses(result));
    result->achieved_rate = result->rate_ratio * result->target_rate;
    result->ok_rate = result->target_rate * share_of_rate(result, evidence->span_arrived_ok,
                                                          outcomes(result, OUTCOME_OK));
}

static void judge_paced(Result *result)
{
    const LoadShape *shape = &result->shape;
    bool valid = result->ok_rate >= VERDICT_VALID_SHARE * result->target_rate &&
                 ok_share(result) >= VERDICT_VALID_SHARE;
    if (valid && shape->rate_start != shape->rate_end)
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The ramp from %s to %s req/s held overall, and %s of the requests were ok.",
                    units_count(shape->rate_start).text, units_count(shape->rate_end).text,
                    units_share(ok_share(result)).text);
    else if (valid)
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The rate of %s req/s held, and %s of the requests were ok.",
                    units_count(result->target_rate).text, units_share(ok_share(result)).text);
    else
        verdict_blame(result);
}

static void judge_closed(Result *result)
{
    if (ok_share(result) < VERDICT_VALID_SHARE)
        verdict_blame(result);
    else if (result->achieved_rate == 0)
        verdict_set(
            &result->verdict, true, LIMIT_NONE,
            "Every response came after the run's end, so it shows no rate. Run it for longer.");
    else if (fmax(result->evidence.busiest_thread_share, result->evidence.unread_share) >
             BUSY_SHARE)
        verdict_set(&result->verdict, true, LIMIT_GENERATOR,
                    "The generator was the busy side at %s req/s, so the server may take more. %s",
                    units_count(result->achieved_rate).text, verdict_generator_advice(result));
    else
        verdict_set(&result->verdict, true, LIMIT_NONE,
                    "The server answered %s req/s, and %s of the requests were ok.",
                    units_count(result->achieved_rate).text, units_share(ok_share(result)).text);
    if (responses(result) > 0)
        verdict_note(&result->verdict,
                     "Closed-loop latency hides stalls, because a waiting connection sends "
                     "nothing. Set a rate with -R to see what users would wait.");
}

void verdict_judge(Result *result)
{
    verdict_free(&result->verdict);
    set_rates(result);
    if (!result->scheduled)
        verdict_blame_nothing_sent(result);
    else if (result->shape.closed)
        judge_closed(result);
    else
        judge_paced(result);
    verdict_add_notes(result);
}
