/* The filters and the durations among the options, read from perf's notation. */
#pragma once

#include "api/boundary.h"
#include "base/array.h"
#include "recording/recording.h"
#include "synth/options.h"

/* Zeroed, it lets everything through. */
struct filters {
	ARRAY(int32_t) cpus, pids, tids, stitch_tids;
	ARRAY(const char *) comms;
	/* Nanoseconds or, if `relative`, billionths of a percent of the recording. */
	ARRAY(struct time_range) spans;
	bool relative;
	ARRAY(struct time_range) times; /* the spans, as filters_apply() last worked them out */
	struct arena names;
};

bool filters_init(struct filters *filters, const struct ptsynth_options *options,
		  struct error *error);
void filters_deinit(struct filters *filters);

/* Fails if the recording lacks what is filtered by. `filter` is valid until the next call. */
bool filters_apply(struct filters *filters, const struct recording *recording,
		   struct sample_filter *filter, struct error *error);

/* A number with ns, us, ms or s. Without one it counts `bare_unit` nanoseconds; 0 forbids that. */
bool parse_duration(const char *text, const char *option, uint64_t bare_unit, uint64_t *nanoseconds,
		    struct error *error);
