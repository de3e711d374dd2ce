/* Reads a batch as samples, in order and through the filters. Each worker has one. */
#pragma once

#include "base/heap.h"
#include "synth/chunk.h"
#include "synth/pebs.h"
#include "synth/recipe.h"

#define MAX_RAW_SIZE (4 + 16 * MAX_EVENT_DATA)

/*
 * A plain branch that has passed the filters. The next of its slice and scene changes little of it.
 */
struct ready_branch {
	struct ptsynth_sample sample;
	size_t source; /* as in the sampler; 0 if there is none */
	uint16_t scene;
};

/* With CYC packets, the slices take turns every few branches. */
#define READY_BRANCHES 16

/* Zero it, and set `recipe`. */
struct sampler {
	struct ptsynth_sample sample;
	const struct recipe *recipe;
	const struct batch *batch;
	uint64_t skip; /* still to be left out */
	uint64_t count; /* of the samples given, over all batches */

	/* The slice that is being read, until another's step is due. */
	const struct chunk *chunk;
	const struct step *step, *end;
	uint64_t last_time;
	size_t source; /* 0 for the records, else 1 + the slice's index */
	struct ready_branch *ready, ready_branches[READY_BRANCHES]; /* that slice's, among all */

	struct heap turns;
	ARRAY(size_t) next_steps; /* of each slice */
	size_t record, extra;
	const struct step *pebs_step; /* that has more counters to give samples for */
	uint64_t pebs_counters;

	struct pebs_storage pebs;
	struct ptsynth_gap gap;
	uint8_t raw[MAX_RAW_SIZE];
	struct record_storage storage;
};

/* False without memory. */
bool sampler_open(struct sampler *sampler, const struct batch *batch);
void sampler_deinit(struct sampler *sampler);

const struct ptsynth_sample *sampler_next_slowly(struct sampler *sampler);

static inline enum ptsynth_level level_of(uint64_t ip, uint64_t addr, bool guest)
{
	bool kernel = is_kernel_address(ip ? ip : addr);
	if (guest)
		return kernel ? PTSYNTH_LEVEL_GUEST_KERNEL : PTSYNTH_LEVEL_GUEST_USER;
	return kernel ? PTSYNTH_LEVEL_KERNEL : PTSYNTH_LEVEL_USER;
}

/* What differs between the plain branches of a scene. */
static inline void sample_take_step(struct ptsynth_sample *sample, const struct chunk *chunk,
				    const struct step *step, bool timed)
{
	sample->flags = step->flags;
	sample->time = timed ? step->time : PTSYNTH_NO_TIME;
	sample->ip = step->ip;
	sample->addr = step->addr;
	sample->length = step->length;
	sample->level =
		level_of(step->ip, step->addr, chunk->trail.scenes.items[step->scene].guest);
	sample->misc = sample->level;
	sample->trace_offset = chunk->trail.start + step->position;
	sample->instructions = chunk->instructions_before + step->instructions;
}

static inline bool sampler_has_step(const struct sampler *sampler)
{
	return sampler->step != sampler->end && sampler->step->time <= sampler->last_time;
}

/* For a sampler that has a step. NULL unless that is like the ready branch. */
static inline const struct ptsynth_sample *sampler_next_branch(struct sampler *sampler)
{
	const struct step *step = sampler->step;
	struct ready_branch *ready = sampler->ready;
	if (unlikely(ready->source != sampler->source || ready->scene != step->scene ||
		     step->detail != NO_DETAIL))
		return NULL;
	sample_take_step(&ready->sample, sampler->chunk, step, sampler->recipe->walk.timed);
	sampler->step++;
	sampler->count++;
	return &ready->sample;
}

/* Valid until the next call; NULL after the batch's last. */
static inline const struct ptsynth_sample *sampler_next(struct sampler *sampler)
{
	const struct ptsynth_sample *sample =
		likely(sampler_has_step(sampler) && !sampler->pebs_step)
			? sampler_next_branch(sampler)
			: NULL;
	return likely(sample) ? sample : sampler_next_slowly(sampler);
}
