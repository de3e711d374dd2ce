/* For LD_PRELOAD: refuses the allocation whose number REFUSED gives, or else prints their count. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static _Atomic long made;
static long refused;

__attribute__((constructor)) static void begin(void)
{
	const char *number = getenv("REFUSED");
	refused = number ? strtol(number, NULL, 10) : 0;
	made = 0;
}

__attribute__((destructor)) static void end(void)
{
	if (!refused)
		fprintf(stderr, "%ld\n", made);
}

static bool grants(void)
{
	if (++made != refused)
		return true;
	errno = ENOMEM;
	return false;
}

void *malloc(size_t size)
{
	return grants() ? real_malloc(size) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
	return grants() ? real_calloc(nmemb, size) : NULL;
}

void *realloc(void *ptr, size_t size)
{
	return grants() ? real_realloc(ptr, size) : NULL;
}
