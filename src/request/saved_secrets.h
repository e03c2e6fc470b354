/* Results that tactus 0.1.0 saved show more of a request than shown.h allows. */
#pragma once

#include "result/json/json.h"

/*
 * Hides in each such run what a run of the same command would hide today: in its URL, its request
 * and the names of its entries. That keeps the values out of new reports, and lets the two runs be
 * compared. Later results stay as they are.
 */
void saved_secrets_hide(Saved *saved);
