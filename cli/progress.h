/* A line on the terminal that says how far a long pass has come, and how long it will yet take. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "ptsynth/ptsynth.h"

/* Zeroed, it is not shown. */
struct progress {
	struct ptsynth *trace;
	pthread_t thread;
	sem_t stopped;
};

void progress_start(struct progress *progress, struct ptsynth *trace);

/* Leaves no sign of the line. */
void progress_stop(struct progress *progress);
