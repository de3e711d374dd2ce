/*
 * The fast walk, where nearly all the time goes. It reads TNT, TIP, MTC, CYC and PAD straight from
 * the file, and follows the links between blocks. At anything else, and before a block in which a
 * sample falls, it stops with that thing untouched, and the careful walk takes one step. So it
 * decides nothing: whatever it does, the careful walk would have done too.
 */
#include "decoder/walker.h"

/* The most steps that one sprint adds. */
#define STEPS_PER_SPRINT 2048

/* What is kept of each taken branch. The loop is compiled once for each. */
enum keeping {
	KEEP_NOTHING,
	KEEP_RING,
	KEEP_STEPS
};

/* The part of the walk that the loop keeps in registers. */
struct sprinter {
	struct walk *walk;
	const uint8_t *at, *end;
	const struct block *block;
	uint64_t bias;
	uint64_t tnt;
	int64_t instructions, deadline, last_deadline;
	uint64_t branches;
	struct spot *top, *floor; /* of the return stack */
	/* In ticks, but in nanoseconds where steps are recorded. */
	uint64_t now, clock_time;

	uint64_t ring_count;
	struct step *step;
	uint64_t position_bias;
	unsigned state_flags;
	bool wants_conditional, wants_jump, wants_call, wants_return;
};

static ALWAYS_INLINE uint64_t address_of(const struct block *block, uint64_t bias)
{
	return (uint64_t)block->offset + bias;
}

/* Without a branch on `taken`: an entry is always written, and only kept if it is. */
static ALWAYS_INLINE void record_branch(struct sprinter *s, enum keeping keep, uint64_t to,
					unsigned flags, bool wanted, bool taken)
{
	s->branches += taken;
	if (keep == KEEP_NOTHING)
		return;
	const struct block *block = s->block;
	uint64_t from = address_of(block, s->bias) + block->size - block->last_length;
	if (keep == KEEP_RING || s->walk->reports.last_branches) {
		s->walk->ring.entries[s->ring_count % RING_SIZE] =
			(struct ptsynth_branch){ from, to, last_branch_info(s->state_flags) };
		s->ring_count += taken;
	}
	if (keep == KEEP_STEPS) {
		*s->step = (struct step){
			.time = s->now,
			.ip = from,
			.addr = to,
			.instructions = s->instructions,
			.position = (uintptr_t)s->at + s->position_bias,
			.detail = NO_DETAIL,
			.scene = s->walk->scene,
			.flags = flags | s->state_flags,
			.kind = PTSYNTH_BRANCH,
			.length = block->last_length,
		};
		s->step += taken & wanted;
	}
}

static ALWAYS_INLINE bool can_push(const struct sprinter *s)
{
	return s->top < s->walk->returns.sites + RETURN_STACK_SIZE;
}

static ALWAYS_INLINE void push(struct sprinter *s)
{
	*s->top++ = (struct spot){ s->block->next[0], s->bias };
}

/* Runs a block that needs no packet. False if it is none. */
static ALWAYS_INLINE bool run_direct(struct sprinter *s, enum keeping keep)
{
	const struct block *block = s->block;
	if (block->kind == BLOCK_CALL) {
		if (unlikely(!can_push(s)))
			return false;
		push(s);
	} else if (block->kind != BLOCK_JUMP && block->kind != BLOCK_FALL_THROUGH) {
		return false;
	}
	s->instructions += block->instructions;
	bool calls = block->kind == BLOCK_CALL;
	record_branch(s, keep, address_of(block->next[1], s->bias), calls ? FLAGS_CALL : FLAGS_JUMP,
		      calls ? s->wants_call : s->wants_jump, block->kind != BLOCK_FALL_THROUGH);
	s->block = block->next[1];
	return true;
}

static ALWAYS_INLINE void run_return(struct sprinter *s, enum keeping keep)
{
	struct spot site = *--s->top;
	s->instructions += s->block->instructions;
	s->now = s->clock_time;
	record_branch(s, keep, spot_address(site), FLAGS_RETURN, s->wants_return, true);
	s->block = site.block;
	s->bias = site.bias;
}

static ALWAYS_INLINE bool at_tip(const struct sprinter *s)
{
	return (*s->at & OPCODE_IP_MASK) == OPCODE_TIP && ip_payload_size(*s->at >> 5);
}

