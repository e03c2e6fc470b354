/* Which shards belong together, and what is wrong with the set. */
#include "analysis/merge.h"

#include <stdlib.h>

#include "analysis/verdict.h"
#include "base/memory.h"
#include "base/text.h"
#include "result/settings.h"

enum { FAULTS_IN_VERDICT = 3 };

/* Frees the line. */
static void add_fault(json_t *faults, char *line)
{
    char *printable = text_printable(span_of(line));
    json_array_append_new(faults, json_string(printable));
    free(printable);
    free(line);
}

bool merge_is_shard(const Result *result)
{
    return result->shard_count > 1 || json_object_get(result->config, "shard");
}

static const char *version_of(const Result *result)
{
    return result->version ? result->version : "of no version";
}

/* Why `other` is not from the run of `model`, for free(); or NULL. */
static char *mismatch(const Result *model, const Result *other)
{
    if (!merge_is_shard(other))
        return memory_printf("it is a whole run, not a shard");
    if (other->shard_count != model->shard_count)
        return memory_printf("it is one of %u shards, not of %u", other->shard_count,
                             model->shard_count);
    json_t *differences = settings_differences(other->config, model->config, SETTINGS_RUN);
    const char *first = json_string_value(json_array_get(differences, 0));
    char *reason = first ? memory_printf("its settings differ (%s)", first) : NULL;
    json_decref(differences);
    if (!reason && strcmp(version_of(other), version_of(model)) != 0)
        reason =
            memory_printf("it is from tactus %s, not %s", version_of(other), version_of(model));
    return reason;
}

/* The emptied entries keep their names, by which the slowest and the failed requests know them. */
static void move_entries(Result *to, Result *from)
{
    for (unsigned i = 0; i < from->entry_count && i < to->entry_count; i++) {
        Entry *entry = &from->entries[i], emptied = {.name = entry->name};
        if (strcmp(entry->name, to->entries[i].name) != 0)
            continue;
        entry_add(&to->entries[i], entry);
        entry->name = NULL;
        entry_free(entry);
        *entry = emptied;
    }
}

void merge_fold(MergeFold *fold, Result *result)
{
    if (!merge_is_shard(result))
        return;
    if (!fold->first)
        *fold = (MergeFold){result, memory_new(result->shard_count, sizeof(bool))};
    char *reason = mismatch(fold->first, result);
    bool counts = !reason && !fold->has_index[result->shard_index];
    free(reason);
    if (!counts)
        return;
    fold->has_index[result->shard_index] = true;
    if (result == fold->first)
        return;
    move_entries(fold->first, result);
    for (unsigned i = 0; i < result->stage_count && i < fold->first->stage_count; i++)
        move_entries(fold->first->stages[i], result->stages[i]);
}

/* The run that most of the files are from (Boyer and Moore's vote), whatever their order. */
static const Result *choose_model(const Shard *shards, size_t count)
{
    const Result *model = NULL;
    long lead = 0;
    for (size_t i = 0; i < count; i++) {
        const Result *result = shards[i].result;
        if (!merge_is_shard(result))
            continue;
        if (!lead)
            model = result;
        char *reason = mismatch(model, result);
        lead += reason ? -1 : 1;
        free(reason);
    }
    return model;
}

/* `places` has the shard of each index, or zeros. */
static void name_missing(const Shard *places, uint32_t count, json_t *faults)
{
    for (uint32_t first = 0; first < count; first++) {
        if (places[first].result)
            continue;
        uint32_t last = first;
        while (last + 1 < count && !places[last + 1].result)
            last++;
        if (last == first)
            add_fault(faults, memory_printf("shard %u of %u is missing", first, count));
        else
            add_fault(faults,
                      memory_printf("shards %u to %u of %u are missing", first, last, count));
        first = last;
    }
}

