#include "request/check/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/memory.h"

/*
 * PCRE2's own match limit begins again at each starting position, so it lets `(\w+)@` take a time
 * that grows with the square of the body. We count the work of the whole search instead: PCRE2
 * calls out before each item of the pattern, and each call is charged for itself and for the bytes
 * by which the position has moved. The budget comes to some tens of milliseconds.
 */
enum { WORK_BUDGET = 64 * 1000 * 1000, WORK_OF_CALLOUT = 16 };

enum { MAX_GROUPS = 31, STACK_MAX_BYTES = 1 << 20 };

struct Regex {
    pcre2_code *code;
};

struct RegexScratch {
    pcre2_match_data *groups;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    size_t work, position; /* of the search under way */
};

Regex *regex_compile(Span pattern, Error *error)
{
    int fault = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.length,
                                     PCRE2_AUTO_CALLOUT | PCRE2_NEVER_UTF, &fault, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR words[160];
        pcre2_get_error_message(fault, words, sizeof words);
        error_format(error, "the regular expression is not valid at character %zu: %s", offset + 1,
                     (const char *)words);
        return NULL;
    }
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    Regex *regex = memory_new(1, sizeof *regex);
    regex->code = code;
    return regex;
}

void regex_free(Regex *regex)
{
    if (regex)
        pcre2_code_free(regex->code);
    free(regex);
}

static int charge(pcre2_callout_block *block, void *context)
{
    RegexScratch *scratch = context;
    size_t from = scratch->position, to = block->current_position;
    scratch->work += WORK_OF_CALLOUT + (to > from ? to - from : from - to);
    scratch->position = to;
    return scratch->work > WORK_BUDGET ? PCRE2_ERROR_CALLOUT : 0;
}

RegexScratch *regex_scratch_new(void)
{
    RegexScratch *scratch = memory_new(1, sizeof *scratch);
    scratch->groups = memory_checked(pcre2_match_data_create(MAX_GROUPS + 1, NULL));
    scratch->context = memory_checked(pcre2_match_context_create(NULL));
    scratch->stack = pcre2_jit_stack_create(STACK_MAX_BYTES, STACK_MAX_BYTES, NULL);
    pcre2_jit_stack_assign(scratch->context, NULL, scratch->stack);
    pcre2_set_heap_limit(scratch->context, STACK_MAX_BYTES / 1024);
    pcre2_set_callout(scratch->context, charge, scratch);
    return scratch;
}

void regex_scratch_free(RegexScratch *scratch)
{
    if (!scratch)
        return;
    pcre2_match_data_free(scratch->groups);
    pcre2_match_context_free(scratch->context);
    pcre2_jit_stack_free(scratch->stack);
    free(scratch);
}

RegexResult regex_search(const Regex *regex, RegexScratch *scratch, Span text, Span *found)
{
    const char *subject = text.length ? text.data : "";
    scratch->work = scratch->position = 0;
    int result = pcre2_match(regex->code, (PCRE2_SPTR)subject, text.length, 0, 0, scratch->groups,
                             scratch->context);
    if (result < 0)
        return result == PCRE2_ERROR_NOMATCH ? REGEX_ABSENT : REGEX_GAVE_UP;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(scratch->groups);
    size_t count = result ? (size_t)result : MAX_GROUPS + 1, group = 1;
    while (group < count && bounds[2 * group] == PCRE2_UNSET)
        group++;
    bounds += group < count ? 2 * group : 0;
    *found = (Span){subject + bounds[0], bounds[1] - bounds[0]};
    return REGEX_FOUND;
}
