/* The editors' environment files, and .env. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "request/formats/environment.h"
#include "source_fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const NAMES[] = {".git", ".env", "http-client.env.json"};
    char folder[] = "/tmp/fuzz_environment.XXXXXX", path[80];
    MemoryFile file = memory_file(data, size);
    if (!mkdtemp(folder))
        abort();
    for (size_t i = 0; i < 3; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, NAMES[i]);
        if (symlink(file.path, path) != 0)
            abort();
    }
    Environment environment;
    Error error;
    char *value = NULL;
    if (environment_open(&environment, path, "dev", &error))
        environment_find(&environment, SPAN("a.b"), false, &value, &error);
    environment_offering(&environment, SPAN("a"));
    environment_dotenv(&environment, SPAN("a"), &error);
    environment_close(&environment);
    free(value);
    for (size_t i = 0; i < 3; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, NAMES[i]);
        unlink(path);
    }
    rmdir(folder);
    close(file.fd);
    return 0;
}
