#include "synth/jobs.h"

#include "decoder/reader.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* For all trails that are held at once, unless there are very many streams. */
#define TRAIL_BUDGET (96 * MIB)
#define LEAST_TRAIL (32 * KIB)
#define MOST_TRAIL (12 * MIB)
/* Where no guess is wasted by stopping early, a trail is best kept within a core's cache. */
#define CHAINED_TRAIL (256 * KIB)

#define FIRST_JOB (32 * KIB)
/* A tally repeats itself the less, the longer its job is. */
#define LEAST_TALLY_JOB (256 * KIB)
#define MOST_TALLY_JOB (2 * MIB)
#define USUAL_PSB_PERIOD (16 * KIB)

/* One stream's progress. */
struct track {
	const struct stream *stream;
	uint64_t first, end; /* the positions between which it is needed */
	uint64_t first_time;
	struct checkpoint truth; /* after the chunks that are accepted */
	bool begun; /* else there is no truth yet */

	/* Where the next job begins, and the PSB before that. */
	uint64_t next_start, next_warm_up, next_time;
	uint64_t cut; /* where the last job was to end */
	bool upcoming;
	struct job *first_job, *last_job;
	struct chunk *first_chunk, *last_chunk; /* accepted, and not yet taken */
};

/* The stream's size if there is none. */
static uint64_t find_psb(const struct stream *stream, uint64_t from)
{
	struct reader reader = reader_at(stream, MIN(from, stream->size));
	while (!reader_find_psb(&reader) && reader_next_stretch(&reader))
		;
	return reader_position(&reader);
}

/* Leaves out the PSB periods that a filter makes useless. Stacks need all of them. */
static void narrow(const struct recipe *recipe, struct track *track)
{
	const struct sample_filter *filter = &recipe->options.filter;
	const struct stream *stream = track->stream;
	const struct recording *recording = recipe->recording;
	if (!recipe->keeps_stacks && stream->cpu >= 0 && !filter_passes_cpu(filter, stream->cpu))
		track->end = 0;
	if (!filter->time_count || !recipe->walk.timed || !track->end || recipe->keeps_stacks)
		return;

	uint64_t start = filter->times[0].start, end = filter->times[filter->time_count - 1].end;
	uint64_t after =
		PARTITION_POINT(i, stream->size, walk_time_at(recording, true, stream, i) <= end);
	track->end = find_psb(stream, after);
	uint64_t within =
		PARTITION_POINT(i, stream->size, walk_time_at(recording, true, stream, i) < start);
	track->first = within ? within - 1 : 0;
}

static void note_upcoming(struct jobs *jobs, struct track *track)
{
	if (track->upcoming || track->next_start >= track->end || !jobs->most_ahead)
		return;
	track->upcoming = true;
	heap_push(&jobs->upcoming, (struct heap_entry){ track->next_time, track - jobs->tracks });
}

static void choose_sizes(struct jobs *jobs)
{
	const struct recipe *recipe = jobs->recipe;
	const struct synth_options *options = &recipe->options;
	/* A period in instructions has a phase that nothing but all the trace before can tell. */
	bool has_phase = recipe->walk.period > 1 && !recipe->walk.period_in_ticks;
	jobs->may_guess = options->workers > 1 && !has_phase;
	jobs->most_ahead = options->workers > 1 ? 2 * options->workers : 0;

	size_t share = TRAIL_BUDGET / 2 / (recipe->stream_count + options->workers);
	jobs->size_limit =
		MAX(LEAST_TRAIL, MIN(share, jobs->may_guess ? MOST_TRAIL : CHAINED_TRAIL));
	size_t fair = jobs->totals.bytes / (12 * options->workers);
	jobs->largest_job = MAX(128 * KIB, MIN(fair, MIB));
	jobs->job_size = options->job_size ? options->job_size
			 : options->tally  ? MAX(LEAST_TALLY_JOB,
						 MIN(jobs->totals.bytes / 12, MOST_TALLY_JOB))
			 : jobs->may_guess ? FIRST_JOB
					   : jobs->largest_job;
}

