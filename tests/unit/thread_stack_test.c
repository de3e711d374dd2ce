/*
 * Drives a thread's stack with branches through a made-up program, in place of image/ and the
 * timeline. Function n takes the 256 bytes from n * 256, so 0x310 is in function 3.
 */
#include <stdio.h>

#include "tests/unit/test.h"
#include "thread-stack/early_callers.h"
#include "thread-stack/parking.h"
#include "thread-stack/stitch.h"
#include "thread-stack/threads.h"

#define K(address) (UINT64_C(0xffffffff81000000) + (address))
#define COLD_OF_2 0xc00
#define RESOLVER 0xd00 /* entered with words on the stack, as the dynamic linker's is */
#define SIGRETURN 0xe00
#define NO_BOUNDS 0xf00

#define CALL (PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_CALL)
#define RETURN (PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_RETURN)
#define END PTSYNTH_FLAG_TRACE_END
#define SYSCALL PTSYNTH_FLAG_SYSCALL
#define INTERRUPT (PTSYNTH_FLAG_INTERRUPT | PTSYNTH_FLAG_ASYNC)

static size_t questions;

bool images_function(struct images *images, const struct ptsynth_context *context, uint64_t address,
		     struct function_bounds *function)
{
	(void)images, (void)context;
	uint64_t start = address & ~UINT64_C(0xff);
	*function = (struct function_bounds){ start, start + 0x100,
					      .entry = start != COLD_OF_2 && start != RESOLVER,
					      .signal_frame = start == SIGRETURN };
	return start != NO_BOUNDS;
}

static uint64_t function_of(uint64_t address)
{
	return address >> 8 == COLD_OF_2 >> 8 ? 2 : address >> 8;
}

bool images_same_function(struct images *images, const struct ptsynth_context *context, uint64_t a,
			  uint64_t b)
{
	(void)images, (void)context;
	questions++;
	return function_of(a) == function_of(b) && a >> 8 != NO_BOUNDS >> 8;
}

/* Every instruction is a NOP. */
size_t images_read(struct images *images, const struct ptsynth_context *context, uint64_t address,
		   uint8_t *bytes, size_t size)
{
	(void)images, (void)context, (void)address;
	memset(bytes, 0x90, size);
	return size;
}

/* A call that returns to offset 0x40 has a landing pad, in function 2 at its cold part. */
uint64_t images_landing_pad(struct images *images, const struct ptsynth_context *context,
			    uint64_t return_address)
{
	(void)images, (void)context;
	if (return_address == 0x240)
		return COLD_OF_2;
	return (return_address & 0xff) == 0x40 ? return_address + 0xa0 : 0;
}

struct birth timeline_birth(const struct timeline *timeline, const struct ptsynth_context *context)
{
	(void)timeline;
	return (struct birth){ .kind = context->life };
}

static struct recording recording;
static struct threads *threads;
static struct thread *thread;

static void enter(int32_t tid, enum birth_kind birth)
{
	thread = threads_enter(threads, &(struct ptsynth_context){ .tid = tid, .life = birth }, 0);
}

static void follow(uint16_t flags, uint64_t from, uint8_t length, uint64_t to, uint8_t trick)
{
	thread_follow(thread, &(struct branch){ from, to, flags, length, trick });
}

static void begin(uint64_t ip)
{
	follow(PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_TRACE_BEGIN, 0, 0, ip, 0);
}

static void start(enum birth_kind birth)
{
	threads_destroy(threads);
	threads = threads_create(&recording, NULL, 4);
	enter(1, birth);
}

static int set_up(void **state)
{
	(void)state;
	recording = (struct recording){ 0 };
	start(BIRTH_EXEC);
	begin(0x100);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	struct error error;
	bool good = threads_check(threads, &error);
	threads_destroy(TAKE(threads));
	return !good;
}

#define push(...) \
	thread_push(thread, (uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ })))
#define return_to(to) follow(RETURN, 0xb80, 1, to, TRICK_NONE)
#define leap(to) follow(PTSYNTH_FLAG_BRANCH, 0xb80, 2, to, TRICK_NEW_STACK)
#define swap(to) follow(RETURN, 0xb80, 1, to, TRICK_PUSHED_TARGET)
#define leave_by_syscall(next) follow(CALL | SYSCALL | END, (next)-2, 2, 0, 0)
#define sysret(to) follow(RETURN | SYSCALL, K(0x180), 3, to, 0)
#define iret(to) follow(RETURN | PTSYNTH_FLAG_INTERRUPT, K(0x180), 2, to, 0)

