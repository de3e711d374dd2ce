/* Threads that sleep, a child that execs, signals, a restarted system call, REP and the vdso. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;
static int channel[2];

static __attribute__((noinline)) unsigned fibonacci(unsigned n)
{
	sink = n;
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __attribute__((noinline)) void clear_with_rep(void)
{
	char block[4096], *at = block;
	size_t size = sizeof(block);
	__asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(0) : "memory");
}

static void handler(int signal)
{
	sink = fibonacci(4) + signal;
}

static void *compute(void *unused)
{
	sink = fibonacci(10);
	nanosleep(&(struct timespec){ .tv_nsec = 2000000 }, NULL);
	sink = fibonacci(9);
	return unused;
}

static void *await_byte(void *byte)
{
	return read(channel[0], byte, 1) == 1 ? byte : NULL;
}

int main(int count, char **arguments)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART },
		  NULL);
	char byte = 0;
	pthread_t reader, workers[2];
	if (pipe(channel))
		return 1;
	pthread_create(&reader, NULL, await_byte, &byte);
	for (int i = 0; i < 2; i++)
		pthread_create(&workers[i], NULL, compute, NULL);

	pid_t child = fork();
	if (!child) {
		sink = fibonacci(7);
		if (count > 1)
			execv(arguments[1], arguments + 1);
		_exit(0);
	}
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	clear_with_rep();
	raise(SIGUSR1);

	/* Both break into the reader's read(): one with a handler, and one without. */
	pthread_join(workers[0], NULL);
	pthread_kill(reader, SIGUSR1);
	pthread_join(workers[1], NULL);
	usleep(1000);
	pthread_kill(reader, SIGWINCH);
	usleep(1000);
	if (write(channel[1], "x", 1) != 1)
		return 1;
	pthread_join(reader, NULL);
	waitpid(child, NULL, 0);
	return write(1, &byte, 1) != 1;
}