bool jobs_init(struct jobs *jobs, const struct recipe *recipe)
{
	const struct recording *recording = recipe->recording;
	jobs->recipe = recipe;
	pthread_mutex_init(&jobs->spares_lock, NULL);
	timeline_objects(recording->timeline, &jobs->object_count);
	jobs->object_losses = calloc(jobs->object_count + 1, sizeof(*jobs->object_losses));
	jobs->tracks = calloc(recipe->stream_count + 1, sizeof(*jobs->tracks));
	if (!jobs->object_losses || !jobs->tracks ||
	    !array_reserve(&jobs->upcoming.entries, recipe->stream_count))
		return false;

	jobs->totals.object_losses = jobs->object_losses;
	if (recipe->stream_count)
		jobs->totals.losses[PTSYNTH_GAP_LOST_DATA].gaps = recording->facts.aux_truncated;
	for (size_t i = 0; i < recipe->stream_count; i++)
		jobs->totals.bytes += recording->streams[i].size;
	choose_sizes(jobs);

	for (size_t i = 0; i < recipe->stream_count; i++) {
		struct track *track = &jobs->tracks[i];
		*track = (struct track){ .stream = &recording->streams[i],
					 .end = recording->streams[i].size };
		narrow(recipe, track);
		track->first = MIN(track->first, track->end);
		track->next_start = track->first;
		track->next_time = track->first_time =
			walk_time_at(recording, recipe->walk.timed, track->stream, track->first);
		jobs->bytes_done += track->stream->size - (track->end - track->first);
		note_upcoming(jobs, track);
	}
	return true;
}

static void destroy_chunks(struct chunk *chunk)
{
	for (struct chunk *next; chunk; chunk = next) {
		next = chunk->next;
		trail_deinit(&chunk->trail);
		array_deinit(&chunk->attachments);
		free(chunk);
	}
}

static void destroy_first_job(struct track *track)
{
	struct job *job = track->first_job;
	track->first_job = job->next;
	checkpoint_deinit(&job->guessed);
	checkpoint_deinit(&job->reached);
	destroy_chunks(job->chunk);
	free(job);
}

void jobs_deinit(struct jobs *jobs)
{
	for (size_t i = 0; jobs->tracks && i < jobs->recipe->stream_count; i++) {
		struct track *track = &jobs->tracks[i];
		while (track->first_job)
			destroy_first_job(track);
		destroy_chunks(track->first_chunk);
		checkpoint_deinit(&track->truth);
	}
	destroy_chunks(jobs->spares);
	free(jobs->tracks);
	free(jobs->object_losses);
	array_deinit(&jobs->upcoming.entries);
	array_deinit(&jobs->stalled);
	pthread_mutex_destroy(&jobs->spares_lock);
}

bool jobs_first_time(const struct jobs *jobs, size_t stream, uint64_t *time)
{
	*time = jobs->tracks[stream].first_time;
	return jobs->tracks[stream].first < jobs->tracks[stream].end;
}

static struct chunk *new_chunk(struct jobs *jobs)
{
	pthread_mutex_lock(&jobs->spares_lock);
	struct chunk *chunk = jobs->spares;
	if (chunk)
		jobs->spares = TAKE(chunk->next);
	pthread_mutex_unlock(&jobs->spares_lock);

	if (!chunk && !(chunk = calloc(1, sizeof(*chunk))))
		return NULL;
	trail_clear(&chunk->trail);
	chunk->users = 1;
	chunk->open_run = RUN_CONTINUED;
	return chunk;
}

void jobs_release(struct jobs *jobs, struct chunk *chunk)
{
	if (--chunk->users)
		return;
	pthread_mutex_lock(&jobs->spares_lock);
	chunk->next = jobs->spares;
	jobs->spares = chunk;
	pthread_mutex_unlock(&jobs->spares_lock);
}

