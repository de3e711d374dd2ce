/* Forks from two places, vforks, starts a thread, and sleeps for long and short times. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile unsigned sink;

static KEEP void work(int count)
{
	while (count--)
		sink += count;
}

static KEEP void spawn(void)
{
	if (!fork()) {
		work(100);
		_exit(0);
	}
	work(1);
}

static KEEP void spawn_deeper(void)
{
	spawn();
	if (!vfork())
		_exit(0);
	work(1);
}

static KEEP void *nap(void *unused)
{
	for (int i = 0; i < 3; i++) {
		usleep(1000);
		work(200);
	}
	return unused;
}

int main(void)
{
	spawn();
	spawn_deeper();
	pthread_t thread;
	pthread_create(&thread, NULL, nap, NULL);
	work(500);
	pthread_join(thread, NULL);
	while (wait(NULL) > 0)
		work(10);
	return 0;
}
