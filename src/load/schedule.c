#include "load/schedule.h"

#include <math.h>

#define INDEX_LIMIT (UINT64_C(1) << POISSON_LEVELS)

/* The last that begins at or before a position, and so never a pause that another piece follows. */
static const SchedulePiece *piece_at(const Schedule *schedule, double position)
{
    unsigned low = 0, high = schedule->piece_count;
    while (high - low > 1) {
        unsigned middle = (low + high) / 2;
        *(schedule->pieces[middle].start_position <= position ? &low : &high) = middle;
    }
    return &schedule->pieces[low];
}

/* When an even schedule has had `position` requests since the window's start, or NEVER_NS. */
static int64_t time_at_ns(const Schedule *schedule, double position)
{
    const SchedulePiece *piece = piece_at(schedule, position);
    if (position >= piece->end_position)
        return NEVER_NS;
    double start = piece->rate_start, end = piece->rate_end, time_ns = 0;
    double inside = position - piece->start_position;
    if (inside > 0 && start != end) {
        /* This form of the quadratic's root stays exact as the slope nears 0. */
        double rate_there =
            sqrt(fmax(0, start * start + 2 * (end - start) / piece->length_s * inside));
        time_ns = 2 * inside * NS_PER_S / (start + rate_there);
    } else if (inside != 0) {
        time_ns = inside * NS_PER_S / start;
    }
    if (time_ns >= 0x1p62)
        return NEVER_NS;
    return min_ns(piece->start_ns + (int64_t)(time_ns + copysign(0.5, time_ns)), piece->end_ns - 1);
}

/* 0.1 s at 30 a second has 3 requests, and the rounding of their product must not add a fourth. */
static double without_rounding(double position)
{
    return fabs(position - round(position)) <= 1e-14 * position ? round(position) : position;
}

static void add_piece(Schedule *schedule, Stage stage)
{
    SchedulePiece *piece = &schedule->pieces[schedule->piece_count++];
    *piece = (SchedulePiece){.rate_start = stage.rate_start,
                             .rate_end = stage.rate_end,
                             .length_s = (double)stage.duration_ns / NS_PER_S};
    if (piece > schedule->pieces) {
        piece->start_ns = piece[-1].end_ns;
        piece->start_position = piece[-1].end_position;
    }
    piece->end_ns = piece->start_ns + stage.duration_ns;
    piece->end_position = without_rounding(
        piece->start_position + (stage.rate_start + stage.rate_end) / 2 * piece->length_s);
}

static int64_t due_ns(const Schedule *schedule, Poisson *poisson, uint64_t index)
{
    if (index >= schedule->end_index)
        return NEVER_NS;
    if (schedule->closed)
        return 0;
    double position = schedule->poisson ? poisson_position(poisson, index) : (double)index;
    return time_at_ns(schedule, position - schedule->warmup_requests);
}

static uint64_t count_all_before(const Schedule *schedule, int64_t time_ns)
{
    Schedule whole = *schedule;
    whole.shard_index = 0;
    whole.shard_count = 1;
    Lane all;
    lane_init(&all, &whole, 0, 1, 1);
    return lane_count_before(&all, time_ns, INDEX_LIMIT);
}

Schedule schedule_make(const Plan *plan)
{
    Schedule schedule = {.closed = plan->closed,
                         .end_index = plan->closed && plan->requests ? plan->requests : INDEX_LIMIT,
                         .end_ns = NEVER_NS,
                         .shard_index = plan->shard_index,
                         .shard_count = plan->shard_count};
    if (plan->closed)
        return schedule;
    schedule.poisson = plan->poisson;
    schedule.seed = plan->seed;
    schedule.end_ns = plan->duration_ns ? plan->duration_ns : PLAN_MAX_TIME_NS;
    for (unsigned i = 0; i < plan->stage_count; i++)
        add_piece(&schedule, plan->stages[i]);
    if (!plan->stage_count)
        add_piece(&schedule, (Stage){schedule.end_ns, plan->rate_start, plan->rate_end});
    schedule.warmup_requests =
        floor(schedule.pieces->rate_start * (double)plan->warmup_ns / NS_PER_S);

    uint64_t by_time = count_all_before(&schedule, schedule.end_ns);
    uint64_t by_count = count_all_before(&schedule, 0) + plan->requests;
    if (plan->requests && by_count < by_time)
        schedule.end_ns = due_ns(&schedule, &(Poisson){.seed = schedule.seed}, by_count);
    schedule.end_index = plan->requests && by_count < by_time ? by_count : by_time;
    return schedule;
}

/* The run-wide number of the lane's request of this ordinal, or INDEX_LIMIT. */
static uint64_t index_of(const Lane *lane, uint64_t ordinal)
{
    unsigned __int128 in_shard = ordinal;
    if (lane->threads > 1)
        in_shard = (unsigned __int128)(ordinal / lane->own_connections) * lane->connections +
                   ordinal % lane->own_connections * lane->threads + lane->thread;
    unsigned __int128 index = in_shard * lane->schedule->shard_count + lane->schedule->shard_index;
    return index < INDEX_LIMIT ? (uint64_t)index : INDEX_LIMIT;
}

void lane_init(Lane *lane, const Schedule *schedule, uint32_t thread, uint32_t threads,
               uint32_t connections)
{
    *lane = (Lane){.schedule = schedule,
                   .thread = thread,
                   .threads = threads,
                   .connections = connections,
                   .own_connections = dealt_share(connections, thread, threads),
                   .poisson = {.seed = schedule->seed}};
    lane_take(lane, 0);
}

void lane_take(Lane *lane, uint64_t count)
{
    lane->taken += count;
    lane->next_index = index_of(lane, lane->taken);
    lane->next_due_ns = due_ns(lane->schedule, &lane->poisson, lane->next_index);
}

uint64_t lane_count_before(const Lane *lane, int64_t time_ns, uint64_t limit)
{
    if (lane->next_due_ns >= time_ns || !limit)
        return 0;
    /* At least `low` are due and at most `high`. Doubling finds a bound, then halving the answer.
     */
    Poisson poisson = lane->poisson;
    uint64_t low = 1, high = limit < INDEX_LIMIT ? limit : INDEX_LIMIT;
    while (low < high) {
        uint64_t middle = low + (high - low + 1) / 2, guess = 2 * low < middle ? 2 * low : middle;
        if (due_ns(lane->schedule, &poisson, index_of(lane, lane->taken + guess - 1)) < time_ns)
            low = guess;
        else
            high = guess - 1;
    }
    return low;
}
