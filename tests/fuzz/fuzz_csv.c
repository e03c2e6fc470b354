/* --data files. */
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const HEADERS[] = {"X-B: {CSV:b}"};
    MemoryFile file = memory_file(data, size);
    exercise(
        (SourceSpec){.data_file = file.path, .headers = {HEADERS, 1}, .body = "[\"{CSV:a}\"]"});
    close(file.fd);
    return 0;
}
