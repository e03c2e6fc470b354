/* Any --stages is refused, or gives a schedule whose requests lie in order in stages with a rate.
 */
#include <stdlib.h>

#include "cli/options/rates.h"
#include "load/schedule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = span_copy((Span){(const char *)data, size});
    Stages stages;
    bool is_sound = rates_parse_stages(&stages, text, &(Error){0});
    free(text);
    if (!is_sound)
        return 0;
    Plan plan = {.stages = stages.items,
                 .stage_count = stages.count,
                 .duration_ns = stages_duration_ns(stages.items, stages.count),
                 .shard_count = 1};
    Schedule schedule = schedule_make(&plan);
    Lane lane;
    lane_init(&lane, &schedule, 0, 1, 1);
    int64_t start_ns = 0;
    for (const Stage *stage = stages.items; stage < stages.items + stages.count; stage++) {
        if (lane.next_due_ns < start_ns)
            abort();
        start_ns += stage->duration_ns;
        uint64_t count = lane_count_before(&lane, start_ns, UINT64_MAX);
        if (count && stage->rate_start + stage->rate_end == 0)
            abort();
        lane_take(&lane, count);
    }
    if (lane.next_due_ns != NEVER_NS)
        abort();
    return 0;
}
