/* A HAR file's entries as the steps of a journey. */
#include <stdlib.h>

#include "base/bounds.h"
#include "request/import/import.h"
#include "request/input.h"

/* A shorter pause is the browser's own work, and not a person's. */
enum { LEAST_THINK_NS = 100 * NS_PER_MS };

static bool is_wanted(const Import *import, Span host, Strings hosts)
{
    if (!hosts.count)
        return !import->count ||
               span_equal_nocase(host, buffer_span(&import->steps[0].request.host));
    return input_is_among(host, hosts.items, hosts.count);
}

static bool read_entries(Import *import, RecordedFile *file, Strings hosts, Error *error)
{
    while (recorded_next(file)) {
        const Recorded *request = &file->request;
        SkipReason reason = file->fault;
        if (reason == SKIP_NONE && !is_wanted(import, buffer_span(&request->host), hosts))
            reason = SKIP_OTHER_HOST;
        else if (reason == SKIP_NONE && request->status == 101)
            reason = SKIP_UPGRADE;
        if (reason != SKIP_NONE) {
            import->facts.skipped[reason]++;
            continue;
        }
        /* Each hop of a redirect is an entry of its own. */
        ImportedStep step = {*request, .follows_redirects =
                                           request->status / 100 != 3 || request->status == 304};
        bool ok = import_add(import, &step, error);
        file->request = step.request;
        if (!ok)
            return error_set(error, "%s: %s", file->blocks.path, error->text);
    }
    return !file->blocks.has_failed || error_set(error, "%s", file->blocks.failure.text);
}

static int by_time(const void *left, const void *right)
{
    const ImportedStep *a = left, *b = right;
    int64_t a_ns = a->request.unix_ns, b_ns = b->request.unix_ns;
    return a_ns != b_ns ? (a_ns > b_ns) - (a_ns < b_ns)
                        : (a->order > b->order) - (a->order < b->order);
}

/* A person thinks from when the last response has come until the next request. */
static void find_think_times(Import *import)
{
    int64_t quiet_from_ns = import->steps[0].request.unix_ns;
    for (ImportedStep *step = import->steps; step < import->steps + import->count; step++) {
        int64_t pause_ns = step->request.unix_ns - quiet_from_ns;
        step->think_ns = pause_ns >= LEAST_THINK_NS ? min_ns(pause_ns, 3600 * NS_PER_S) : 0;
        quiet_from_ns = max_ns(quiet_from_ns, step->request.unix_ns + step->request.length_ns);
    }
}

static bool refuse_empty(const Import *import, const char *path, Error *error)
{
    char *words = replay_facts_skipped_words(&import->facts);
    error_format(error, "%s holds no request to import%s%s", path, *words ? ": it has " : "",
                 words);
    free(words);
    return false;
}

bool import_har(Import *import, const char *path, Strings hosts, Error *error)
{
    RecordedFile file;
    bool ok = recorded_open(&file, path, error) &&
              (file.format == RECORDED_HAR ||
               error_set(error, "%s is not a HAR file, which begins with {\"log\": {", path)) &&
              read_entries(import, &file, hosts, error) &&
              (import->count || refuse_empty(import, path, error));
    recorded_close(&file);
    if (ok) {
        qsort(import->steps, import->count, sizeof *import->steps, by_time);
        find_think_times(import);
    }
    return ok;
}
