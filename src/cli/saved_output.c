#include "cli/saved_output.h"

#include <sys/stat.h>

unsigned saved_output_format(const Invocation *invocation, const char *words, unsigned chosen,
                             const char *path)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (!dot || invocation_given(invocation, "format"))
        return chosen;
    Span ending = span_of(dot + 1), rest = span_of(words);
    if (span_equal_nocase(ending, SPAN("md")))
        ending = SPAN("markdown");
    else if (span_equal_nocase(ending, SPAN("htm")))
        ending = SPAN("html");
    for (unsigned format = 0; rest.length; format++)
        if (span_equal_nocase(span_cut(&rest, '|'), ending))
            return format;
    return chosen;
}

bool saved_output_check(const Invocation *invocation, const char *path, Error *error)
{
    struct stat output, input;
    if (!path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return true;
    for (size_t i = 0; i < invocation->operands.count; i++) {
        const char *result = invocation->operands.items[i];
        if (stat(result, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return error_set(error, "the output would replace %s, which is one of the results",
                             result);
    }
    return true;
}