static int earlier_first(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

/* The median, so that one stale file does not make all the others look late. */
static int64_t common_start_ns(const Shard *shards, size_t count)
{
    int64_t *starts = memory_new(count, sizeof *starts);
    size_t started = 0;
    for (size_t i = 0; i < count; i++)
        if (shards[i].result->scheduled)
            starts[started++] = shards[i].result->start_unix_ns;
    qsort(starts, started, sizeof *starts, earlier_first);
    int64_t median_ns = started ? starts[(started - 1) / 2] : 0;
    free(starts);
    return median_ns;
}

static void name_faults_of(const Shard *shard, int64_t start_ns, json_t *faults)
{
    const Result *result = shard->result;
    char *who = memory_printf("shard %u (%s)", result->shard_index, shard->name);
    int64_t after_ns = result->start_unix_ns - start_ns;
    Cause cause = tally_main_cause(&result->tally);
    if (result->interrupted)
        add_fault(faults, memory_printf("%s was interrupted", who));
    else if (!result->scheduled && cause)
        add_fault(faults, memory_printf("%s sent no load: %s", who, cause_words(cause)));
    else if (result->start_late_ns > MERGE_START_TOLERANCE_NS)
        add_fault(faults,
                  memory_printf("%s was late: it began %s after --start-at", who,
                                units_time((double)result->start_late_ns / NS_PER_US).text));
    else if (result->scheduled && llabs(after_ns) > MERGE_START_TOLERANCE_NS)
        add_fault(faults, memory_printf("%s was %s: it began %s %s the others", who,
                                        after_ns > 0 ? "late" : "early",
                                        units_time((double)llabs(after_ns) / NS_PER_US).text,
                                        after_ns > 0 ? "after" : "before"));
    free(who);
}

/* Leaves the shards that count at the front of `places`, in order, and returns how many. */
static size_t sort_out(const Shard *shards, size_t count, const Result *model, Shard *places,
                       json_t *faults)
{
    for (const Shard *shard = shards; shard < shards + count; shard++) {
        char *reason = mismatch(model, shard->result);
        uint32_t index = shard->result->shard_index;
        if (reason)
            add_fault(faults,
                      memory_printf("%s is foreign, and left out: %s", shard->name, reason));
        else if (places[index].result)
            add_fault(faults, memory_printf("shard %u is repeated: %s is left out, and %s is kept",
                                            index, shard->name, places[index].name));
        else
            places[index] = *shard;
        free(reason);
    }
    name_missing(places, model->shard_count, faults);
    size_t kept = 0;
    for (uint32_t i = 0; i < model->shard_count; i++)
        if (places[i].result)
            places[kept++] = places[i];
    return kept;
}

static void refuse(Result *merged, const json_t *faults)
{
    size_t count = json_array_size(faults);
    Buffer list = {0};
    for (size_t i = 0; i < count && i < FAULTS_IN_VERDICT; i++)
        buffer_printf(&list, "%s%s", i ? "; " : "", json_string_value(json_array_get(faults, i)));
    if (count > FAULTS_IN_VERDICT)
        buffer_printf(&list, "; and %zu more", count - FAULTS_IN_VERDICT);
    Verdict *verdict = &merged->verdict;
    if (!verdict->valid)
        verdict_note(verdict, "Of the shards that were merged: %s", verdict->message);
    verdict_set(verdict, VERDICT_NOT_MEASURED, verdict->valid ? LIMIT_GENERATOR : verdict->limit,
                "These shards are not one whole run: %s.", buffer_text(&list));
    buffer_free(&list);
}

/* Shards may aim at several servers on purpose, so that is no fault. */
static void note_other_target(Result *merged, const Shard *shards, size_t count)
{
    for (size_t i = 0; i < count && merged->url; i++) {
        const Result *result = shards[i].result;
        if (result->url && strcmp(result->url, merged->url) != 0) {
            verdict_note(&merged->verdict, "Not every shard had this URL: shard %u had %s.",
                         result->shard_index, result->url);
            return;
        }
    }
}

Result *merge_shards(const Shard *shards, size_t count, json_t *faults)
{
    const Result *model = choose_model(shards, count);
    Shard *kept = memory_new(model->shard_count, sizeof *kept);
    size_t kept_count = sort_out(shards, count, model, kept, faults);
    int64_t start_ns = common_start_ns(kept, kept_count);
    for (size_t i = 0; i < kept_count; i++)
        name_faults_of(&kept[i], start_ns, faults);

    Result *merged = merge_sum(kept, kept_count);
    merged->start_unix_ns = start_ns;
    verdict_judge(merged);
    bool is_valid_in_sum = merged->verdict.valid;
    if (json_array_size(faults))
        refuse(merged, faults);
    note_other_target(merged, kept, kept_count);
    for (size_t i = 0; i < kept_count && is_valid_in_sum; i++) {
        const Result *result = kept[i].result;
        if (result->scheduled && !result->verdict.valid)
            verdict_note(&merged->verdict, "Shard %u (%s) is not valid by itself: %s",
                         result->shard_index, kept[i].name, result->verdict.message);
    }
    free(kept);
    return merged;
}
