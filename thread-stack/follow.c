/* Sorts the branches. Only an ordinary call and its return are dealt with here. */
#include "thread-stack/thread.h"

/* A transaction may return from so many functions, and an abort still bring them back. */
#define CHECKPOINT_FRAMES 32

/* A thread that is switched to in a traced kernel runs with no trace-begin branch. */
static inline void note_running(struct thread *thread, uint64_t ip)
{
	if (likely(thread->absence.kind == ABSENCE_NONE))
		return;
	if (thread->absence.kind == ABSENCE_LOST) {
		thread->upsets++;
		thread_begin_stretch(thread, ip);
	}
	thread->absence.kind = ABSENCE_NONE;
}

void thread_push(struct thread *thread, const uint64_t *return_addresses, size_t count)
{
	if (count)
		note_running(thread, return_addresses[0] - 1);
	for (size_t i = 0; i < count; i++)
		thread_push_frame(thread, return_addresses[i], FRAME_CALL);
}

void thread_pop(struct thread *thread, size_t count)
{
	size_t depth = thread->stack.frames.count;
	stack_cut(&thread->stack, depth - MIN(depth, count));
}

static void begin_transaction(struct thread *thread)
{
	struct checkpoint *checkpoint = &thread->checkpoint;
	size_t depth = thread->stack.frames.count;
	checkpoint->base = depth - MIN(depth - thread->stack.stale, CHECKPOINT_FRAMES);
	stack_cut(&checkpoint->frames, 0);
	checkpoint->taken =
		stack_append(&checkpoint->frames, &thread->stack, checkpoint->base, depth);
	thread_need(thread, checkpoint->taken);
}

static void abort_transaction(struct thread *thread, const struct branch *branch)
{
	struct checkpoint *checkpoint = &thread->checkpoint;
	if (checkpoint->taken && checkpoint->base <= thread->stack.frames.count) {
		stack_cut(&thread->stack, checkpoint->base);
		thread_need(thread, stack_append(&thread->stack, &checkpoint->frames, 0,
						 checkpoint->frames.frames.count));
	} else if (!code_same_function(&thread->code, branch->from, branch->to)) {
		thread_unwind_to(thread, branch->to);
	}
	checkpoint->taken = false;
}

static NO_INLINE void follow_unusual(struct thread *thread, const struct branch *branch)
{
	uint16_t flags = branch->flags;
	bool far = flags & (PTSYNTH_FLAG_SYSCALL | PTSYNTH_FLAG_INTERRUPT | PTSYNTH_FLAG_ASYNC |
			    PTSYNTH_FLAG_VM_ENTRY | PTSYNTH_FLAG_VM_EXIT);
	/* Only branches that the walk never leaves out may count. */
	if (far || branch->trick || (flags & (PTSYNTH_FLAG_TRACE_BEGIN | PTSYNTH_FLAG_TX_ABORT)))
		thread->upsets++;

	if (flags & PTSYNTH_FLAG_TRACE_BEGIN) {
		thread_begin_trace(thread, branch->to);
		return;
	}
	note_running(thread, branch->from);
	if (flags == PTSYNTH_FLAG_IN_TX)
		begin_transaction(thread);
	else if (flags & PTSYNTH_FLAG_TRACE_END)
		thread_end_trace(thread, branch);
	else if (flags & PTSYNTH_FLAG_TX_ABORT)
		abort_transaction(thread, branch);
	else if (far && (flags & PTSYNTH_FLAG_RETURN))
		thread_return_from_interrupt(thread, branch);
	else if (far)
		thread_interrupt(thread, branch);
	else if (flags & PTSYNTH_FLAG_CALL)
		thread_push_frame(thread, branch->from + branch->length, FRAME_CALL);
	else if (branch->trick && branch->trick != TRICK_REPLACED_TARGET)
		thread_leap(thread, branch);
	else if (flags & PTSYNTH_FLAG_RETURN)
		thread_return(thread, branch);
}

void thread_follow(struct thread *thread, const struct branch *branch)
{
	const uint16_t states = PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_IN_TX |
				PTSYNTH_FLAG_INTERRUPTS_OFF | PTSYNTH_FLAG_INTERRUPTS_TOGGLED;
	const struct stack_frame *top = stack_top(&thread->stack);
	if (likely((branch->flags & ~states) == PTSYNTH_FLAG_RETURN && !branch->trick &&
		   !thread->absence.kind && top && top->address == branch->to &&
		   top->kind == FRAME_CALL))
		thread->stack.frames.count--;
	else
		follow_unusual(thread, branch);
}

void thread_note_gap(struct thread *thread)
{
	thread->absence.kind = ABSENCE_LOST;
	thread->stack.stale = thread->stack.frames.count;
	thread->checkpoint.taken = false;
}
