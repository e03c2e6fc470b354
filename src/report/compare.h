/* A comparison as text, Markdown and JSON. */
#pragma once

#include "analysis/compare.h"
#include "base/buffer.h"

/* The labels name each side's files. */
typedef struct {
    const Comparison *comparison;
    const char *before_label, *after_label;
} CompareReport;

void compare_text(Buffer *out, const CompareReport *report, bool colour);
void compare_markdown(Buffer *out, const CompareReport *report);
void compare_json(Buffer *out, const CompareReport *report);