/* Runs a block that takes the TIP which comes next. False if it does not simply do so. */
static ALWAYS_INLINE bool run_indirect(struct sprinter *s, enum keeping keep)
{
	struct walk *walk = s->walk;
	const struct block *block = s->block;
	unsigned compression = *s->at >> 5;
	uint64_t ip = ip_expand(walk->state.last_ip, load_u64(s->at + 1), compression);
	const uint8_t *after = s->at + 1 + ip_payload_size(compression);
	/* A branch out of the kernel is a matter of time and of threads. */
	if (unlikely(is_kernel_address(address_of(block, s->bias) & ~ip)))
		return false;

	if (block->kind == BLOCK_RETURN) {
		if (s->top == s->floor || spot_address(s->top[-1]) != ip)
			return false;
		s->at = after;
		run_return(s, keep);
	} else {
		bool calls = block->kind == BLOCK_INDIRECT_CALL;
		if (calls ? unlikely(!can_push(s)) : unlikely(block->kind != BLOCK_INDIRECT_JUMP))
			return false;
		if (calls)
			push(s);
		s->at = after;
		s->instructions += block->instructions;
		s->now = s->clock_time;
		record_branch(s, keep, ip, calls ? FLAGS_CALL : FLAGS_JUMP,
			      calls ? s->wants_call : s->wants_jump, true);

		const struct target *target = blocks_target(&walk->blocks, ip);
		bool known = target->address == ip && target->view == walk->blocks.view;
		struct spot spot =
			likely(known) ? target->spot : blocks_unresolved(&walk->blocks, ip);
		s->block = spot.block;
		s->bias = spot.bias;
	}
	walk->state.last_ip = ip;
	return true;
}

static ALWAYS_INLINE bool sample_is_due(const struct sprinter *s)
{
	return s->instructions + s->block->instructions >= s->deadline;
}

static ALWAYS_INLINE bool run_bits(struct sprinter *s, enum keeping keep)
{
	do {
		const struct block *block = s->block;
		if (unlikely(sample_is_due(s)))
			return false;
		if (likely(block->kind == BLOCK_CONDITIONAL)) {
			bool taken = s->tnt >> 63;
			s->tnt <<= 1;
			s->instructions += block->instructions;
			s->now = s->clock_time;
			record_branch(s, keep, keep ? address_of(block->next[taken], s->bias) : 0,
				      FLAGS_CONDITIONAL, s->wants_conditional, taken);
			s->block = block->next[taken];
		} else if (block->kind == BLOCK_RETURN) {
			if (unlikely(!(s->tnt >> 63) || s->top == s->floor ||
				     s->walk->setup.no_return_compression))
				return false;
			s->tnt <<= 1;
			run_return(s, keep);
		} else if (!run_direct(s, keep)) {
			/* The CPU may let a TNT fill up before it writes the TIPs among its bits.
			 */
			if (s->at >= s->end || !at_tip(s) || !run_indirect(s, keep))
				return false;
		}
	} while (s->tnt != TNT_EMPTY);
	return true;
}

static ALWAYS_INLINE bool run_to_tip(struct sprinter *s, enum keeping keep)
{
	while (likely(!sample_is_due(s))) {
		if (s->block->kind >= BLOCK_RETURN)
			return run_indirect(s, keep);
		if (!run_direct(s, keep))
			break;
	}
	return false;
}

static ALWAYS_INLINE uint64_t clock_time(const struct walk *walk, enum keeping keep)
{
	uint64_t ticks = walk->state.clock.ticks;
	if (keep != KEEP_STEPS)
		return ticks;
	return MAX(walk->state.now, ticks ? ticks_to_time(&walk->recording->clock, ticks) : 0);
}

/* False if the thread or its mappings may have changed. */
static ALWAYS_INLINE bool note_time(struct sprinter *s, enum keeping keep, uint64_t before)
{
	struct walk_state *state = &s->walk->state;
	if (state->clock.ticks == before)
		return true;
	state->pacer.timing_mark = s->instructions;
	if (s->walk->options.period_in_ticks) {
		state->pacer.deadline = pacer_deadline(&state->pacer, state->clock.ticks);
		s->deadline = MIN(state->pacer.deadline, s->last_deadline);
	}
	s->clock_time = clock_time(s->walk, keep);
	return state->clock.ticks < state->runner.expiry;
}

/* Takes an MTC, a CYC of one or two bytes, or padding. False for any other packet. */
static ALWAYS_INLINE bool run_timing(struct sprinter *s, enum keeping keep,
				     const uint8_t **after_cyc)
{
	struct clock *clock = &s->walk->state.clock;
	uint64_t before = clock->ticks;
	unsigned opcode = s->at[0], second = s->at[1];
	if ((opcode & 3) == 3) {
		bool is_long = opcode & 4;
		if (unlikely(is_long & (second & 1 || load_u16(s->at + 1) == 0xf302)))
			return false;
		clock_cyc(clock, opcode >> 3 | (is_long ? second >> 1 << 5 : 0));
		s->at += 1 + is_long;
		*after_cyc = s->at;
	} else if (opcode == OPCODE_MTC) {
		clock->after_cyc = s->at == *after_cyc;
		clock_mtc(clock, &s->walk->setup, second);
		s->at += 2;
	} else if (opcode == OPCODE_PAD) {
		*after_cyc += s->at++ == *after_cyc;
	} else {
		return false;
	}
	return note_time(s, keep, before);
}

