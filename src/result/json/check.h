/*
 * A result states some figures twice: a percentile and its histogram, a rate and its ratio. Only
 * one of each pair is used, so an edit to the other must be refused rather than passed over.
 */
#pragma once

#include "result/json/reader.h"

/* `result` is what was read from `object`, without a fault. */
void node_check_agreement(const Node *object, const Result *result);
