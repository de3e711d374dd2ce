/*
 * Each thread's call stack and last branches, which follow it from CPU to CPU.
 *
 * The stack is fed in time order, by one caller, with the branches that can change it: calls,
 * returns, interrupts, the beginnings and ends of the trace, and jumps that play a trick. The walk
 * may leave out a near call together with the plain return that matches it, so such a pair must
 * leave no mark. It always leaves out zero-length calls.
 */
#pragma once

#include "decoder/branch.h"
#include "image/images.h"

struct threads;
struct thread;

/* `ring_size` is how many last branches a thread keeps, and may be 0. NULL without memory. */
struct threads *threads_create(const struct recording *recording, struct images *images,
			       uint32_t ring_size);
void threads_destroy(struct threads *threads);

/* Without memory a thread loses frames, and this says so. */
bool threads_check(const struct threads *threads, struct error *error);

/*
 * The thread that runs in `context`, which it copies; NULL without memory. The idle task and the
 * unknown thread have one for each `stream`. Threads never move.
 */
struct thread *threads_enter(struct threads *threads, const struct ptsynth_context *context,
			     int32_t stream);

void thread_follow(struct thread *thread, const struct branch *branch);

/* The common cases of thread_follow(): near calls, the outermost first, and undoing them. */
void thread_push(struct thread *thread, const uint64_t *return_addresses, size_t count);
void thread_pop(struct thread *thread, size_t count);

/* Some of the thread's trace is lost. It goes on with a trace-begin branch. */
void thread_note_gap(struct thread *thread);

/* What follows has nothing to do with what came before, as in a new snapshot. */
void thread_restart(struct thread *thread);

/* Adds to the ring of last branches, the oldest first. */
void thread_remember(struct thread *thread, const struct ptsynth_branch *branches, size_t count);

/* Copies the last branches, the newest first. Returns how many. */
size_t thread_last_branches(const struct thread *thread, struct ptsynth_branch *branches,
			    size_t capacity);

struct chain_request {
	uint64_t ip;
	uint32_t capacity; /* in words, markers included */
	bool no_user, no_kernel;
};

size_t thread_depth(const struct thread *thread);

/*
 * Writes a callchain in perf's layout, and for each word whether it is inferred. Returns the number
 * of words, which is at most 2 * thread_depth() + 2.
 */
size_t thread_callchain(const struct thread *thread, const struct chain_request *request,
			uint64_t *words, uint8_t *inferred);