/* Chooses the PSB at which the track's next job ends. */
static void plan_cut(const struct jobs *jobs, struct track *track)
{
	uint64_t reach = jobs->job_size - MIN(jobs->job_size, USUAL_PSB_PERIOD);
	track->next_warm_up = find_psb(track->stream, track->next_start + MIN(reach, track->end));
	track->cut = MIN(find_psb(track->stream, track->next_warm_up + PSB_SIZE), track->end);
}

static struct job *add_job(struct jobs *jobs, struct track *track)
{
	struct job *job = calloc(1, sizeof(*job));
	if (!job)
		return NULL;
	job->track = track;
	job->start = track->next_start;
	job->guesses = track->first_job;
	job->warm_up = track->next_warm_up;
	if (track->cut <= job->start)
		plan_cut(jobs, track);
	job->end = track->next_start = track->cut;
	if (jobs->may_guess)
		track->next_time = walk_time_at(jobs->recipe->recording, jobs->recipe->walk.timed,
						track->stream, job->end);

	*(track->first_job ? &track->last_job->next : &track->first_job) = job;
	track->last_job = job;
	if (jobs->may_guess)
		note_upcoming(jobs, track);
	return job;
}

/* A stalled job holds up those behind it, but may not run far ahead of the merge either. */
static struct job *take_stalled(struct jobs *jobs)
{
	array_for_each(stalled, &jobs->stalled) {
		struct job *job = *stalled;
		const struct chunk *waiting = job->track->first_chunk;
		if (!waiting || !waiting->next) {
			*stalled = jobs->stalled.items[--jobs->stalled.count];
			job->status = JOB_RUNNING;
			return job;
		}
	}
	return NULL;
}

static struct track *take_upcoming(struct jobs *jobs)
{
	while (jobs->ahead < jobs->most_ahead && heap_first(&jobs->upcoming)) {
		struct heap_entry entry = heap_pop(&jobs->upcoming);
		struct track *track = &jobs->tracks[entry.number];
		track->upcoming = false;
		if (track->next_start >= track->end || (track->first_job && !jobs->may_guess))
			continue;
		if (entry.time == track->next_time)
			return track;
		note_upcoming(jobs, track);
	}
	return NULL;
}

bool jobs_admit(struct jobs *jobs, size_t needed, struct job **job)
{
	struct track *track = needed == NO_STREAM ? NULL : &jobs->tracks[needed];
	if (track && (track->first_job || track->first_chunk))
		track = NULL;
	*job = track ? NULL : take_stalled(jobs);
	if (!*job && (track || (track = take_upcoming(jobs))) && !(*job = add_job(jobs, track)))
		return false;
	jobs->ahead += *job != NULL;
	return true;
}

void workshop_deinit(struct workshop *workshop)
{
	walk_destroy(workshop->walk);
	tallier_destroy(workshop->tallier);
	trail_deinit(&workshop->scratch);
}

static bool warm_up(struct job *job, struct workshop *workshop)
{
	const struct walk_reports nothing = { 0 };
	walk_start(workshop->walk, job->track->stream, job->warm_up);
	do {
		trail_clear(&workshop->scratch);
		if (!walk_run(workshop->walk, &nothing, job->start, MIB, &workshop->scratch))
			return false;
	} while (workshop->scratch.end < job->start);
	return walk_save(workshop->walk, &job->guessed);
}

bool job_run(struct jobs *jobs, struct job *job, struct workshop *workshop)
{
	const struct recipe *recipe = jobs->recipe;
	const struct track *track = job->track;
	if (!workshop->walk)
		workshop->walk = walk_create(recipe->recording, recipe->images, &recipe->walk);
	if (recipe->options.tally && !workshop->tallier)
		workshop->tallier = tallier_create(recipe);
	struct chunk *chunk = job->chunk = new_chunk(jobs);
	if (!workshop->walk || (recipe->options.tally && !workshop->tallier) || !chunk)
		return false;

	if (job->guesses && !warm_up(job, workshop))
		return false;
	if (!job->guesses && track->begun)
		walk_restore(workshop->walk, track->stream, &track->truth);
	else if (!job->guesses)
		walk_start(workshop->walk, track->stream, track->first);

	chunk->stream = track - jobs->tracks;
	bool walked = recipe->options.tally
			      ? tally_run(workshop->tallier, workshop->walk, job->end, chunk)
			      : walk_run(workshop->walk, &recipe->reports, job->end,
					 jobs->size_limit, &chunk->trail);
	size_t details = chunk->trail.details.count;
	if (!walked || !array_reserve(&chunk->attachments, details + 1))
		return false;
	memset(chunk->attachments.items, 0, details * sizeof(*chunk->attachments.items));
	return walk_save(workshop->walk, &job->reached);
}

