/* Biased branches, a jump table, an inlined function, recursion and calls from a library. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned sink;

static inline unsigned scramble(unsigned n)
{
	return (n * 2654435761U) ^ sink;
}

static APART unsigned collatz(unsigned n)
{
	unsigned steps = 0;
	for (; n != 1; steps++) {
		sink = scramble(n);
		n = n % 2 ? 3 * n + 1 : n / 2;
	}
	return steps;
}

static APART unsigned fibonacci(unsigned n)
{
	unsigned sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	sink = sum;
	return sum;
}

static APART unsigned survey(unsigned n)
{
	switch (n % 7) {
	case 0:
		return fibonacci(n % 9) + 1;
	case 1:
		return sink & 0;
	case 2:
		sink = n;
		return 2;
	case 3:
		return collatz(n) + 3;
	case 4:
		return collatz(n + 1) * 5;
	default:
		return n;
	}
}

static APART int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static APART __attribute__((noreturn)) void conclude(const int *results)
{
	char line[] = { 'a' + results[20] % 26, 'a' + results[39] % 26, '\n' };
	_exit(write(1, line, sizeof(line)) != sizeof(line));
}

int main(void)
{
	int results[40];
	for (unsigned i = 0; i < 40; i++)
		results[i] = (int)survey(i);
	usleep(150000); /* long enough for the recorder to see on a busy machine */
	qsort(results, 40, sizeof(*results), compare);
	conclude(results);
}
