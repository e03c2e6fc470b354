/* --urls files. */
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MemoryFile file = memory_file(data, size);
    exercise((SourceSpec){.urls_file = file.path});
    close(file.fd);
    return 0;
}
