#include "protobuf/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool fault_add_step(Error *error, const char *format, ...)
{
    enum { STEP_MAX_BYTES = 64, BLAMED_MAX_BYTES = 300 };
    char step[STEP_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(step, sizeof step, format, arguments);
    va_end(arguments);
    if (strlen(error->text) < BLAMED_MAX_BYTES)
        error_format(error, "%s%s", step, error->text);
    return false;
}
