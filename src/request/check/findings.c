#include "request/check/findings.h"

#include <stdlib.h>

#include "base/memory.h"
#include "net/clock.h"
#include "request/check/json_compare.h"
#include "request/client/jar.h"
#include "request/fields.h"

/* A body that grew past this is not kept for the next response. */
enum { BODY_KEPT_BYTES = 256 * 1024 };

/* Why a lookup failed. No words means that it did not. */
typedef struct {
    const char *words;
    bool is_past_limit;
} Fault;

#define NOT_JSON ((Fault){.words = "the body is not JSON"})
#define TOO_LONG ((Fault){"the value is larger than the limit of 64 KiB", true})
#define NOT_AS_EXPECTED ((Fault){.words = "the value is not as expected"})

static void begin(Findings *findings, const Lookups *lookups)
{
    if (findings->search_count < lookups->count) {
        findings->searches = memory_resize(findings->searches, lookups->count, sizeof(JsonSearch));
        while (findings->search_count < lookups->count)
            findings->searches[findings->search_count++] = (JsonSearch){0};
    }
    for (unsigned i = 0; i < lookups->count; i++)
        json_search_reset(&findings->searches[i]);
    findings->whole = (JsonScanner){0};
    findings->is_too_large = false;
    findings->has_begun = true;
}

void findings_take(Findings *findings, const Lookups *lookups, Span bytes)
{
    if (!findings->has_begun)
        begin(findings, lookups);
    for (unsigned i = 0; i < lookups->count; i++)
        if (lookups->items[i].path)
            json_search_take(&findings->searches[i], lookups->items[i].path, bytes,
                             FINDINGS_VALUE_MAX_BYTES);
    if (lookups->keeps_body) {
        findings->is_too_large |= findings->body.length + bytes.length > FINDINGS_BODY_MAX_BYTES;
        if (!findings->is_too_large)
            buffer_append(&findings->body, bytes);
    }
    /* A search stops at its value, and so would pass a body that breaks off after it. */
    while (lookups->checks_json && bytes.length)
        if (json_token_is_fault(json_scan(&findings->whole, &bytes)))
            break;
}

/* Each of these finds a lookup's value. */

static Fault find_json(JsonSearch *search, const Lookup *lookup, Span *value)
{
    JsonFinding finding = json_search_end(search, lookup->path, FINDINGS_VALUE_MAX_BYTES);
    *value = buffer_span(&search->value);
    switch (finding) {
    case JSON_FOUND:
        return (Fault){0};
    case JSON_ABSENT:
        return (Fault){.words = "the body has no such value"};
    case JSON_TOO_DEEP:
        return (Fault){"the JSON is nested deeper than the limit of 512", true};
    case JSON_TOO_LONG:
        return TOO_LONG;
    default:
        return NOT_JSON;
    }
}

/* Takes fields from `*rest` through the next one of the lookup's name. */
static Fault find_header(Span *rest, const Lookup *lookup, Span *value)
{
    for (Field field; fields_next(rest, &field);) {
        *value = field.value;
        if (field_is(field, lookup->subject))
            return (Fault){0};
    }
    return (Fault){.words = "the response has no such header"};
}

/* The response goes before the jar, since a user may want a cookie that the jar has refused. */
static Fault find_cookie(const FindingsInput *input, const Lookup *lookup, Span *value)
{
    Span wanted = span_of(lookup->subject), rest = input->fields;
    *value = input->find_earlier_cookie(input->context, wanted);
    for (Field field; fields_next(&rest, &field);) {
        Span name, offered;
        jar_split(field.value, &name, &offered);
        if (field_is(field, "Set-Cookie") && span_equal(name, wanted))
            *value = jar_is_removal(field.value, clock_read_ns(CLOCK_REALTIME_COARSE) / NS_PER_MS)
                         ? (Span){0}
                         : offered;
    }
    return (Fault){.words = value->length ? NULL : "the user has no such cookie"};
}

static Fault find_match(const Findings *findings, const Lookup *lookup, FindingsScratch *scratch,
                        Span *value)
{
    if (findings->is_too_large)
        return (Fault){"the body is larger than the limit of 4 MiB", true};
    if (!scratch->regex)
        scratch->regex = regex_scratch_new();
    RegexResult result =
        regex_search(lookup->regex, scratch->regex, buffer_span(&findings->body), value);
    if (result == REGEX_GAVE_UP)
        return (Fault){.words = "the search passed its limit of work; begin the pattern with fixed "
                                "text, and make it backtrack less"};
    return (Fault){.words = result == REGEX_FOUND ? NULL : "nothing in the body matches"};
}

