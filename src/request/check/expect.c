#include "request/check/expect.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proto/grpc.h"

static bool parse_status_range(Span item, uint64_t *low, uint64_t *high)
{
    if (item.length == 3 && span_equal_nocase((Span){item.data + 1, 2}, SPAN("xx"))) {
        if (!span_to_u64((Span){item.data, 1}, low))
            return false;
        *low *= 100;
        *high = *low + 99;
        return true;
    }
    Span last = item, first = span_cut(&last, '-');
    return span_to_u64(first, low) && span_to_u64(first.length == item.length ? first : last, high);
}

bool expect_statuses(Expectation *expectation, Span list, Error *error)
{
    expectation->has_statuses = true;
    do {
        Span item = span_trim(span_cut(&list, ','));
        uint64_t low = 0, high = 0;
        unsigned code;
        bool is_name = grpc_status_of_name(item, &code);
        if (is_name) {
            expectation->grpc_codes |= UINT32_C(1) << code;
            item = SPAN("200"); /* each of gRPC's statuses comes under this one */
        }
        if (!parse_status_range(item, &low, &high) || low < 100 || low > high ||
            high >= STATUS_LIMIT)
            return error_set(error, "'%.*s' is not a status; write a list such as 200,3xx,400-404",
                             SPAN_ARGS(item));
        expectation->names_plain_200 |= is_name ? code == 0 : low <= 200 && high >= 200;
        for (uint64_t status = low; status <= high; status++)
            expectation->statuses[status / 64] |= UINT64_C(1) << (status % 64);
    } while (list.length);
    return true;
}

/* One step of Knuth, Morris and Pratt's search: how much of the needle matches after `byte`. */
static size_t step(const Expectation *expectation, size_t matched, char byte)
{
    const char *needle = expectation->needle.data;
    while (matched && needle[matched] != byte)
        matched = expectation->border[matched - 1];
    return matched + (needle[matched] == byte);
}

bool expect_contains(Expectation *expectation, Span needle, Error *error)
{
    if (!needle.length)
        return error_set(error, "the text to look for is empty");
    if (expectation->needle.length)
        return error_set(error, "only one text can be looked for");
    buffer_append(&expectation->needle, needle);
    expectation->border = memory_new(needle.length, sizeof *expectation->border);
    for (size_t i = 1; i < needle.length; i++)
        expectation->border[i] =
            (uint32_t)step(expectation, expectation->border[i - 1], needle.data[i]);
    return true;
}

void expect_free(Expectation *expectation)
{
    buffer_free(&expectation->body);
    buffer_free(&expectation->needle);
    free(expectation->border);
    lookups_free(&expectation->lookups);
}

static size_t walk(const Expectation *expectation, size_t matched, Span bytes)
{
    for (size_t i = 0; i < bytes.length && matched < expectation->needle.length; i++)
        matched = step(expectation, matched, bytes.data[i]);
    return matched;
}

/* Only a match across an edge of `bytes` needs the walk; memmem is faster for the rest. */
static size_t search(const Expectation *expectation, size_t matched, Span bytes)
{
    Span needle = buffer_span(&expectation->needle);
    size_t edge = needle.length - 1;
    if (matched == needle.length || bytes.length <= 2 * edge)
        return walk(expectation, matched, bytes);
    if ((matched && walk(expectation, matched, (Span){bytes.data, edge}) == needle.length) ||
        memmem(bytes.data, bytes.length, needle.data, needle.length))
        return needle.length;
    return walk(expectation, 0, (Span){bytes.data + bytes.length - edge, edge});
}

static void compare(Reply *reply, Span wanted, Span bytes)
{
    span_take(&wanted, reply->body_bytes);
    if (reply->mismatch_at || span_starts_with(wanted, bytes))
        return;
    size_t same = 0;
    while (same < wanted.length && wanted.data[same] == bytes.data[same])
        same++;
    reply->mismatch_at = 1 + reply->body_bytes + same;
}

void expect_take(const Expectation *expectation, Reply *reply, Span sent, Span bytes)
{
    if (expectation->echo || expectation->has_body)
        compare(reply, expectation->echo ? sent : buffer_span(&expectation->body), bytes);
    if (expectation->needle.length)
        reply->matched_bytes = search(expectation, reply->matched_bytes, bytes);
}

bool expect_was_met(const Expectation *expectation, const Reply *reply, Span sent, Error *why)
{
    size_t wanted_bytes = expectation->echo ? sent.length : expectation->body.length;
    bool differs = (expectation->echo || expectation->has_body) &&
                   (reply->mismatch_at || reply->body_bytes != wanted_bytes);
    bool lacks = reply->matched_bytes < expectation->needle.length;
    if (why && differs)
        error_format(why,
                     "the body differs from %s at offset %" PRIu64 " (%" PRIu64
                     " bytes came, %zu expected)",
                     expectation->echo ? "the one sent" : "the expected one",
                     reply->mismatch_at ? reply->mismatch_at - 1 : reply->body_bytes,
                     reply->body_bytes, wanted_bytes);
    else if (why && lacks)
        error_format(why, "the body ended at offset %" PRIu64 " without the expected text",
                     reply->body_bytes);
    return !differs && !lacks;
}
