#include "synth/replay.h"

#include "base/table.h"
#include "thread-stack/threads.h"

struct replay {
	const struct recipe *recipe;
	struct threads *threads;

	/* These count restarts and entries into threads, to tell which came first. */
	uint64_t serial;
	uint64_t *restarts; /* for each stream, its last */
	struct table entries; /* for each thread, its last */
};

struct replay *replay_create(const struct recipe *recipe)
{
	struct replay *replay = calloc(1, sizeof(*replay));
	if (!replay)
		return NULL;
	replay->recipe = recipe;
	replay->threads =
		threads_create(recipe->recording, recipe->images, recipe->reports.last_branches);
	replay->restarts = calloc(recipe->stream_count + 1, sizeof(*replay->restarts));
	if (replay->threads && replay->restarts)
		return replay;
	replay_destroy(replay);
	return NULL;
}

void replay_destroy(struct replay *replay)
{
	if (!replay)
		return;
	if (replay->threads)
		threads_destroy(replay->threads);
	free(replay->restarts);
	table_deinit(&replay->entries);
	free(replay);
}

/* A thread that was last seen before this stream's stretch began has run unseen since. */
static struct thread *enter(struct replay *replay, const struct chunk *chunk,
			    const struct move *move)
{
	struct thread *thread =
		threads_enter(replay->threads, &chunk->trail.scenes.items[move->scene].context,
			      (int32_t)chunk->stream);
	struct table_entry *entry =
		thread ? table_at(&replay->entries, (uintptr_t)thread, 0) : NULL;
	if (!entry)
		return NULL;
	if (entry->value < replay->restarts[chunk->stream])
		thread_restart(thread);
	entry->value = ++replay->serial;
	return thread;
}

static bool attach_chain(const struct thread *thread, const struct chain_request *request,
			 struct attachment *attachment, struct batch *batch)
{
	size_t most = MIN(request->capacity, 2 * thread_depth(thread) + 2);
	if (!array_reserve(&batch->words, most + 1) || !array_reserve(&batch->inferred, most + 1))
		return false;
	size_t at = batch->words.count;
	uint8_t *inferred = batch->inferred.items + at;
	size_t size = thread_callchain(thread, request, batch->words.items + at, inferred);

	attachment->has_chain = true;
	attachment->has_inferred = memchr(inferred, 1, size);
	attachment->chain_at = at;
	attachment->chain_size = size;
	batch->words.count = batch->inferred.count = at + size;
	return true;
}

static bool attach_branches(const struct thread *thread, size_t most, struct attachment *attachment,
			    struct batch *batch)
{
	if (!array_reserve(&batch->branches, most))
		return false;
	attachment->has_branches = true;
	attachment->branches_at = batch->branches.count;
	attachment->branch_count =
		thread_last_branches(thread, batch->branches.items + batch->branches.count, most);
	batch->branches.count += attachment->branch_count;
	return true;
}

static bool attach(const struct replay *replay, const struct thread *thread, struct chunk *chunk,
		   const struct step *step, struct batch *batch)
{
	const struct synth_options *options = &replay->recipe->options;
	struct attachment *attachment = &chunk->attachments.items[step->detail];
	bool is_branch = step->kind == PTSYNTH_BRANCH;
	struct chain_request request = {
		.ip = is_branch && step->addr ? step->addr : step->ip,
		.capacity = options->callchain_size + 1,
		.no_user = options->no_user_callchains,
		.no_kernel = options->no_kernel_callchains,
	};
	attachment->stack_depth = thread_depth(thread);
	if ((is_branch ? options->branch_chains : options->callchains) &&
	    !attach_chain(thread, &request, attachment, batch))
		return false;
	return is_branch || !options->last_branches ||
	       attach_branches(thread, options->last_branch_count, attachment, batch);
}

bool replay_moves(struct replay *replay, struct chunk *chunk, const struct move *moves,
		  size_t count, struct batch *batch)
{
	const struct trail *trail = &chunk->trail;
	struct thread *thread = NULL;
	for (const struct move *move = moves; move < moves + count; move++) {
		if (move->kind == MOVE_RESTART) {
			replay->restarts[chunk->stream] = ++replay->serial;
			thread = NULL;
		}
		if ((!thread || move->scene != move[-1].scene) &&
		    !(thread = enter(replay, chunk, move)))
			return false;

		switch (move->kind) {
		case MOVE_BRANCH:
			thread_follow(thread, &move->branch);
			break;
		case MOVE_CALLS:
			thread_push(thread, trail->words.items + move->range.first,
				    move->range.count);
			break;
		case MOVE_RETURNS:
			thread_pop(thread, move->range.count);
			break;
		case MOVE_LAST_BRANCHES:
			thread_remember(thread, trail->last_branches.items + move->range.first,
					move->range.count);
			break;
		case MOVE_GAP:
			thread_note_gap(thread);
			break;
		case MOVE_SAMPLE:
			if (!attach(replay, thread, chunk, &trail->steps.items[move->step], batch))
				return false;
			break;
		default:
			break;
		}
	}
	return true;
}

bool replay_record(struct replay *replay, size_t index, struct batch *batch)
{
	(void)replay, (void)index, (void)batch;
	return true;
}

bool replay_finish(struct replay *replay, struct batch *batch, bool *done)
{
	struct error error;
	(void)batch;
	*done = true;
	return threads_check(replay->threads, &error);
}
