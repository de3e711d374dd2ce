/*
 * The workers. All are alike, and each takes whichever task is nearest to the output:
 *
 *	decode a job  ->  merge a batch  ->  render it  ->  flush it
 *
 * Any number may decode and render at once; one at a time merges, and one flushes. The caller's
 * thread is worker 0, so one worker needs no thread. A task runs with the lock released.
 */
#include "synth/synth.h"

#include <time.h>

#include "synth/merge.h"
#include "synth/sampler.h"

/* The usual 8 MiB all count against `ulimit -d`. The demangler and libdw need the most. */
#define STACK_SIZE ((size_t)2 << 20)

struct worker {
	struct synth *synth;
	unsigned number;
	pthread_t thread;
	bool decoding; /* was its last task */
	struct workshop workshop;
	struct sampler sampler;
};

struct synth {
	struct recipe recipe;
	struct jobs jobs;
	struct merge merge;
	struct worker *workers;
	unsigned threads; /* that were started, for workers from 1 on */
	double start_time; /* 0 until then */
	atomic_bool cancelled;
	struct synth_totals totals; /* as last asked for */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	const struct consumer *consumer; /* NULL while the samples are pulled */
	bool merging, flushing, merged, stopping;
	size_t needed; /* the stream whose next chunk the merge waits for, or NO_STREAM */
	uint64_t skip; /* synthesized samples still to be left out */
	struct error failure;

	/* A ring. Each counter says how many batches have come that far. */
	struct batch *batches;
	size_t capacity, made, claimed, flushed;
	bool pulling; /* the oldest batch is being read by synth_next() */
};

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static double begin_task(struct synth *synth)
{
	pthread_mutex_unlock(&synth->lock);
	return seconds();
}

/* `failure` is NULL if the task succeeded. */
static void end_task(struct synth *synth, double begun, bool serial, const struct error *failure)
{
	double spent = seconds() - begun;
	pthread_mutex_lock(&synth->lock);
	synth->jobs.totals.busy_seconds += spent;
	synth->jobs.totals.serial_seconds += serial ? spent : 0;
	if (failure && !synth->failure.kind)
		synth->failure = *failure;
	pthread_cond_broadcast(&synth->changed);
}

static const struct error no_memory = { ERROR_MEMORY, "out of memory" };

static struct batch *batch_number(const struct synth *synth, size_t number)
{
	return &synth->batches[number % synth->capacity];
}

static bool try_flush(struct synth *synth)
{
	struct batch *batch = batch_number(synth, synth->flushed);
	if (synth->flushing || synth->flushed == synth->made || !batch->rendered)
		return false;
	synth->flushing = true;
	double begun = begin_task(synth);
	struct error error;
	bool flushed = !batch->out.size ||
		       synth->consumer->flush(synth->consumer->state, &batch->out, &error);
	end_task(synth, begun, true, flushed ? NULL : &error);
	batch_clear(batch, &synth->jobs.chunks);
	synth->flushing = false;
	synth->flushed++;
	return true;
}

/* How many samples a batch holds is only known by making them, so the first few are made twice. */
static bool count_skipped(struct synth *synth, struct batch *batch, struct sampler *sampler)
{
	batch->skip = synth->skip;
	if (!synth->skip)
		return true;
	uint64_t count = sampler->count;
	if (!sampler_open(sampler, batch))
		return false;
	while (sampler->skip && sampler_next(sampler))
		;
	synth->skip = sampler->skip;
	sampler->count = count;
	return true;
}

static bool try_merge(struct synth *synth, struct worker *worker)
{
	size_t needed = synth->needed;
	if (synth->merging || synth->merged || synth->made - synth->flushed == synth->capacity ||
	    (needed != NO_STREAM && !jobs_have_chunk(&synth->jobs, needed)))
		return false;
	struct chunk *chunk = needed == NO_STREAM ? NULL : jobs_take_chunk(&synth->jobs, needed);
	struct batch *batch = batch_number(synth, synth->made);
	synth->merging = true;
	synth->needed = needed = NO_STREAM;

	double begun = begin_task(synth);
	if (chunk)
		merge_feed(&synth->merge, chunk);
	enum merge_result result = merge_next(&synth->merge, batch, &needed);
	bool made = result == MERGE_BATCH || result == MERGE_DONE;
	bool failed = result == MERGE_NO_MEMORY ||
		      (made && !count_skipped(synth, batch, &worker->sampler));
	end_task(synth, begun, true, failed ? &no_memory : NULL);

	synth->merging = false;
	synth->needed = needed;
	synth->made += made;
	synth->merged = result == MERGE_DONE;
	return true;
}

