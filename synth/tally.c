#include "synth/tally.h"

#include "synth/call_tree.h"

/* The branches are read while they are still in the core's cache. */
#define BRANCHES_SIZE ((size_t)1 << 16)
#define COUNTS_SIZE ((size_t)1 << 22)
#define MAX_SCENES BIT(15)

#define EDGE_BITS 13

struct edge {
	uint64_t run_start, from, to;
	uint32_t count;
	uint16_t flags;
	uint8_t length;
};

struct tallier {
	const struct recipe *recipe;
	struct trail branches;
	struct trail *out;
	struct tally_mark mark; /* of what is written next */

	uint64_t run_start;
	uint64_t counted; /* the instructions of `branches` before the run */

	struct call_tree tree;
	struct edge edges[1 << EDGE_BITS];
	uint16_t used_edges[1 << EDGE_BITS];
	size_t used_edge_count;
};

struct tallier *tallier_create(const struct recipe *recipe)
{
	struct tallier *tallier = calloc(1, sizeof(*tallier));
	if (tallier) {
		tallier->recipe = recipe;
		call_tree_init(&tallier->tree, recipe->images, recipe->options.tally == TALLY_RUNS);
	}
	return tallier;
}

void tallier_destroy(struct tallier *tallier)
{
	if (!tallier)
		return;
	trail_deinit(&tallier->branches);
	call_tree_deinit(&tallier->tree);
	free(tallier);
}

static void write_edge(struct tallier *tallier, const struct edge *edge)
{
	struct step step = {
		.kind = PTSYNTH_BRANCH,
		.time = tallier->mark.time,
		.scene = tallier->mark.scene,
		.ip = edge->from,
		.addr = edge->to,
		.flags = edge->flags,
		.length = edge->length,
	};
	trail_add_step(tallier->out, step,
		       &(struct step_detail){ .period = edge->count, .extra = edge->run_start });
}

static void write_counts(struct tallier *tallier)
{
	for (size_t i = 0; i < tallier->used_edge_count; i++) {
		struct edge *edge = &tallier->edges[tallier->used_edges[i]];
		write_edge(tallier, edge);
		*edge = (struct edge){ 0 };
	}
	tallier->used_edge_count = 0;
	call_tree_write(&tallier->tree, tallier->mark, tallier->out);
}

static void count_edge(struct tallier *tallier, const struct step *step, uint64_t to,
		       unsigned flags)
{
	uint64_t key = (tallier->run_start * 31 + step->ip) * 31 + to;
	struct edge *edge = &tallier->edges[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - EDGE_BITS)];
	if (likely(edge->run_start == tallier->run_start && edge->from == step->ip &&
		   edge->to == to && edge->flags == flags && edge->count - 1 < UINT32_MAX - 1)) {
		edge->count++;
		return;
	}
	if (edge->count)
		write_edge(tallier, edge);
	else
		tallier->used_edges[tallier->used_edge_count++] = edge - tallier->edges;
	*edge = (struct edge){ tallier->run_start, step->ip, to, 1, flags, step->length };
}

static void write_move(struct tallier *tallier, enum move_kind kind, const struct step *step)
{
	write_counts(tallier);
	tallier->mark.time = step->time;
	struct move move = {
		.kind = kind,
		.time = step->time,
		.scene = tallier->mark.scene,
		.branch = { step->ip, step->addr, step->flags, step->length, step->trick },
	};
	if (tallier->recipe->keeps_stacks)
		trail_add_move(tallier->out, move);
}

static void enter_scene(struct tallier *tallier, const struct scene *scene)
{
	struct trail *out = tallier->out;
	if (out->scenes.count && scenes_equal(array_last(&out->scenes), scene))
		return;
	write_counts(tallier);
	tallier->mark.scene = out->scenes.count;
	out->failed |= !array_push(&out->scenes, *scene);
	call_tree_set_scene(&tallier->tree, scene);
}

static bool is_in_time(const struct tallier *tallier, uint64_t time)
{
	const struct recipe *recipe = tallier->recipe;
	return likely(!recipe->options.filter.time_count) || !recipe->walk.timed ||
	       filter_passes_time(&recipe->options.filter, time);
}

/* Whether the step leaves the flow as it was, and only marks a point in it. */
static bool is_waypoint(const struct tallier *tallier, const struct step *step)
{
	if (step->kind == PTSYNTH_GAP)
		return tallier->branches.details.items[step->detail].value ==
		       PTSYNTH_GAP_BAD_PTWRITE;
	return step->kind == STEP_BREAK && step->flags & PTSYNTH_FLAG_IN_TX;
}

static void write_gap(struct tallier *tallier, const struct step *step)
{
	struct step gap = *step;
	gap.scene = tallier->mark.scene;
	gap.position += tallier->branches.start - tallier->out->start;
	if (tallier->recipe->options.kinds & KIND(PTSYNTH_GAP))
		trail_add_step(tallier->out, gap, &tallier->branches.details.items[step->detail]);
}

