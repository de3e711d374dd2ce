// Two coroutines wait at one address, and the one that is resumed throws before it returns.
#include <ucontext.h>

static volatile int sink;
static ucontext_t scheduler, contexts[2];
static char stacks[2][128 << 10];

extern "C" void work(int count)
{
	while (count--)
		sink = count;
}

struct guard {
	~guard()
	{
		work(30);
	}
};

static void descend(int self, int depth)
{
	guard cleanup;
	if (depth)
		descend(self, depth - 1);
	swapcontext(&contexts[self], &scheduler);
	throw depth;
}

static void body(int self)
{
	try {
		descend(self, self + 1);
	} catch (int) {
		work(30);
	}
}

int main()
{
	for (int self = 0; self < 2; self++) {
		getcontext(&contexts[self]);
		contexts[self].uc_stack = { stacks[self], 0, sizeof(*stacks) };
		contexts[self].uc_link = &scheduler;
		makecontext(&contexts[self], (void (*)())body, 1, self);
		swapcontext(&scheduler, &contexts[self]);
	}
	swapcontext(&scheduler, &contexts[1]);
	work(30);
}
