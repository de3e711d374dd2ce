/* Calls probe() after each way of leaving a function without a return. Build it with -O0. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

static jmp_buf landing;
static sigjmp_buf rescue;
static ucontext_t outside, inside;

static void probe(void)
{
}

static void jump(void)
{
	longjmp(landing, 1);
}

static void after_longjmp(void)
{
	if (!setjmp(landing))
		jump();
	probe();
}

static void yield(void)
{
	swapcontext(&inside, &outside);
	probe();
}

static void coroutine(void)
{
	yield();
}

static void with_coroutine(void)
{
	char stack[16384];
	getcontext(&inside);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	inside.uc_link = &outside;
	makecontext(&inside, coroutine, 0);
	swapcontext(&outside, &inside);
	probe();
	swapcontext(&outside, &inside);
	probe();
}

static void handler(int signal)
{
	probe();
	if (signal == SIGILL)
		siglongjmp(rescue, 1);
}

static void trap(void)
{
	__asm__ volatile("int3");
	probe();
	__builtin_trap();
}

static void with_signals(void)
{
	char stack[65536];
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_NODEFER };
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGTRAP, &action, NULL);
	sigaction(SIGILL, &action, NULL);
	if (!sigsetjmp(rescue, 1))
		trap();
	probe();
}

static void through_pointer(int size)
{
	void (*volatile function)(void) = probe;
	*(volatile char *)__builtin_alloca(size) = 0;
	function();
}

static void recurse(int depth)
{
	for (volatile int i = 0; i < 10; i++)
		continue;
	if (depth)
		recurse(depth - 1);
}

int main(void)
{
	after_longjmp();
	with_coroutine();
	with_signals();
	through_pointer(1000);
	recurse(40);
}