/* As "K k310 U 210 ?110": markers, kernel addresses, and inferred frames. */
static const char *chain_text(struct chain_request request, size_t first)
{
	static char text[1024];
	uint64_t words[64];
	uint8_t inferred[64];
	request.capacity = request.capacity ?: COUNT_OF(words);
	size_t size = thread_callchain(thread, &request, words, inferred);
	char *at = text + sprintf(text, " ");
	for (size_t i = first; i < size; i++) {
		if (words[i] >= PTSYNTH_FIRST_MARKER)
			at += sprintf(at, words[i] == PERF_CONTEXT_USER ? "U " : "K ");
		else
			at += sprintf(at, "%s%s%x ", inferred[i] ? "?" : "",
				      is_kernel_address(words[i]) ? "k" : "",
				      (unsigned)words[i] & 0xffff);
	}
	at[at > text + 1 ? -1 : 0] = 0;
	return text + 1;
}

#define callers() chain_text((struct chain_request){ .ip = 1 }, 2)
#define assert_callers(expected) assert_string_equal(callers(), expected)
#define assert_chain(expected, ...) \
	assert_string_equal(chain_text((struct chain_request){ __VA_ARGS__ }, 0), expected)

TEST(calls_and_returns)
{
	push(0x110, 0x210);
	follow(CALL, 0x30b, 5, 0, 0);
	follow(PTSYNTH_FLAG_BRANCH, 0x410, 2, 0x500, 0);
	assert_callers("310 210 110");
	return_to(0x310);
	thread_pop(thread, 1);
	assert_callers("110");
	return_to(0x110);
	return_to(0x910);
	assert_int_equal(thread_depth(thread), 0);
}

TEST(chains_have_markers_limits_and_halves)
{
	push(0x110);
	follow(CALL | SYSCALL, 0x210, 2, K(0x100), 0);
	push(K(0x110));
	assert_chain("K k210 k110 U 212 110", K(0x210));
	assert_chain("K k210 k110", K(0x210), .capacity = 4);
	assert_chain("K k210 k110 U 212", K(0x210), .capacity = 5);
	assert_chain("K k210 k110", K(0x210), .no_user = true);
	assert_chain("U 212 110", K(0x210), .no_kernel = true);
	assert_chain("", K(0x210), .no_user = true, .no_kernel = true);
	assert_chain("K k110 U 212 110", .ip = 0);
}

TEST(a_recorded_sample_has_no_frames_of_its_own_interrupt)
{
	push(0x110);
	follow(CALL | INTERRUPT, 0x214, 0, K(0x100), 0);
	push(K(0x110));
	assert_chain("U 210 110", 0x210, .recorded = true);
	follow(CALL | INTERRUPT, K(0x214), 0, K(0x300), 0);
	push(K(0x310));
	assert_chain("K k210 k110 U 214 110", K(0x210), .recorded = true);
	follow(CALL | INTERRUPT, K(0x414), 0, K(0x500), 0);
	assert_chain("K k214 k110 U 214 110", K(0x214), .recorded = true);
}

TEST(a_recorded_sample_beside_a_user_trace)
{
	push(0x110);
	leave_by_syscall(0x212);
	assert_chain("K k210 U 212 110", K(0x210), .recorded = true);
	assert_chain("U 208 110", 0x208, .recorded = true);
	assert_chain("U 310 ?110", 0x310, .recorded = true);
	thread = NULL;
	assert_chain("U 310", 0x310, .recorded = true);
}

TEST(an_exception_lands_at_its_pad)
{
	/* Function 2 is on the stack three times, and only two of its calls have a pad. */
	push(0x110, 0x240, 0x240, 0x210, 0x340, 0x410);
	leap(0x3e0);
	assert_callers("210 240 240 110");
	push(0x3f0);
	leap(COLD_OF_2);
	assert_callers("240 110");
	push(COLD_OF_2 + 0x10, 0x510);
	follow(RETURN, 0xb80, 1, COLD_OF_2, TRICK_NEW_STACK);
	assert_callers("110");
}

TEST(longjmp_goes_back_to_a_function)
{
	push(0x110, COLD_OF_2 + 0x20, 0x310, 0x410);
	leap(0xb20);
	assert_callers("410 310 c20 110");
	leap(0x208);
	assert_callers("110");
	/* A call that does not return may be the last instruction of its function. */
	push(0x300, 0x410);
	leap(0x208);
	assert_callers("110");
	push(0x210, 0x310, 0x410);
	return_to(0x280);
	assert_callers("110");
}