static ALWAYS_INLINE void run_packets(struct sprinter *s, enum keeping keep)
{
	struct clock *clock = &s->walk->state.clock;
	const uint8_t *after_cyc = clock->after_cyc ? s->at : NULL;
	bool going = s->tnt == TNT_EMPTY || run_bits(s, keep);

	while (likely(going) && likely(s->at < s->end)) {
		uint64_t opcode = *s->at;
		if (!(opcode & 1) && likely(opcode > OPCODE_EXTENDED)) {
			s->at++;
			s->tnt = (opcode | 1) << __builtin_clzll(opcode) << 1;
			going = run_bits(s, keep);
		} else if (at_tip(s)) {
			going = run_to_tip(s, keep);
		} else if (unlikely(load_u16(s->at) == 0xa302)) {
			uint64_t marked = load_u64(s->at) >> 16;
			if (marked < 2)
				break;
			s->at += 8;
			s->tnt = (marked << 1 | 1) << __builtin_clzll(marked);
			going = run_bits(s, keep);
		} else {
			going = run_timing(s, keep, &after_cyc);
		}
	}
	clock->after_cyc = s->at == after_cyc;
}

static ALWAYS_INLINE void sprint_keeping(struct walk *walk, const uint8_t *end, enum keeping keep)
{
	struct walk_state *state = &walk->state;
	struct return_stack *returns = &walk->returns;
	struct trail *trail = walk->trail;
	struct sprinter s = {
		.walk = walk,
		.at = walk->reader.at,
		.end = end,
		.block = walk->spot.block,
		.bias = walk->spot.bias,
		.tnt = walk->tnt,
		.instructions = walk->instructions,
		.last_deadline = NEVER,
		.top = returns->sites + returns->depth,
		.floor = returns->sites + returns->reported,
		.now = keep == KEEP_STEPS ? state->now : 0,
		.clock_time = clock_time(walk, keep),
		.ring_count = walk->ring.count,
		.state_flags = state_flags(walk),
	};
	if (keep == KEEP_STEPS) {
		/* A block is at least one instruction, and makes at most one step. */
		s.last_deadline = s.instructions + STEPS_PER_SPRINT;
		s.step = trail->steps.items + trail->steps.count;
		s.position_bias = reader_position(&walk->reader) - trail->start - (uintptr_t)s.at;
		s.wants_conditional = is_reported_branch(&walk->reports, FLAGS_CONDITIONAL);
		s.wants_jump = is_reported_branch(&walk->reports, FLAGS_JUMP);
		s.wants_call = is_reported_branch(&walk->reports, FLAGS_CALL);
		s.wants_return = is_reported_branch(&walk->reports, FLAGS_RETURN);
	}
	s.deadline = MIN(state->pacer.deadline, s.last_deadline);

	run_packets(&s, keep);

	walk->reader.at = s.at;
	walk->spot = (struct spot){ (struct block *)s.block, s.bias };
	walk->tnt = s.tnt;
	walk->instructions = s.instructions;
	walk->ring.count = s.ring_count;
	returns->depth = s.top - returns->sites;
	trail->branches += s.branches;
	if (keep == KEEP_STEPS) {
		trail->steps.count = s.step - trail->steps.items;
		state->now = s.now;
	} else if (s.now) {
		state->now = MAX(state->now, ticks_to_time(&walk->recording->clock, s.now));
	}
}

static NO_INLINE void sprint_bare(struct walk *walk, const uint8_t *end)
{
	sprint_keeping(walk, end, KEEP_NOTHING);
}

static NO_INLINE void sprint_with_ring(struct walk *walk, const uint8_t *end)
{
	sprint_keeping(walk, end, KEEP_RING);
}

static NO_INLINE void sprint_with_steps(struct walk *walk, const uint8_t *end)
{
	if (array_reserve(&walk->trail->steps, STEPS_PER_SPRINT))
		sprint_keeping(walk, end, KEEP_STEPS);
	else
		walk->trail->failed = true;
}

static bool is_calm(const struct walk *walk)
{
	const struct walk_state *state = &walk->state;
	return state->phase == PHASE_ON && !state->psb.open && !state->waiting.events &&
	       !state->async_flags && !state->split_trick && !state->item_size &&
	       memcmp(&state->mode, &state->next_mode, sizeof(state->mode)) == 0 &&
	       state->clock.ticks < state->runner.expiry;
}

void sprint(struct walk *walk, uint64_t until)
{
	const struct reader *reader = &walk->reader;
	if (!is_calm(walk) || reader->end - reader->at <= MAX_PACKET_SIZE)
		return;
	uint64_t position = reader_position(reader), left = until > position ? until - position : 0;
	const uint8_t *end =
		reader->at + MIN(left, (size_t)(reader->end - reader->at) - MAX_PACKET_SIZE);
	flow_settle(walk);

	size_t steps = walk->trail->steps.count;
	/* A sprint also stops at a block that is new to it, and goes on once that is decoded. */
	do {
		if (walk->spot.block->kind > BLOCK_CAREFUL &&
		    !blocks_resolve(&walk->blocks, &walk->spot))
			return;
		if (walk->reports.kinds & STEP_BIT(PTSYNTH_BRANCH))
			sprint_with_steps(walk, end);
		else if (walk->reports.last_branches)
			sprint_with_ring(walk, end);
		else
			sprint_bare(walk, end);
	} while (walk->spot.block->kind > BLOCK_CAREFUL && is_calm(walk) &&
		 walk->trail->steps.count - steps < STEPS_PER_SPRINT && !walk->trail->failed);
}
