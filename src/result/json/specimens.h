/* A result's `slowest`, `failures` and `log`. */
#pragma once

#include "result/json/reader.h"

void json_add_specimens(json_t *root, const Result *result);

/* Reads them into a result that has its entries. One from before they existed has none. */
void node_specimens(const Node *root, Result *result);