TEST(without_bounds_a_leap_only_casts_doubt)
{
	push(0x110, NO_BOUNDS + 0x10, 0x310);
	leap(NO_BOUNDS + 8);
	assert_callers("?310 ?f10 ?110");
	return_to(0x110);
	assert_callers("");
}

TEST(thunks_and_trampolines_leave_nothing_behind)
{
	push(0x110, 0x210, 0xb10);
	follow(RETURN, 0xb20, 1, 0x300, TRICK_REPLACED_TARGET);
	assert_callers("210 110");
	follow(PTSYNTH_FLAG_BRANCH, RESOLVER + 0x80, 3, 0x400, TRICK_NEW_STACK);
	follow(PTSYNTH_FLAG_BRANCH, 0x480, 2, 0x500, TRICK_POPPED_TARGET);
	return_to(0x600);
	assert_callers("210 110");
	push(0xb10);
	return_to(0x210);
	assert_callers("110");
	/* A pushed address that only serves as a jump looks like a new stack until it returns. */
	swap(0x700);
	return_to(0x110);
	push(0x120, 0x210);
	return_to(0x910);
	assert_callers("120");
}

TEST(signals_in_a_user_trace)
{
	push(0x110, 0x210);
	leave_by_syscall(0x312);
	assert_chain("U 312 210 110", .ip = 0);
	begin(0x310); /* restarted */
	follow(CALL | INTERRUPT | END, 0x320, 0, 0, 0);
	for (int i = 0; i < 2; i++) {
		begin(0x400);
		push(0x410);
		assert_callers("410 210 110");
		assert_int_equal(thread_depth(thread), 3);
		return_to(0x410);
		if (i)
			push(0xb10); /* a return thunk */
		return_to(SIGRETURN);
		leave_by_syscall(SIGRETURN + 9);
	}
	begin(0x320);
	return_to(0x210);
	assert_callers("110");

	leave_by_syscall(0x222);
	begin(0x400);
	push(0x410);
	leap(0x208); /* siglongjmp, into the very function that was interrupted */
	assert_callers("110");

	leave_by_syscall(0x222);
	begin(0x400);
	swap(SIGRETURN);
	leave_by_syscall(SIGRETURN + 9);
	begin(0x280); /* the handler changed the context */
	assert_callers("110");
	leave_by_syscall(0x292);
	begin(0x580); /* some trace is missing, and nobody said so */
	assert_callers("?110");
}

TEST(system_calls_interrupts_and_signals_in_a_kernel_trace)
{
	push(0x110);
	follow(CALL | SYSCALL, 0x210, 2, K(0x100), 0);
	push(K(0x110));
	follow(CALL | INTERRUPT, K(0x220), 0, K(0x300), 0);
	push(K(0x310));
	iret(K(0x182));
	assert_callers("K k310 k220 k110 U 212 110");
	iret(K(0x2f0)); /* to a fixup */
	assert_callers("K k110 U 212 110");
	sysret(0x400);
	assert_callers("110");
	return_to(SIGRETURN);
	follow(CALL | SYSCALL, SIGRETURN + 7, 2, K(0x100), 0);
	iret(0x210);
	return_to(0x110);
	assert_callers("");
}

TEST(guests_and_kernel_only_traces)
{
	push(K(0x110));
	follow(CALL | PTSYNTH_FLAG_VM_ENTRY, K(0x210), 3, K(0x800), 0);
	push(K(0x810));
	follow(CALL | INTERRUPT | PTSYNTH_FLAG_VM_EXIT, K(0x910), 0, K(0x280), 0);
	assert_callers("K k110");
	follow(RETURN | SYSCALL | END, K(0x180), 3, 0, 0);
	begin(K(0x100));
	assert_callers("");
}

TEST(address_filters)
{
	push(0x110);
	follow(CALL | END, 0x20b, 5, 0x900, 0);
	begin(0x300); /* a callback */
	assert_callers("210 110");
	follow(RETURN | END, 0x380, 1, 0x950, 0);
	begin(0x210);
	assert_callers("110");
	push(0x220);
	follow(PTSYNTH_FLAG_BRANCH | END, 0x400, 6, 0x900, 0); /* a PLT stub */
	begin(0x220);
	follow(PTSYNTH_FLAG_BRANCH | END, 0x230, 2, 0x900, 0);
	begin(0x232);
	assert_callers("110");
	follow(RETURN | END, 0x280, 1, 0, 0);
	assert_callers("");
}

