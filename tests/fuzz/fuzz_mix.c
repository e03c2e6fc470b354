/* --mix files. */
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && (memmem(data, size, "< ", 2) || memmem(data, size, "<@", 2)))
        return 0; /* it would read other files */
    MemoryFile file = memory_file(data, size);
    SourceSpec spec = {.mix_file = file.path};
    Error error;
    free(source_first_url(&spec, &error));
    exercise(spec);
    close(file.fd);
    return 0;
}
