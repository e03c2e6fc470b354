#include "report/stream_facts.h"

#include "report/live/progress.h"

static Figure count_of(uint64_t count)
{
    return units_count((double)count);
}

static Buffer *add(StreamFacts *facts, const char *label, double per_sec, const char *unit)
{
    StreamFact *fact = &facts->items[facts->count++];
    *fact = (StreamFact){.label = label, .figure = progress_count(per_sec), .unit = unit};
    return &fact->remark;
}

static void add_events(StreamFacts *facts, const Result *result)
{
    const StreamCounts *counts = &result->tally.stream;
    Buffer *remark = add(facts, "Streams", result_events_per_sec(result), "events/s");
    buffer_printf(remark, "%s in %s stream%s", count_of(counts->events).text,
                  count_of(counts->streams).text, counts->streams == 1 ? "" : "s");
    if (counts->held)
        buffer_printf(remark, ", %s ended by tactus while healthy", count_of(counts->held).text);
    if (counts->eventless)
        buffer_printf(remark, ", %s with no event", count_of(counts->eventless).text);
    if (counts->shared_events)
        buffer_printf(remark, "; %s shared a read with the one before",
                      count_of(counts->shared_events).text);
}

static void add_tokens(StreamFacts *facts, const Result *result)
{
    const LlmCounts *counts = &result->tally.llm;
    Buffer *remark = add(facts, "Tokens", result_output_tokens_per_sec(result), "output tokens/s");
    buffer_printf(remark, "%s out", count_of(counts->output_tokens).text);
    if (counts->without_usage < counts->answers)
        buffer_printf(remark, ", %s in", count_of(counts->input_tokens).text);
    if (counts->without_usage)
        buffer_printf(remark, "; chunks were counted in %s answer%s without usage",
                      count_of(counts->without_usage).text, counts->without_usage == 1 ? "" : "s");
    remark = add(facts, "Goodput", result_ok_per_sec(result, counts->good), "req/s");
    buffer_printf(remark, "%s of %s ok and within any latency gates", count_of(counts->good).text,
                  count_of(result->scheduled).text);
}

StreamFacts stream_facts(const Result *result)
{
    StreamFacts facts = {0};
    if (result->tally.llm.answers)
        add_tokens(&facts, result);
    if (result->tally.stream.streams)
        add_events(&facts, result);
    return facts;
}

void stream_facts_free(StreamFacts *facts)
{
    for (unsigned i = 0; i < facts->count; i++)
        buffer_free(&facts->items[i].remark);
}

bool stream_metric_is_shown(const Tally *tally, Metric metric)
{
    return METRIC_ROWS[metric].group == (tally->ttft.total ? GROUP_LLM : GROUP_STREAM) &&
           tally->metrics[metric].total;
}
