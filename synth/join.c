#include "synth/join.h"

static void measure(const struct recipe *recipe, struct joint *joint, struct step *step,
		    struct step_detail *detail)
{
	__auto_type last = &joint->last[step->kind];
	uint64_t instructions = joint->instructions + step->instructions;
	uint64_t cycles = joint->cycles + detail->cycles;

	detail->period = step->kind == PTSYNTH_BRANCH	     ? 1
			 : step->kind == PTSYNTH_INSTRUCTION ? instructions - last->instructions
							     : cycles - last->cycles;
	last->instructions = instructions;
	last->cycles = cycles;

	bool usable = detail->cycles_exact || recipe->options.approximate_ipc;
	if (usable && cycles > last->ipc_cycles) {
		detail->ipc_instructions = instructions - last->ipc_instructions;
		detail->ipc_cycles = cycles - last->ipc_cycles;
		last->ipc_instructions = instructions;
		last->ipc_cycles = cycles;
	}
	if (!detail->period)
		step->kind = STEP_NONE;
}

/* The time that a step's sample shows. */
static uint64_t time_shown(const struct trail *trail, const struct step *step)
{
	return step->kind == PTSYNTH_PEBS
		       ? MIN(step->time, trail->details.items[step->detail].extra)
		       : step->time;
}

static void continue_run(const struct joint *joint, struct step *step, struct step_detail *detail)
{
	detail->extra = joint->open_run;
	/* An edge that is no branch only ends a run, and there was none. */
	if (!step->flags && !joint->open_run)
		step->kind = STEP_NONE;
}

/* A job does not know when the spell began that it starts in; see tally.h. */
static void continue_spell(struct joint *joint, struct trail *trail)
{
	uint64_t time = joint->spell_time;
	for (size_t i = 0; i < trail->steps.count && trail->steps.items[i].time < time; i++)
		trail->steps.items[i].time = time;
	for (size_t i = 0; i < trail->moves.count && trail->moves.items[i].time < time; i++)
		trail->moves.items[i].time = time;
	joint->spell_time = trail->end_time = MAX(trail->end_time, time);
}

void join_chunk(const struct recipe *recipe, struct joint *joint, struct chunk *chunk)
{
	struct trail *trail = &chunk->trail;
	if (recipe->options.tally)
		continue_spell(joint, trail);
	array_for_each(detail, &trail->details) {
		struct step *step = &trail->steps.items[detail->step];
		if (step->kind == PTSYNTH_PEBS) {
			/* It keeps its own time, unless that would make its thread's go back. */
			uint64_t before =
				detail->step ? time_shown(trail, step - 1) : joint->sample_time;
			detail->extra = MAX(detail->extra, before);
		} else if (recipe->options.tally) {
			if (step->kind == PTSYNTH_BRANCH && detail->extra == RUN_CONTINUED)
				continue_run(joint, step, detail);
		} else if (step->kind <= PTSYNTH_CYCLES) {
			measure(recipe, joint, step, detail);
		}
	}

	if (trail->steps.count)
		joint->sample_time = time_shown(trail, array_last(&trail->steps));
	if (chunk->open_run != RUN_CONTINUED)
		joint->open_run = chunk->open_run;
	chunk->instructions_before = joint->instructions;
	joint->instructions += trail->instructions;
	joint->cycles += trail->cycles;
}
