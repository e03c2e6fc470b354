/* What the fuzzers of request files share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "request/feed.h"
#include "request/message.h"

typedef struct {
    int fd;
    char path[32];
} MemoryFile;

static inline MemoryFile memory_file(const void *data, size_t size)
{
    MemoryFile file = {.fd = memfd_create("input", 0)};
    if (file.fd < 0 || (size && write(file.fd, data, size) != (ssize_t)size))
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

/* Whatever is accepted must come out as exactly one well-formed request. */
static inline void require_well_formed(const Request *request)
{
    Buffer wire = {0};
    buffer_append(&wire, request->head);
    buffer_append(&wire, request->body);
    Span rest = buffer_span(&wire);
    Request parsed;
    bool chunked;
    Error error;
    bool is_scannable = !request->chunk_body && request->head.length < 16000;
    if (is_scannable && (!message_take(&rest, &parsed, &chunked, &error) || rest.length ||
                         parsed.head.length != request->head.length))
        abort();
    buffer_free(&wire);
}

/* Opens the source and, if it is accepted, describes it and makes some requests. */
static inline void exercise(SourceSpec spec)
{
    Url url;
    Error error;
    if (!spec.url && !url_parse("http://localhost/", &url, &error))
        abort();
    spec.url = spec.url ? spec.url : &url;
    spec.keep_transcript = true;
    Source *source = source_open(&spec, &error);
    if (source) {
        json_t *config = json_object();
        source_describe(source, config);
        json_decref(config);
        Feed *feed = feed_new(source, &(AddressList){.count = 1}, &error);
        Buffer storage = {0};
        Request request;
        for (int i = 0; i < 12 && feed_next(feed, &request, &storage); i++)
            if (!spec.raw_files)
                require_well_formed(&request);
        buffer_free(&storage);
        source_close(source);
    }
    if (spec.url == &url)
        url_free(&url);
}
