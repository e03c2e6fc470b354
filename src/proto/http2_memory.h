/* One thread's allocator for nghttp2, which takes and returns a few small blocks for each request.
 */
#pragma once

#include <nghttp2/nghttp2.h>

enum { HTTP2_MEMORY_STEP_BYTES = 64, HTTP2_MEMORY_SIZES = 16 };

/* Freed blocks are kept by size, so it holds at most as many of each as were once in use. */
typedef struct {
    struct Http2Block *spare[HTTP2_MEMORY_SIZES]; /* all zeros to begin with */
} Http2Memory;

nghttp2_mem http2_memory_allocator(Http2Memory *memory);

/* Releases the spare blocks. */
void http2_memory_free(Http2Memory *memory);
