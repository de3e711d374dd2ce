/* How structs and failures cross between a caller and the library. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "ptsynth/ptsynth.h"

/* Tells the caller how a call went, and returns `succeeded`. */
bool hand_back(bool succeeded, const struct error *error, struct ptsynth_error *out);

/*
 * Copies a struct that is led by its size, from a caller built with any release: what an older one
 * lacks is zero, and what a newer one adds must be. `given` may be NULL.
 */
bool adopt_struct(void *ours, size_t size, const void *given, struct error *error);

/* Replaces a caller's string, unless it is NULL, with a copy. */
bool adopt_string(struct arena *arena, const char **string, struct error *error);
