/* The date of a cookie's Expires attribute, which servers write in many ways. */
#pragma once

#include "base/span.h"

/* Reads it by the algorithm of RFC 6265, 5.1.1. False if it is no date. */
bool cookie_date_parse(Span text, int64_t *unix_s);
