/* Rates as they are typed: one rate or ramp, and the stages that are made of them. */
#pragma once

#include "base/error.h"
#include "result/stage.h"

/* Reads 0, 50k, 600/m or 100:5k as rates a second, within the limits of a Plan or 0. */
bool rates_parse(const char *text, double *start, double *end, Error *error);

/* Reads "1m@100,10s@100:800,30s@0" into a Stages. It suits Option.parse. */
bool rates_parse_stages(void *stages, const char *text, Error *error);
