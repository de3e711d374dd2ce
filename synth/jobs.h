/*
 * Cuts streams at PSBs into jobs, and checks their results.
 *
 * A job whose stream is still being decoded further back guesses its starting state, by walking the
 * PSB period before it. When the job before it ends, the guess is compared with the truth, and a
 * job that guessed wrong is done again. So any number of workers gives the same steps. Memory is
 * limited by admitting only so many jobs ahead of the merge; one that runs never waits.
 *
 * The caller holds one lock around all of these but job_run() and jobs_release().
 */
#pragma once

#include <pthread.h>

#include "base/heap.h"
#include "synth/chunk.h"
#include "synth/recipe.h"
#include "synth/synth.h"
#include "synth/tally.h"

#define NO_STREAM SIZE_MAX

/* What each worker keeps from job to job. Zeroed, it is ready. */
struct workshop {
	struct walk *walk;
	struct tallier *tallier;
	struct trail scratch;
};

void workshop_deinit(struct workshop *workshop);

struct job {
	struct track *track;
	uint64_t warm_up, start, end; /* positions */
	enum {
		JOB_RUNNING,
		JOB_DONE,
		JOB_STALLED
	} status;
	bool guesses;
	struct checkpoint guessed, reached;
	struct chunk *chunk;
	struct job *next; /* in its stream */
};

struct jobs {
	const struct recipe *recipe;
	struct track *tracks; /* one for each stream */
	struct heap upcoming; /* the tracks, by about when their next job begins */
	ARRAY(struct job *) stalled; /* to be run again, with guessing ones waiting behind them */
	bool may_guess;
	size_t ahead, most_ahead; /* jobs and chunks that the merge has not taken */
	size_t size_limit, job_size, largest_job;

	pthread_mutex_t spares_lock;
	struct chunk *spares;

	struct synth_totals totals;
	struct loss *object_losses;
	size_t object_count;
	_Atomic uint64_t bytes_done;
};

/* `jobs` is zeroed. False without memory. */
bool jobs_init(struct jobs *jobs, const struct recipe *recipe);
void jobs_deinit(struct jobs *jobs);

/* No step of the stream is earlier. False if nothing of it is needed. */
bool jobs_first_time(const struct jobs *jobs, size_t stream, uint64_t *time);

/*
 * Gives the job that is most worth doing, or NULL. `needed` is the stream that the merge waits for,
 * or NO_STREAM. False without memory, as are the next two.
 */
bool jobs_admit(struct jobs *jobs, size_t needed, struct job **job);
bool job_run(struct jobs *jobs, struct job *job, struct workshop *workshop);
bool jobs_finish(struct jobs *jobs, struct job *job);

bool jobs_have_chunk(const struct jobs *jobs, size_t stream);
struct chunk *jobs_take_chunk(struct jobs *jobs, size_t stream);
void jobs_release(struct jobs *jobs, struct chunk *chunk);
