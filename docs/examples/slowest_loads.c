/*
 * Lists the PEBS loads that took longest, with their callchains.
 *
 *	cc slowest_loads.c $(pkg-config --cflags --libs ptsynth)
 *	./a.out perf.data [SYMFS]
 */
#include <inttypes.h>
#include <ptsynth/ptsynth.h>
#include <stdio.h>

enum {
	SHOWN = 5,
	DEPTH = 8,
};

/* A sample is gone after the next, but the names of functions last until ptsynth_close(). */
struct load {
	uint64_t cycles, address;
	const char *functions[DEPTH];
};

static struct load slowest[SHOWN];

static void consider(struct ptsynth *trace, const struct ptsynth_sample *sample)
{
	if (!sample->memory || sample->memory->weight <= slowest[SHOWN - 1].cycles)
		return;
	struct load load = { .cycles = sample->memory->weight, .address = sample->addr };
	const struct ptsynth_frame *frame = ptsynth_callchain(trace, sample);
	for (int depth = 0; frame && depth < DEPTH; frame = frame->next)
		load.functions[depth++] = frame->function;

	int rank = SHOWN - 1;
	for (; rank > 0 && slowest[rank - 1].cycles < load.cycles; rank--)
		slowest[rank] = slowest[rank - 1];
	slowest[rank] = load;
}

int main(int argc, char **argv)
{
	struct ptsynth_error error;
	struct ptsynth_input input = { .size = sizeof(input), .symfs = argc > 2 ? argv[2] : NULL };
	struct ptsynth_options options = { .size = sizeof(options), .itrace = "og" };
	struct ptsynth *trace = ptsynth_open(argc > 1 ? argv[1] : "perf.data", &input, &error);
	const struct ptsynth_sample *sample;
	if (trace && ptsynth_start(trace, &options, &error))
		while ((sample = ptsynth_next(trace, &error)))
			consider(trace, sample);

	if (error.status != PTSYNTH_OK)
		fprintf(stderr, "%s\n", error.message);
	for (struct load *load = slowest; load < slowest + SHOWN && load->cycles; load++) {
		printf("%" PRIu64 " cycles to load 0x%" PRIx64 "\n", load->cycles, load->address);
		for (int depth = 0; depth < DEPTH && load->functions[depth]; depth++)
			printf("\t%s\n", load->functions[depth]);
	}
	ptsynth_close(trace);
	return error.status != PTSYNTH_OK;
}