static void add_to_totals(struct jobs *jobs, const struct trail *trail)
{
	struct synth_totals *totals = &jobs->totals;
	totals->instructions += trail->instructions;
	totals->branches += trail->branches;
	totals->time_corrections += trail->time_corrections;
	jobs->bytes_done += trail->end - trail->start;
	array_for_each(loss, &trail->losses) {
		totals->losses[loss->cause].gaps += loss->gaps;
		totals->losses[loss->cause].bytes += loss->bytes;
		if (loss->cause != PTSYNTH_GAP_NO_CODE)
			continue;
		struct loss *of_object = &jobs->object_losses[loss->object ? loss->object->index
									   : jobs->object_count];
		of_object->gaps += loss->gaps;
		of_object->bytes += loss->bytes;
	}
}

/* Aims at trails of half the limit, so that few jobs have to stop short. */
static void adapt_job_size(struct jobs *jobs, const struct trail *trail)
{
	const struct synth_options *options = &jobs->recipe->options;
	if (!jobs->may_guess || options->job_size || options->tally)
		return;
	uint64_t fitting =
		(trail->end - trail->start) * (jobs->size_limit / 2) / (trail_size(trail) + 1);
	if (trail->end - trail->start >= USUAL_PSB_PERIOD / 2 || fitting < jobs->job_size)
		jobs->job_size = MAX(1, MIN(fitting, jobs->largest_job));
}

static void accept_chunk(struct jobs *jobs, struct job *job)
{
	struct track *track = job->track;
	struct checkpoint old = track->truth;
	track->truth = job->reached;
	job->reached = old;
	track->begun = true;

	struct chunk *chunk = TAKE(job->chunk);
	chunk->last = chunk->trail.end >= track->end;
	*(track->first_chunk ? &track->last_chunk->next : &track->first_chunk) = chunk;
	track->last_chunk = chunk;
	add_to_totals(jobs, &chunk->trail);
	adapt_job_size(jobs, &chunk->trail);
}

bool jobs_finish(struct jobs *jobs, struct job *job)
{
	struct track *track = job->track;
	job->status = JOB_DONE;
	while ((job = track->first_job) && job->status == JOB_DONE) {
		bool ended = track->begun && track->truth.state.position >= track->end;
		if (!ended && (!job->guesses || checkpoints_equal(&job->guessed, &track->truth))) {
			accept_chunk(jobs, job);
		} else {
			jobs_release(jobs, TAKE(job->chunk));
			jobs->ahead--;
		}

		const struct walk_state *truth = &track->truth.state;
		if (truth->position < job->end && job->next) {
			job->guesses = false;
			job->status = JOB_STALLED;
			return array_push(&jobs->stalled, job);
		}
		destroy_first_job(track);
		if (!track->first_job) {
			track->next_start = truth->position;
			track->next_time = truth->now;
			note_upcoming(jobs, track);
		}
	}
	return true;
}

bool jobs_have_chunk(const struct jobs *jobs, size_t stream)
{
	return jobs->tracks[stream].first_chunk;
}

struct chunk *jobs_take_chunk(struct jobs *jobs, size_t stream)
{
	struct track *track = &jobs->tracks[stream];
	struct chunk *chunk = track->first_chunk;
	track->first_chunk = TAKE(chunk->next);
	jobs->ahead--;
	return chunk;
}
