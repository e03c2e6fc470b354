#include "cli/outputs/failures.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/draft.h"
#include "base/memory.h"
#include "report/text/failure.h"

bool failures_open_folder(const char *folder, Error *error)
{
    char *inside = memory_printf("%s/.", folder); /* which a plain file does not have */
    bool is_usable =
        ((mkdir(folder, 0777) == 0 || errno == EEXIST) && access(inside, W_OK | X_OK) == 0) ||
        error_set(error, "--save-failures: cannot write in %s: %s", folder, strerror(errno));
    free(inside);
    return is_usable;
}

/* The name is made of the run's start and the cause, so no text of a user or a server is in it. */
static bool save(const char *folder, const Result *result, const Specimen *failure, Error *error)
{
    char start[32];
    struct tm parts;
    strftime(start, sizeof start, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){result->start_unix_ns / NS_PER_S}, &parts));
    char *stem = memory_printf("%s/%s-%s-", folder, start, cause_key(failure->facts.cause));
    Buffer text = {0};
    failure_report(&text, result, failure);
    bool saved = draft_write_numbered(stem, ".txt", buffer_span(&text), error);
    buffer_free(&text);
    free(stem);
    return saved;
}

bool failures_save(const char *folder, const Result *result, unsigned *saved, Error *error)
{
    const Specimen *listed[SPECIMENS_MOST_FAILURES];
    unsigned count = specimens_list_failures(&result->specimens, listed);
    for (*saved = 0; *saved < count; ++*saved)
        if (!save(folder, result, listed[*saved], error))
            return error_set(error, "--save-failures: %s", error->text);
    return true;
}