static bool try_render(struct synth *synth, struct worker *worker)
{
	const struct consumer *consumer = synth->consumer;
	if (!consumer || synth->claimed == synth->made || (consumer->ordered && worker->number))
		return false;
	struct batch *batch = batch_number(synth, synth->claimed++);
	double begun = begin_task(synth);
	bool opened = sampler_open(&worker->sampler, batch);
	for (const struct ptsynth_sample *sample;
	     opened && (sample = sampler_next(&worker->sampler));)
		consumer->take(consumer->state, worker->number, sample, &batch->out);
	end_task(synth, begun, consumer->ordered, opened && !batch->out.failed ? NULL : &no_memory);
	batch->rendered = true;
	return true;
}

static bool try_decode(struct synth *synth, struct worker *worker)
{
	struct job *job;
	if (!jobs_admit(&synth->jobs, synth->needed, &job)) {
		synth->failure = no_memory;
		return true;
	}
	if (!job)
		return false;
	worker->decoding = true;
	double begun = begin_task(synth);
	bool decoded = job_run(&synth->recipe, job, &worker->workshop);
	end_task(synth, begun, false, decoded ? NULL : &no_memory);
	if (decoded && !jobs_finish(&synth->jobs, job))
		synth->failure = no_memory;
	return true;
}

static bool is_over(struct synth *synth)
{
	if (*synth->recipe.options.cancelled && !synth->failure.kind)
		error_format(&synth->failure, ERROR_CANCELLED, "cancelled");
	return synth->failure.kind || synth->stopping ||
	       (synth->merged && synth->flushed == synth->made);
}

/* Does one task, or waits until there may be one. */
static void work(struct synth *synth, struct worker *worker)
{
	/* An ordered consumer's take and flush share their state, so they stay on one thread. */
	bool may_flush = synth->consumer && (!synth->consumer->ordered || !worker->number);
	/*
	 * Where a stream is decoded in order, it stays with the worker whose caches know its code.
	 */
	if (worker->decoding && !synth->jobs.may_guess && try_decode(synth, worker))
		return;
	worker->decoding = false;
	if (!(may_flush && try_flush(synth)) && !try_merge(synth, worker) &&
	    !try_render(synth, worker) && !try_decode(synth, worker))
		pthread_cond_wait(&synth->changed, &synth->lock);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;
	struct synth *synth = worker->synth;
	pthread_mutex_lock(&synth->lock);
	while (!is_over(synth))
		work(synth, worker);
	pthread_cond_broadcast(&synth->changed);
	pthread_mutex_unlock(&synth->lock);
	return NULL;
}

/*
 * Fewer threads than were asked for give the same result, so one that fails to start is no error.
 */
static void start_threads(struct synth *synth)
{
	if (synth->start_time != 0)
		return;
	synth->start_time = seconds();
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	for (; synth->threads + 1 < synth->recipe.options.workers; synth->threads++) {
		struct worker *worker = &synth->workers[synth->threads + 1];
		if (pthread_create(&worker->thread, &attributes, run_worker, worker) != 0)
			break;
	}
	pthread_attr_destroy(&attributes);
}

static void stop_threads(struct synth *synth)
{
	pthread_mutex_lock(&synth->lock);
	synth->stopping = true;
	pthread_cond_broadcast(&synth->changed);
	pthread_mutex_unlock(&synth->lock);
	for (; synth->threads; synth->threads--)
		pthread_join(synth->workers[synth->threads].thread, NULL);
}

static bool finish(struct synth *synth, struct error *error)
{
	stop_threads(synth);
	synth->jobs.totals.seconds = seconds() - synth->start_time;
	if (!synth->failure.kind)
		return images_check(synth->recipe.images, error);
	*error = synth->failure;
	return false;
}

