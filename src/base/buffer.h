/* Bytes that grow. All zeros is an empty buffer. */
#pragma once

#include "base/span.h"

typedef struct {
    char *data;
    size_t length;
    size_t capacity;
} Buffer;

/* Makes room for `extra` more bytes and returns where they go. The length does not change. */
char *buffer_reserve(Buffer *buffer, size_t extra) __attribute__((returns_nonnull));

void buffer_append(Buffer *buffer, Span bytes);

/* Appends formatted text. A NUL follows it, outside the length. */
void buffer_printf(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The bytes as a NUL-terminated string, valid until the buffer changes. */
const char *buffer_text(Buffer *buffer);

/* Releases the memory and leaves an empty buffer. */
void buffer_free(Buffer *buffer);

static inline Span buffer_span(const Buffer *buffer)
{
    return (Span){buffer->data, buffer->length};
}
