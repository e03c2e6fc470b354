/* The parameters of a recorded target, as in /cart;jsessionid=1?page=2&token=3. */
#pragma once

#include "base/span.h"

typedef struct {
    char separator; /* the "?", "&" or ";" before it */
    Span text;      /* the name, and any "=" and value */
    Span name, value;
    Span path_after; /* more of the path, as "/b" is in /a;v=1/b;v=2 */
    bool is_in_query;
} Parameter;

/* Takes all that precedes the first parameter. */
Span parameters_take_path(Span *target);

/*
 * Takes the next parameter from text that begins with a separator. `*parameter` holds the one
 * before, or zeros.
 */
bool parameters_next(Span *rest, Parameter *parameter);

/* Whether it is a credential by its value, though not by its name, as a web token is. */
bool parameter_has_credential_value(Parameter parameter);

/* The first JSON Web Token in the text, or an empty span. */
Span parameters_find_web_token(Span text);