TEST(births)
{
	push(0x110, 0x210);
	leave_by_syscall(0x312);
	threads_fork(threads, 1, 2);
	threads_fork(threads, 1, 3);
	threads_fork(threads, 9, 4);
	assert_null(threads_find(threads, 2, 0));
	begin(0x312);
	return_to(0x210);

	enter(2, BIRTH_FORK);
	begin(0x312);
	assert_callers("210 110");
	follow(CALL | SYSCALL, 0x410, 2, K(0x100), 0);
	push(K(0x110));
	threads_fork(threads, 2, 5);
	enter(2, BIRTH_EXEC);
	assert_callers("K k110");
	sysret(0x100);
	assert_callers("");

	enter(3, BIRTH_FORK);
	begin(0x512); /* not where the parent was */
	assert_callers("");
	enter(5, BIRTH_FORK);
	push(K(0x510));
	sysret(0x412);
	assert_callers("210 110");
	enter(5, BIRTH_THREAD);
	assert_callers("");
	enter(1, BIRTH_EXEC);
	assert_ptr_equal(thread, threads_find(threads, 1, 0));
	assert_callers("110");

	struct ptsynth_context idle = { 0 };
	assert_ptr_not_equal(threads_enter(threads, &idle, 0), threads_enter(threads, &idle, 1));
}

/* Coroutines 3, 4 and 5 all wait in function 7, and the scheduler in function 2. */
static void resume_and_yield(uint64_t coroutine, const char *expected)
{
	push(0x210);
	swap(0x710);
	assert_callers(expected);
	return_to(coroutine + 0x10);
	assert_callers("");
	push(coroutine + 0x10, 0x710);
	swap(0x210);
	assert_callers("110");
}

TEST(coroutines_that_yield_from_one_place)
{
	push(0x110);
	for (uint64_t coroutine = 0x300; coroutine <= 0x500; coroutine += 0x100) {
		push(0x210);
		swap(coroutine);
		assert_callers("");
		push(coroutine + 0x10, 0x710);
		swap(0x210);
	}
	resume_and_yield(0x300, "?310");
	resume_and_yield(0x400, "?410");
	/* Out of turn: the guess is wrong once, no stack is lost, and the new order is learned. */
	resume_and_yield(0x400, "?510");
	resume_and_yield(0x400, "?410");
	resume_and_yield(0x300, "?410");
}

TEST(longjmp_between_stacks)
{
	push(0x110, 0x710);
	leap(0x300);
	push(0x310, 0x710);
	for (int i = 0; i < 100; i++) {
		leap(0x708);
		assert_callers(i % 2 ? "310" : "110");
		push(0x710);
	}
}

TEST(parked_stacks_are_bounded)
{
	for (uint64_t i = 0; i <= MAX_PARKED_STACKS; i++) {
		push(0x110, 0x10010 + i * 0x100);
		swap(0x300);
	}
	swap(0x10110);
	assert_callers("110");
	swap(0x10010);
	assert_callers("");
}

TEST(an_abort_undoes_calls_and_returns)
{
	push(0x110, 0x210, 0x310);
	follow(PTSYNTH_FLAG_IN_TX, 0x410, 0, 0, 0);
	follow(RETURN | PTSYNTH_FLAG_IN_TX, 0x480, 1, 0x310, 0);
	push(0x320, 0x510);
	follow(PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_TX_ABORT | INTERRUPT, 0x610, 0, 0x420, 0);
	assert_callers("310 210 110");
	/* Without the start of the transaction, the fallback address has to do. */
	follow(PTSYNTH_FLAG_BRANCH | PTSYNTH_FLAG_TX_ABORT, 0x610, 0, 0x220, 0);
	assert_callers("110");
}

TEST(after_a_gap_no_frame_is_certain)
{
	push(0x110, 0x210, 0x310);
	thread_note_gap(thread);
	begin(0x380);
	push(0x390);
	assert_callers("390 ?210 ?110");
	return_to(0x390);
	return_to(0x510);
	assert_callers("?210 ?110");
	return_to(0x220);
	assert_callers("?110");
	thread_restart(thread);
	begin(0x380);
	assert_callers("");
}

static const struct early_callers *give(void *notes)
{
	return notes;
}

