/*
 * What the API costs for each sample: pulling every branch, against the walk that makes no sample.
 *
 *	build/ptsynth-pull FILE [SYMFS]
 */
#include <inttypes.h>
#include <ptsynth/ptsynth.h>
#include <stdio.h>
#include <time.h>

enum {
	ROUNDS = 5
};

static double cpu_nanoseconds(void)
{
	struct timespec time;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* Lowers `best` to the time of one pass on one worker. */
static bool time_pass(struct ptsynth *trace, const char *itrace, double *best,
		      struct ptsynth_error *error)
{
	struct ptsynth_options options = { sizeof(options), itrace, .workers = 1, .strip = true };
	double start = cpu_nanoseconds();
	if (!ptsynth_start(trace, &options, error))
		return false;
	volatile uint64_t seen __attribute__((unused));
	for (const struct ptsynth_sample *sample; (sample = ptsynth_next(trace, error));)
		seen = sample->ip ^ sample->addr;
	double elapsed = cpu_nanoseconds() - start;
	if (*best == 0 || elapsed < *best)
		*best = elapsed;
	return error->status == PTSYNTH_OK;
}

int main(int argc, char **argv)
{
	struct ptsynth_error error;
	struct ptsynth_input input = { sizeof(input), .symfs = argc > 2 ? argv[2] : NULL };
	struct ptsynth *trace = ptsynth_open(argc > 1 ? argv[1] : "perf.data", &input, &error);
	double walk = 0, pull = 0;
	bool timed = trace;
	/* Gaps cannot be found without following the whole trace. */
	for (int round = 0; timed && round < ROUNDS; round++)
		timed = time_pass(trace, "e", &walk, &error) &&
			time_pass(trace, "b", &pull, &error);

	if (timed) {
		uint64_t samples = ptsynth_totals(trace)->samples;
		printf("walk %.3f s; pulling %" PRIu64 " branches %.3f s; %.1f ns a sample more\n",
		       walk / 1e9, samples, pull / 1e9, (pull - walk) / (double)samples);
	} else {
		fprintf(stderr, "%s\n", error.message);
	}
	ptsynth_close(trace);
	return !timed;
}
