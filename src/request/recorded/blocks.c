#include "request/recorded/blocks.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/memory.h"

/* Small, because a thread that sends requests reads it between two of them. */
enum { BLOCK_BYTES = 16 * 1024 };

static void fail(Blocks *blocks, const char *why)
{
    blocks->has_failed = true;
    error_format(&blocks->failure, "cannot read %s: %s", blocks->path, why);
}

bool blocks_fill(Blocks *blocks)
{
    if (blocks->rest.length || blocks->has_failed)
        return !blocks->has_failed;
    uint64_t wanted = min_u64(BLOCK_BYTES, blocks->end_bytes - blocks->read_bytes);
    int length = gzread(blocks->file, blocks->block, (unsigned)wanted), fault;
    if (length > 0) {
        blocks->rest = (Span){blocks->block, (size_t)length};
        blocks->read_bytes += (size_t)length;
        return true;
    }
    gzerror(blocks->file, &fault);
    if (fault == Z_OK)
        blocks->end_bytes = blocks->read_bytes;
    else
        fail(blocks, fault == Z_ERRNO ? strerror(errno) : "its gzip data is damaged or cut short");
    return false;
}

static void read_first_block(Blocks *blocks)
{
    blocks->rest = (Span){0};
    blocks->read_bytes = 0;
    blocks_fill(blocks);
    blocks->rest = file_without_bom(blocks->rest);
}

bool blocks_open(Blocks *blocks, const char *path, Error *error)
{
    *blocks = (Blocks){.path = path, .block = memory_new(BLOCK_BYTES, 1), .end_bytes = UINT64_MAX};
    blocks->file =
        file_is_standard_stream(path) ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (blocks->file)
        read_first_block(blocks);
    else
        fail(blocks, strerror(errno));
    if (blocks->has_failed)
        return error_set(error, "%s", blocks->failure.text);
    return !(span_starts_with(blocks->rest, SPAN("\xff\xfe")) ||
             span_starts_with(blocks->rest, SPAN("\xfe\xff"))) ||
           error_set(error, "%s is UTF-16: save it as UTF-8", path);
}

void blocks_close(Blocks *blocks)
{
    if (blocks->file)
        gzclose(blocks->file);
    free(blocks->block);
}

void blocks_rewind(Blocks *blocks)
{
    if (gzrewind(blocks->file) != 0)
        fail(blocks, strerror(errno));
    read_first_block(blocks);
}