/* Plays an attached thread, and checks its stacks if it has the notes of an earlier pass. */
static void play_attached(bool check)
{
	begin(K(0x210));
	if (check)
		assert_callers("K ?k110 U ?512 ?410 ?310 ?210");
	return_to(K(0x110));
	sysret(0x512);
	return_to(SIGRETURN);
	leave_by_syscall(SIGRETURN + 9);
	begin(0x620);
	return_to(0x410);
	push(0xb10); /* a return thunk */
	return_to(0x310);
	return_to(0x210);

	push(0x220, 0x320, 0x420);
	thread_note_gap(thread);
	begin(0x710);
	if (check)
		assert_callers("?610 ?330 ?220");
	return_to(0x610);
	return_to(0x330);
	leap(0x208);
	if (check)
		assert_callers("?120");
	return_to(0x120);
	leap(0x908);
	if (check)
		assert_callers("?810");
	return_to(0x810);
}

TEST(callers_are_learned_from_their_returns)
{
	CLEANUP(early_callers_deinit) struct early_callers notes = { 0 };
	start(BIRTH_UNSEEN);
	threads_note_early_callers(threads, &notes);
	play_attached(false);
	start(BIRTH_UNSEEN);
	threads_use_early_callers(threads, (struct early_source){ give, &notes });
	play_attached(true);
}

static const struct early_callers *count_requests(void *count)
{
	++*(int *)count;
	return NULL;
}

TEST(a_whole_stack_asks_for_no_second_pass)
{
	int requests = 0;
	threads_use_early_callers(threads, (struct early_source){ count_requests, &requests });
	push(0x110);
	leap(0x308);
	return_to(0x910);
	enter(2, BIRTH_THREAD);
	begin(0x312);
	assert_int_equal(requests, 0);
	recording.snapshots = true;
	enter(3, BIRTH_EXEC);
	push(0x110);
	assert_int_equal(requests, 1);
}

TEST(depth_is_bounded)
{
	for (size_t i = 0; i < 2 * MAX_STACK_DEPTH; i++)
		push(0x210 + i % 2);
	assert_int_equal(thread_depth(thread), 2 * MAX_STACK_DEPTH);
	assert_chain("U 1 211 210", 1, .capacity = 4);
	thread_pop(thread, SIZE_MAX);
	assert_int_equal(thread_depth(thread), MAX_STACK_DEPTH);
}

TEST(failed_searches_do_not_cost_the_depth)
{
	const size_t depth = 100000, searches = 1000;
	push(0x110, 0x310);
	for (size_t i = 0; i < depth; i++)
		push(0x10010 + i * 0x100);
	questions = 0;
	for (size_t i = 0; i < searches; i++)
		leap(NO_BOUNDS + 8);
	assert_in_range(questions, depth, 2 * MAX_STACK_DEPTH + searches * 300);
	/* Once the failures are paid for, a search goes deep again. */
	for (size_t i = 0; i < searches; i++) {
		push(0x440);
		leap(0x4e0);
	}
	leap(0x308);
	assert_callers("?110");
}

static uint64_t next_random(uint64_t *seed)
{
	return *seed = hash_words(*seed + 1, 7);
}

static void random_pairs(uint64_t *seed, int depth)
{
	uint64_t address = 0x110 + next_random(seed) % 8 * 0x100;
	push(address);
	while (depth && next_random(seed) % 2)
		random_pairs(seed, depth - 1);
	return_to(address);
}

/* A hash of the chains after each of many random events. */
static uint64_t play_at_random(bool with_pairs)
{
	uint64_t seed = 1, pair_seed = 2, hash = 0;
	start(BIRTH_UNSEEN);
	begin(0x100);
	for (int i = 0; i < 20000; i++) {
		uint64_t address = 0x100 + next_random(&seed) % 15 * 0x100;
		address += (uint64_t[]){ 0, 0x10, 0x40, 0xe0 }[next_random(&seed) % 4];
		uint64_t choice = next_random(&seed) % 16;
		if (choice < 7) {
			push(address);
		} else if (choice < 14) {
			follow(choice % 2 ? RETURN : PTSYNTH_FLAG_BRANCH, 0xb80, 1, address,
			       next_random(&seed) % 5);
		} else {
			choice == 14 ? leave_by_syscall(0x212) : thread_note_gap(thread);
			begin(address);
		}
		if (with_pairs)
			random_pairs(&pair_seed, 3);
		const char *text = callers();
		hash = hash_words(hash + thread_depth(thread), hash_bytes(text, strlen(text)));
	}
	return hash;
}

