/* A whole program of a few hundred instructions, with no libc: build it with -nostdlib -static. */
void _start(void);

void _start(void)
{
	for (volatile int i = 0; i < 50; i++)
		continue;
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
}
