/* A result as text for a person. */
#pragma once

#include "analysis/gate.h"
#include "base/buffer.h"

typedef struct {
    bool colour;
    bool spectrum;           /* add the full table of percentiles */
    bool uncorrected;        /* add that, and one of the times from the send */
    const GateReport *gates; /* may be NULL */
} TextStyle;

/* Appends the report. The result may have been read from a file. */
void text_report(Buffer *out, const Result *result, const TextStyle *style);
