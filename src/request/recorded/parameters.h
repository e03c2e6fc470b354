/* The parameters of a recorded target, as in /cart;jsessionid=1?page=2&token=3, or of a form. */
#pragma once

#include "base/span.h"

typedef struct {
    char separator; /* the "?", "&" or ";" before it */
    Span text;      /* the name, and any "=" and value */
    Span name, value;
} Parameter;

/* Takes all that precedes the first parameter. */
Span parameters_take_path(Span *target);

/* Takes the next parameter from text that begins with a separator. */
bool parameters_next(Span *rest, Parameter *parameter);

/* Whether it is a credential although its name is not that of one: a web token, or OAuth's code. */
bool parameter_has_credential_value(Parameter parameter);

/* The first JSON Web Token in the text, or an empty span. */
Span parameters_find_web_token(Span text);
