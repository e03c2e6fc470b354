/* A profile's options, under those of the command line. */
#pragma once

#include "bench/profile.h"
#include "cli/command.h"

/*
 * Sets them, with their paths taken from the profile's folder. `skip_unknown` passes over those
 * that the command lacks. Errors name the file and line.
 */
bool profile_options_apply(const Profile *profile, Invocation *invocation, bool skip_unknown,
                           Error *error);

/* A new array of the options by which the command line departs from the profile's benchmark. */
json_t *profile_options_overridden(const Profile *profile, const Invocation *invocation);
