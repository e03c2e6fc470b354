#include "report/live/log_line.h"

#include <stdlib.h>

#include "base/instant.h"
#include "base/memory.h"
#include "result/json/json.h"

enum { MOST_BYTES_BESIDE_ENTRY = 512, FRACTION_DIGITS = 6, US_PER_S = 1000 * 1000 };

struct LogLineMaker {
    int64_t unix_s; /* that `time` stands for */
    InstantText time;
    unsigned entry_count;
    Buffer entries[]; /* their names, as JSON */
};

LogLineMaker *log_line_maker_new(const char *const *entry_names, unsigned entry_count)
{
    LogLineMaker *maker = memory_new(1, sizeof *maker + entry_count * sizeof(Buffer));
    maker->time = instant_text(0);
    maker->entry_count = entry_count;
    for (unsigned i = 0; i < entry_count; i++) {
        json_append_line(&maker->entries[i], json_of_text(entry_names[i]));
        maker->entries[i].length--; /* its newline */
    }
    return maker;
}

void log_line_maker_free(LogLineMaker *maker)
{
    for (unsigned i = 0; i < maker->entry_count; i++)
        buffer_free(&maker->entries[i]);
    free(maker);
}

static inline char *put(char *out, Span text)
{
    return mempcpy(out, text.data, text.length);
}

static char *put_digits(char *out, uint64_t number, unsigned count)
{
    for (unsigned i = count; i--; number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + count;
}

static char *put_number(char *out, uint64_t number)
{
    unsigned count = 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        count++;
    return put_digits(out, number, count);
}

static char *put_number_if(char *out, bool exists, uint64_t number)
{
    return exists ? put_number(out, number) : put(out, SPAN("null"));
}

/* For words of our own, which need no escapes. NULL is null. */
static char *put_word(char *out, const char *word)
{
    return word ? put(put(put(out, SPAN("\"")), span_of(word)), SPAN("\""))
                : put(out, SPAN("null"));
}

static char *put_time(LogLineMaker *maker, char *out, int64_t unix_ns)
{
    if (unix_ns / NS_PER_S != maker->unix_s) {
        maker->unix_s = unix_ns / NS_PER_S;
        maker->time = instant_text(unix_ns);
    }
    out = put(out, (Span){maker->time.text, INSTANT_TEXT_BYTES - FRACTION_DIGITS - strlen("Z")});
    return put(put_digits(out, (uint64_t)(unix_ns / NS_PER_US), FRACTION_DIGITS), SPAN("Z"));
}

static char *put_trace_id(char *out, TraceId id)
{
    if (!trace_id_is_set(id))
        return put(out, SPAN("null"));
    out = put(out, SPAN("\""));
    trace_id_put(id, out);
    return put(out + TRACE_ID_DIGITS, SPAN("\""));
}

void log_line_append(LogLineMaker *maker, Buffer *out, const RequestFacts *facts,
                     int64_t start_unix_ns)
{
    Span entry = maker->entry_count ? buffer_span(&maker->entries[facts->entry]) : SPAN("null");
    uint64_t due_us = (uint64_t)(facts->due_ns / NS_PER_US);
    char *at = buffer_reserve(out, MOST_BYTES_BESIDE_ENTRY + entry.length);
    at = put_number(put(at, SPAN("{\"at_s\":")), due_us / US_PER_S);
    at = put_digits(put(at, SPAN(".")), due_us, FRACTION_DIGITS);
    at = put_time(maker, put(at, SPAN(",\"time\":\"")), start_unix_ns + facts->due_ns);
    at = put(put(at, SPAN("\",\"entry\":")), entry);
    at = put_word(put(at, SPAN(",\"outcome\":")), OUTCOME_KEYS[facts->outcome]);
    at = put_number_if(put(at, SPAN(",\"status\":")), facts->status, facts->status);
    at = put_word(put(at, SPAN(",\"grpc_status\":")),
                  facts->grpc_status ? grpc_status_name(facts->grpc_status - 1) : NULL);
    at = put_word(put(at, SPAN(",\"cause\":")), facts->cause ? cause_key(facts->cause) : NULL);
    at = put_number(put(at, SPAN(",\"latency_us\":")), facts->latency_us);
    at = put_number_if(put(at, SPAN(",\"service_us\":")), facts->was_sent, facts->service_us);
    at = put_trace_id(put(at, SPAN(",\"trace_id\":")), facts->trace);
    out->length = (size_t)(put(at, SPAN("}\n")) - out->data);
}
