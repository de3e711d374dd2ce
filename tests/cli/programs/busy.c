/*
 * A few milliseconds of work and some page faults, with no libc: build it with -nostdlib -static.
 */
static volatile char pages[64][4096];

static void touch(unsigned page)
{
	for (unsigned i = 0; i < 100000; i++)
		pages[page][i % 4096]++;
}

void _start(void);

void _start(void)
{
	for (unsigned page = 0; page < 64; page++)
		touch(page);
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
}
