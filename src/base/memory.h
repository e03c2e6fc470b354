/* Allocation that ends the process when memory runs out, so callers have no such path. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Zeroed room for `count` items. Never NULL. Release it, like all below, with free(). */
void *memory_new(size_t count, size_t item_bytes) __attribute__((returns_nonnull, malloc));

/* Likewise, on a boundary that divides `bytes`. */
void *memory_aligned(size_t alignment, size_t bytes) __attribute__((returns_nonnull, malloc));

/* Like realloc: new room is not zeroed. */
void *memory_resize(void *old, size_t count, size_t item_bytes) __attribute__((returns_nonnull));

/* A new string, formatted as by printf. */
char *memory_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* Passes on what another library allocated, or ends the process if that is NULL. */
void *memory_checked(void *allocated) __attribute__((returns_nonnull));

/* Asks for an item that is about to be written, since a system call drives it out of the cache. */
static inline void memory_prefetch(const void *item, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += 64)
        __builtin_prefetch((const char *)item + offset, 1);
}