static void take_edge(struct tallier *tallier, const struct step *step)
{
	bool is_branch = step->kind == PTSYNTH_BRANCH;
	tallier->mark.time = step->time;
	if (unlikely(step->kind == PTSYNTH_GAP))
		write_gap(tallier, step);
	if (unlikely(!is_branch) && is_waypoint(tallier, step))
		return;
	if (step->flags & PTSYNTH_FLAG_TRACE_BEGIN)
		tallier->run_start = 0;
	if ((is_branch || (step->ip && tallier->run_start)) && is_in_time(tallier, step->time))
		count_edge(tallier, step, step->addr, is_branch ? step->flags : 0);
	tallier->run_start = step->flags & PTSYNTH_FLAG_TRACE_END ? 0 : step->addr;
}

static ALWAYS_INLINE void count_run(struct tallier *tallier, const struct step *step)
{
	uint64_t count = step->instructions - tallier->counted;
	tallier->mark.time = step->time;
	if (count && is_in_time(tallier, step->time))
		call_tree_count(&tallier->tree, tallier->run_start, step->ip, step->length, count);
	tallier->counted = step->instructions;
}

/* All that the tree cannot keep to itself. */
static void take_move(struct tallier *tallier, const struct step *step)
{
	bool waypoint = is_waypoint(tallier, step);
	if (step->kind == PTSYNTH_GAP && !waypoint)
		write_move(tallier, MOVE_GAP, step);
	else if (step->kind == STEP_RESTART)
		write_move(tallier, MOVE_RESTART, step);
	else if (step->flags)
		write_move(tallier, MOVE_BRANCH, step);
	else
		write_counts(tallier);
	tallier->mark.time = step->time;
	if (step->kind == PTSYNTH_GAP)
		write_gap(tallier, step);
	tallier->run_start = waypoint ? step->ip : step->addr;
}

static void take_run(struct tallier *tallier, const struct step *step)
{
	unsigned flags = step->flags & ~FLAGS_OF_STATE;
	uint64_t next = step->ip + step->length;
	/* The jump that such a gap names has its own step. */
	if (unlikely(step->kind == PTSYNTH_GAP) && is_waypoint(tallier, step)) {
		tallier->mark.time = step->time;
		write_gap(tallier, step);
		return;
	}
	count_run(tallier, step);

	bool kept = !step->trick && (flags | PTSYNTH_FLAG_CONDITIONAL) == FLAGS_CONDITIONAL;
	if (flags == FLAGS_CALL) {
		kept = true;
		if (step->addr != next)
			call_tree_call(&tallier->tree, next);
	} else if (flags == FLAGS_RETURN && !step->trick) {
		kept = call_tree_return(&tallier->tree, step->addr);
	}
	if (likely(kept)) {
		tallier->run_start = step->addr;
		if (unlikely(call_tree_is_full(&tallier->tree)))
			write_counts(tallier);
	} else {
		take_move(tallier, step);
	}
}

static void take_branches(struct tallier *tallier)
{
	const struct trail *branches = &tallier->branches;
	bool edges = tallier->recipe->options.tally == TALLY_EDGES;
	size_t scene = SIZE_MAX;
	array_for_each(step, &branches->steps) {
		if (unlikely(step->scene != scene)) {
			scene = step->scene;
			enter_scene(tallier, &branches->scenes.items[scene]);
		}
		if (edges)
			take_edge(tallier, step);
		else
			take_run(tallier, step);
	}
}

static void add_up(struct trail *sum, const struct trail *part)
{
	sum->end = part->end;
	sum->end_time = part->end_time;
	sum->instructions += part->instructions;
	sum->branches += part->branches;
	sum->time_corrections += part->time_corrections;
	array_for_each(loss, &part->losses)
		sum->failed |= !array_push(&sum->losses, *loss);
}

bool tally_run(struct tallier *tallier, struct walk *walk, uint64_t until, struct chunk *chunk)
{
	const struct recipe *recipe = tallier->recipe;
	bool edges = recipe->options.tally == TALLY_EDGES;
	struct trail *out = tallier->out = &chunk->trail, *branches = &tallier->branches;

	for (bool first = true;
	     first || (out->end < until && trail_size(out) < COUNTS_SIZE &&
		       out->scenes.count < MAX_SCENES && out->end - out->start < BIT(30));
	     first = false) {
		trail_clear(branches);
		if (!walk_run(walk, &recipe->reports, until, BRANCHES_SIZE, branches))
			return false;
		if (first) {
			out->start = branches->start;
			tallier->run_start = edges ? RUN_CONTINUED : branches->start_ip;
			tallier->counted = 0;
		}
		take_branches(tallier);
		add_up(out, branches);
		tallier->counted -= branches->instructions;
	}

	/* Instructions can be counted in two parts, but an edge's run is carried over whole. */
	if (edges) {
		chunk->open_run = tallier->run_start;
	} else if (tallier->counted) {
		enter_scene(tallier, &branches->scenes.items[branches->end_scene]);
		count_run(tallier,
			  &(struct step){ .ip = branches->end_ip, .time = branches->end_time });
	}
	write_counts(tallier);
	return !out->failed && !tallier->tree.failed;
}