static Fault find_capture(Findings *findings, JsonSearch *search, const Lookup *lookup,
                          const FindingsInput *input, Span *value)
{
    Span fields = input->fields;
    switch (lookup->kind) {
    case LOOK_HEADER:
        return find_header(&fields, lookup, value);
    case LOOK_COOKIE:
        return find_cookie(input, lookup, value);
    case LOOK_REGEX:
        return find_match(findings, lookup, input->scratch, value);
    case LOOK_BODY:
        *value = buffer_span(&findings->body);
        return findings->is_too_large ? TOO_LONG : (Fault){0};
    case LOOK_JSON:
        break;
    }
    Fault fault = find_json(search, lookup, value);
    if (fault.words)
        return fault;
    /* An API says "token": null when it has none to give, and no later step wants that word. */
    if (json_text_kind(*value) == TOKEN_NULL)
        return (Fault){.words = "the value is null"};
    *value = json_plain_text(*value, &input->scratch->found);
    return fault;
}

static Fault capture(Findings *findings, JsonSearch *search, const Lookup *lookup,
                     const FindingsInput *input)
{
    Span value = {0};
    Fault fault = find_capture(findings, search, lookup, input, &value);
    if (!fault.words && value.length > FINDINGS_VALUE_MAX_BYTES)
        return TOO_LONG;
    if (!fault.words)
        input->capture(input->context, lookup, value);
    return fault;
}

static Fault check_json(const Findings *findings, JsonSearch *search, const Lookup *lookup,
                        Span wanted, FindingsScratch *scratch)
{
    Span value;
    Fault fault = find_json(search, lookup, &value);
    /* That a value is too long to keep shows that it is there. */
    if (fault.words && !(lookup->purpose == LOOK_EXISTS && search->finding == JSON_TOO_LONG))
        return fault;
    if (!json_scan_is_complete(&findings->whole))
        return NOT_JSON;
    bool holds = lookup->purpose == LOOK_EXISTS ||
                 json_compare(value, lookup->purpose, wanted, lookup->wanted_kind, &scratch->found);
    return holds ? (Fault){0} : NOT_AS_EXPECTED;
}

/* Of several headers of one name, any may be the expected one. */
static Fault check_header(Span fields, const Lookup *lookup, Span wanted)
{
    Span value;
    Fault fault = find_header(&fields, lookup, &value);
    if (fault.words || lookup->purpose == LOOK_EXISTS)
        return fault;
    do {
        if (lookup->purpose == LOOK_EQUAL ? span_equal(value, wanted)
                                          : span_contains(value, wanted))
            return (Fault){0};
    } while (!find_header(&fields, lookup, &value).words);
    return NOT_AS_EXPECTED;
}

static Fault check(const Findings *findings, JsonSearch *search, const Lookup *lookup,
                   const FindingsInput *input)
{
    const Template *template = &lookup->wanted;
    Span wanted = buffer_span(&template->text);
    Error unused;
    if (template->piece_count) {
        if (!template_accepts(template, input->filling, &unused))
            return (Fault){.words = "the expected value has a variable that is not set"};
        char *room =
            buffer_reserve(&input->scratch->wanted, template_room(template, input->filling));
        wanted = template_fill(template, input->filling, room);
    }
    return lookup->path ? check_json(findings, search, lookup, wanted, input->scratch)
                        : check_header(input->fields, lookup, wanted);
}

static Cause blame(const Lookup *lookup, Fault fault, Error *why)
{
    /* A pattern is not quoted, since it may hold anything. */
    const char *subject = lookup->kind == LOOK_REGEX  ? "a regular expression"
                          : lookup->kind == LOOK_BODY ? "the body"
                                                      : lookup->subject;
    if (lookup->purpose == LOOK_CAPTURE)
        error_format(why, "'%s', from %s: %s", lookup->variable_name, subject, fault.words);
    else
        error_format(why, "%s: %s", subject, fault.words);
    if (fault.is_past_limit)
        return CAUSE_TOO_LARGE;
    return lookup->purpose == LOOK_CAPTURE ? CAUSE_CAPTURE : CAUSE_MISMATCH;
}

Cause findings_judge(Findings *findings, const Lookups *lookups, const FindingsInput *input,
                     Error *why)
{
    if (!findings->has_begun)
        begin(findings, lookups);
    /* The checks go first, so that they see the variables that the request was made with. */
    for (int captures = 0; captures < 2; captures++) {
        for (unsigned i = 0; i < lookups->count; i++) {
            const Lookup *lookup = &lookups->items[i];
            if ((lookup->purpose == LOOK_CAPTURE) != captures)
                continue;
            JsonSearch *search = &findings->searches[i];
            Fault fault = captures ? capture(findings, search, lookup, input)
                                   : check(findings, search, lookup, input);
            if (fault.words)
                return blame(lookup, fault, why);
        }
    }
    return CAUSE_NONE;
}

void findings_reset(Findings *findings)
{
    findings->has_begun = false;
    findings->body.length = 0;
    if (findings->body.capacity > BODY_KEPT_BYTES)
        buffer_free(&findings->body);
}

void findings_free(Findings *findings)
{
    for (unsigned i = 0; i < findings->search_count; i++)
        buffer_free(&findings->searches[i].value);
    free(findings->searches);
    buffer_free(&findings->body);
}

void findings_free_scratch(FindingsScratch *scratch)
{
    regex_scratch_free(scratch->regex);
    buffer_free(&scratch->found);
    buffer_free(&scratch->wanted);
}
