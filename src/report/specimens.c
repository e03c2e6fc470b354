#include "report/specimens.h"

#include <stdio.h>

Figure specimen_time(const Specimen *specimen)
{
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.3f s", (double)specimen->facts.due_ns / NS_PER_S);
    return figure;
}

void specimen_describe(Buffer *out, const Specimen *specimen)
{
    const RequestFacts *facts = &specimen->facts;
    if (facts->grpc_status)
        buffer_printf(out, "%s", grpc_status_name(facts->grpc_status - 1));
    else if (facts->status)
        buffer_printf(out, "%u", facts->status);
    else if (!facts->cause)
        buffer_printf(out, "%s", facts->outcome == OUTCOME_OK ? "ok" : "never sent");
    if (facts->cause)
        buffer_printf(out, "%s%s", facts->status || facts->grpc_status ? ", " : "",
                      cause_words(facts->cause));
}
