/*
 * Turns a recording into samples in time order. The samples can be pulled one by one, or pushed to
 * a consumer by all workers at once. Either way they are the same for any number of workers.
 */
#pragma once

#include "base/buffer.h"
#include "image/images.h"
#include "synth/options.h"

#define GAP_CAUSES (PTSYNTH_GAP_BAD_PTWRITE + 1)

struct branch_list;
struct synth;

/* The options are copied, but not the filter's lists. */
struct synth *synth_create(const struct recording *recording, struct images *images,
			   const struct synth_options *options, struct error *error);
void synth_destroy(struct synth *synth);

/* The events that are made up for synthesized samples, with perf's attrs, names and ids. */
const struct ptsynth_event *synth_events(const struct synth *synth, size_t *count);

/* Gives the next sample, valid until the next call, or NULL after the last. */
bool synth_next(struct synth *synth, const struct ptsynth_sample **sample, struct error *error);

/*
 * The samples are dealt out in batches. `take` gets each sample of a batch in order, on one worker,
 * and may append to the batch's buffer. `flush` gets the buffers one at a time and in order.
 */
struct consumer {
	void *state;
	bool ordered; /* `take` too needs all samples in order; `worker` is then always 0 */
	void (*take)(void *state, unsigned worker, const struct ptsynth_sample *sample,
		     struct buffer *out);
	/* In place of `take`, for the branches that can be listed. May be NULL. */
	void (*take_branches)(void *state, unsigned worker, const struct branch_list *list,
			      struct buffer *out);
	bool (*flush)(void *state, const struct buffer *out, struct error *error);
};

bool synth_run(struct synth *synth, const struct consumer *consumer, struct error *error);

/* These two may be called from any thread, and from a signal handler. */
void synth_cancel(struct synth *synth);
uint64_t synth_bytes_done(const struct synth *synth);

struct loss {
	uint64_t gaps;
	uint64_t bytes; /* of trace that were skipped because of them */
};

struct synth_totals {
	uint64_t instructions, branches; /* that were followed; branches are the taken ones */
	uint64_t samples; /* that were passed on, without gaps and side band */
	uint64_t bytes; /* of trace */
	uint64_t time_corrections; /* timing packets that would have set the clock back */
	struct loss losses[GAP_CAUSES]; /* by cause, whether gaps were asked for or not */
	/* PTSYNTH_GAP_NO_CODE by object index, and last for addresses that no mapping holds. */
	const struct loss *object_losses;
	uint64_t jobs, jobs_redone; /* the second for a wrong guess */
	/*
	 * Of the workers: from start to end; at work, all added up; at work that only one can do.
	 */
	double seconds, busy_seconds, serial_seconds;
};

/* Whole once the last sample is out. */
const struct synth_totals *synth_totals(struct synth *synth);