struct synth *synth_create(const struct recording *recording, struct images *images,
			   const struct synth_options *options, struct error *error)
{
	struct synth *synth = calloc(1, sizeof(*synth));
	if (!synth) {
		*error = no_memory;
		return NULL;
	}
	recipe_init(&synth->recipe, recording, images, options);
	synth->recipe.options.cancelled = options->cancelled ?: &synth->cancelled;
	pthread_mutex_init(&synth->lock, NULL);
	pthread_cond_init(&synth->changed, NULL);
	unsigned workers = synth->recipe.options.workers;
	synth->needed = NO_STREAM;
	synth->skip = options->tally ? 0 : options->skip;
	synth->capacity = 3 * workers - 2;
	synth->batches = calloc(synth->capacity, sizeof(*synth->batches));
	synth->workers = calloc(workers, sizeof(*synth->workers));

	if (!jobs_init(&synth->jobs, &synth->recipe) || !synth->batches || !synth->workers ||
	    !merge_init(&synth->merge, &synth->recipe, &synth->jobs)) {
		synth_destroy(synth);
		*error = no_memory;
		return NULL;
	}
	for (unsigned i = 0; i < workers; i++) {
		synth->workers[i].synth = synth;
		synth->workers[i].number = i;
		synth->workers[i].sampler.recipe = &synth->recipe;
	}
	return synth;
}

void synth_destroy(struct synth *synth)
{
	if (!synth)
		return;
	stop_threads(synth);
	for (size_t i = 0; synth->batches && i < synth->capacity; i++)
		batch_deinit(&synth->batches[i], &synth->jobs.chunks);
	for (unsigned i = 0; synth->workers && i < synth->recipe.options.workers; i++) {
		workshop_deinit(&synth->workers[i].workshop);
		sampler_deinit(&synth->workers[i].sampler);
	}
	merge_deinit(&synth->merge);
	jobs_deinit(&synth->jobs);
	pthread_cond_destroy(&synth->changed);
	pthread_mutex_destroy(&synth->lock);
	free(synth->batches);
	free(synth->workers);
	free(synth);
}

const struct ptsynth_event *synth_events(const struct synth *synth, size_t *count)
{
	*count = synth->recipe.event_count;
	return synth->recipe.events;
}

/* Lets go of the batch that was being read, and works until there is another. */
static struct batch *pull_batch(struct synth *synth)
{
	start_threads(synth);
	pthread_mutex_lock(&synth->lock);
	if (synth->pulling) {
		batch_clear(batch_number(synth, synth->flushed++), &synth->jobs.chunks);
		pthread_cond_broadcast(&synth->changed);
	}
	while (!is_over(synth) && synth->flushed == synth->made)
		work(synth, synth->workers);
	synth->pulling = !is_over(synth);
	struct batch *batch = synth->pulling ? batch_number(synth, synth->flushed) : NULL;
	pthread_mutex_unlock(&synth->lock);
	return batch;
}

bool synth_next(struct synth *synth, const struct ptsynth_sample **sample, struct error *error)
{
	struct sampler *sampler = &synth->workers->sampler;
	while (unlikely(!synth->pulling || !(*sample = sampler_next(sampler)))) {
		*sample = NULL;
		const struct batch *batch = pull_batch(synth);
		if (!batch)
			return finish(synth, error);
		if (!sampler_open(sampler, batch)) {
			stop_threads(synth);
			synth->pulling = false;
			synth->failure = no_memory;
		}
	}
	return true;
}

bool synth_run(struct synth *synth, const struct consumer *consumer, struct error *error)
{
	synth->consumer = consumer;
	start_threads(synth);
	run_worker(synth->workers);
	return finish(synth, error);
}

void synth_cancel(struct synth *synth)
{
	synth->cancelled = true;
}

uint64_t synth_bytes_done(const struct synth *synth)
{
	return synth->jobs.bytes_done;
}

const struct synth_totals *synth_totals(struct synth *synth)
{
	pthread_mutex_lock(&synth->lock);
	synth->totals = synth->jobs.totals;
	pthread_mutex_unlock(&synth->lock);
	/*
	 * While samples are pulled, only worker 0 counts them; once they are out, all are at rest.
	 */
	unsigned counters = synth->threads ? 1 : synth->recipe.options.workers;
	for (unsigned i = 0; i < counters; i++)
		synth->totals.samples += synth->workers[i].sampler.count;
	return &synth->totals;
}
