/* A profile's text, and the URL that is made from it. */
#include <stdlib.h>

#include "bench/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Profile profile;
    Error error;
    if (!profile_parse((Span){(const char *)data, size}, "fuzz.ini", &profile, &error))
        return 0;
    if (!weights_are_whole(&profile.weights) || !*profile.name)
        abort();
    profile_check_version(&profile, TACTUS_VERSION, &error);
    free(profile_url(&profile, "http://localhost:1", &error));
    profile_free(&profile);
    return 0;
}