TEST(matching_pairs_leave_no_mark)
{
	assert_int_equal(play_at_random(true), play_at_random(false));
}

TEST(last_branches)
{
	const struct ptsynth_branch taken[] = {
		{ 1, 2 },
		{ 3, 4 },
		{ 0x110, 0x200 },
		{ 0x210, K(0x100) },
		{ K(0x110), K(0x200) },
		{ K(0x210), K(0x300) },
	};
	struct ptsynth_branch got[8];
	assert_int_equal(thread_last_branches(thread, got, 8), 0);
	thread_remember(thread, taken, 5);
	thread_remember(thread, taken, 3);
	thread_remember(thread, taken + 3, 3);
	assert_int_equal(thread_last_branches(thread, got, 8), 4);
	for (size_t i = 0; i < 4; i++)
		assert_memory_equal(&got[i], &taken[5 - i], sizeof(*got));
	assert_int_equal(thread_branches_before(thread, 0x208, got, 8), 1);
	assert_int_equal(got[0].from, 0x110);
	assert_int_equal(thread_branches_before(thread, K(0x208), got, 2), 2);
	assert_int_equal(got[0].from, K(0x110));
	assert_int_equal(thread_branches_before(thread, K(0x908), got, 8), 2);
}

/* What 4 LBRs hold at a depth. Returns how deep the stack is after stitching, and checks it. */
static size_t stitched_depth(struct stitcher *stitcher, int32_t tid, uint64_t depth, uint64_t path)
{
	struct ptsynth_branch held[4];
	struct ptsynth_sample sample = { .tid = tid, .branches = held };
	sample.branch_count = MIN(depth, 4);
	sample.branch_index = depth % 4;
	for (size_t i = 0; i < sample.branch_count; i++)
		held[i] = (struct ptsynth_branch){ depth - i, path };
	assert_true(stitcher_extend(stitcher, &sample));
	for (size_t i = 0; i < sample.branch_count + sample.stitched_count; i++)
		assert_int_equal(sample.branches[i].from, depth - i);
	return sample.branch_count + sample.stitched_count;
}

TEST(stitching)
{
	CLEANUP(stitcher_deinit) struct stitcher stitcher = { .registers = 4 };
	assert_true(stitcher_switch(&stitcher, 1, true));
	/* A step of 3 leaves one entry in common, in the very register that was the newest. */
	const uint64_t depths[] = { 3, 5, 8, 11, 11, 12 };
	for (size_t i = 0; i < COUNT_OF(depths); i++) {
		assert_int_equal(stitched_depth(&stitcher, 1, depths[i], 0), depths[i]);
		assert_int_equal(stitched_depth(&stitcher, 2, depths[i], 0), MIN(depths[i], 4));
	}
	assert_int_equal(stitched_depth(&stitcher, 1, 13, 1), 4);
	assert_int_equal(stitched_depth(&stitcher, 1, 17, 1), 4);
	assert_int_equal(stitched_depth(&stitcher, 1, 0, 1), 0);
	assert_int_equal(stitched_depth(&stitcher, 1, 18, 1), 4);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(calls_and_returns),
		CASE(chains_have_markers_limits_and_halves),
		CASE(a_recorded_sample_has_no_frames_of_its_own_interrupt),
		CASE(a_recorded_sample_beside_a_user_trace),
		CASE(an_exception_lands_at_its_pad),
		CASE(longjmp_goes_back_to_a_function),
		CASE(without_bounds_a_leap_only_casts_doubt),
		CASE(thunks_and_trampolines_leave_nothing_behind),
		CASE(signals_in_a_user_trace),
		CASE(system_calls_interrupts_and_signals_in_a_kernel_trace),
		CASE(guests_and_kernel_only_traces),
		CASE(address_filters),
		CASE(births),
		CASE(coroutines_that_yield_from_one_place),
		CASE(longjmp_between_stacks),
		CASE(parked_stacks_are_bounded),
		CASE(an_abort_undoes_calls_and_returns),
		CASE(after_a_gap_no_frame_is_certain),
		CASE(callers_are_learned_from_their_returns),
		CASE(a_whole_stack_asks_for_no_second_pass),
		CASE(depth_is_bounded),
		CASE(failed_searches_do_not_cost_the_depth),
		CASE(matching_pairs_leave_no_mark),
		CASE(last_branches),
		CASE(stitching),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
