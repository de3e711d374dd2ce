/* A loop under two calls, with a function inlined into it. */
static volatile unsigned sink;

static inline __attribute__((always_inline)) void step(unsigned i)
{
	sink += i;
}

static __attribute__((noinline)) void inner(void)
{
	for (unsigned i = 0; i < 40; i++)
		step(i);
}

static __attribute__((noinline)) void outer(void)
{
	for (int i = 0; i < 5; i++)
		inner();
}

int main(void)
{
	outer();
	sink = 0;
	return 0;
}
