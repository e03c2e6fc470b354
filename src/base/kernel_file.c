#include "base/kernel_file.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"

static double find_number(const char *text, const char *key)
{
    for (Span rest = span_of(text); rest.length;) {
        Span line = span_cut(&rest, '\n');
        if (!span_starts_with(line, span_of(key)))
            continue;
        char *end;
        double number = (double)strtoll(line.data + strlen(key), &end, 10);
        if (end != line.data + strlen(key))
            return number;
    }
    return NAN;
}

double kernel_file_number(const char *key, Error *error, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    Buffer content = {0};
    bool was_read = file_read(path, KERNEL_FILE_LIMIT_BYTES, &content, error);
    double number = was_read ? find_number(buffer_text(&content), key) : NAN;
    if (was_read && isnan(number))
        error_format(error, "cannot read %s: it lacks the number", path);
    buffer_free(&content);
    return number;
}
