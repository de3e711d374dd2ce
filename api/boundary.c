#include "api/boundary.h"

#include <stdio.h>

const char *ptsynth_version(void)
{
	return PTSYNTH_VERSION;
}

bool hand_back(bool succeeded, const struct error *error, struct ptsynth_error *out)
{
	static const enum ptsynth_status statuses[] = {
		[ERROR_INPUT] = PTSYNTH_ERROR_INPUT,	     [ERROR_OUTPUT] = PTSYNTH_ERROR_OUTPUT,
		[ERROR_USAGE] = PTSYNTH_ERROR_USAGE,	     [ERROR_MEMORY] = PTSYNTH_ERROR_MEMORY,
		[ERROR_CANCELLED] = PTSYNTH_ERROR_CANCELLED,
	};
	if (out) {
		out->status = succeeded ? PTSYNTH_OK : statuses[error->kind];
		snprintf(out->message, sizeof(out->message), "%s", succeeded ? "" : error->message);
	}
	return succeeded;
}

bool adopt_struct(void *ours, size_t size, const void *given, struct error *error)
{
	enum {
		LARGEST_STRUCT = 4096
	};
	memset(ours, 0, size);
	if (!given)
		return true;
	size_t given_size = *(const size_t *)given;
	if (given_size < sizeof(size_t) || given_size > LARGEST_STRUCT)
		return error_set(error, ERROR_USAGE,
				 "a struct's `size` must be its sizeof, not %zu", given_size);
	for (size_t i = size; i < given_size; i++)
		if (((const uint8_t *)given)[i])
			return error_set(error, ERROR_USAGE,
					 "an option is set that is newer than libptsynth %s",
					 ptsynth_version());
	memcpy(ours, given, MIN(size, given_size));
	return true;
}

bool adopt_string(struct arena *arena, const char **string, struct error *error)
{
	return !*string || (*string = arena_string(arena, *string, strlen(*string))) ||
	       error_no_memory(error);
}
