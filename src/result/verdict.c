#include "result/verdict.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

const char *const VERDICT_STATUS_KEYS[VERDICT_STATUS_COUNT] = {
    "held", "held_with_errors", "overloaded", "failing", "not_measured"};
const char *const LIMIT_KEYS[LIMIT_COUNT] = {"none", "generator", "connections", "server",
                                             "errors"};

__attribute__((format(printf, 1, 0))) static char *sentence(const char *format, va_list arguments)
{
    char raw[1024];
    vsnprintf(raw, sizeof raw, format, arguments);
    return text_printable(span_of(raw));
}

void verdict_note(Verdict *verdict, const char *format, ...)
{
    if (verdict->note_count == VERDICT_MAX_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    verdict->notes[verdict->note_count++] = sentence(format, arguments);
    va_end(arguments);
}

void verdict_set(Verdict *verdict, VerdictStatus status, Limit limit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = sentence(format, arguments);
    va_end(arguments);
    free(verdict->message);
    verdict->message = message;
    verdict->status = status;
    verdict->valid = status <= VERDICT_HELD_WITH_ERRORS;
    verdict->limit = limit;
}

void verdict_free(Verdict *verdict)
{
    free(verdict->message);
    for (unsigned i = 0; i < verdict->note_count; i++)
        free(verdict->notes[i]);
    *verdict = (Verdict){0};
}
