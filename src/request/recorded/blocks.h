/* A file of any size, gzipped or not, read a block at a time. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *path;
    Span rest; /* of the current block; the reader takes from its front */
    bool has_failed;
    Error failure;

    gzFile file;
    char *block;
    uint64_t read_bytes;
    uint64_t end_bytes; /* where the file was once found to end, or UINT64_MAX */
} Blocks;

/* Reads the first block, less any BOM. "-" is standard input. Call blocks_close after a failure
 * too.
 */
bool blocks_open(Blocks *blocks, const char *path, Error *error);
void blocks_close(Blocks *blocks);

/* Reads the next block if `rest` is empty. False at the end, or after a failure. */
bool blocks_fill(Blocks *blocks);

/* Starts again. It will end where it ended before, even if a server still appends to the file. */
void blocks_rewind(Blocks *blocks);
