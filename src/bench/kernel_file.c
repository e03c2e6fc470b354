#include "bench/kernel_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/span.h"

bool kernel_file_read(int folder, const char *path, KernelText *content)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, content->text, sizeof content->text - 1);
    int failure = errno;
    close(fd);
    errno = failure;
    content->text[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

double kernel_file_number(int folder, const char *path, const char *key)
{
    KernelText content;
    if (!kernel_file_read(folder, path, &content))
        return NAN;
    for (Span rest = span_of(content.text); rest.length;) {
        Span line = span_cut(&rest, '\n');
        if (!span_starts_with(line, span_of(key)))
            continue;
        char *end;
        double number = (double)strtoull(line.data + strlen(key), &end, 10);
        if (end != line.data + strlen(key))
            return number;
    }
    errno = ENODATA;
    return NAN;
}
