#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *memory_checked(void *allocated)
{
    if (!allocated) {
        fputs("tactus: out of memory\n", stderr);
        exit(1);
    }
    return allocated;
}

void *memory_new(size_t count, size_t item_bytes)
{
    return memory_checked(calloc(count ? count : 1, item_bytes));
}

void *memory_aligned(size_t alignment, size_t bytes)
{
    return memset(memory_checked(aligned_alloc(alignment, bytes)), 0, bytes);
}

void *memory_resize(void *old, size_t count, size_t item_bytes)
{
    return memory_checked(reallocarray(old, count ? count : 1, item_bytes));
}

char *memory_printf(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return memory_checked(length < 0 ? NULL : text);
}
