#include "decoder/blocks.h"

#define MAX_BLOCK_SIZE (UINT8_MAX - MAX_INSTRUCTION_LENGTH)
#define BLOCKS_PER_BATCH 1024
#define CACHE_LINE 64

/* The straddler always has the first details and the first length. */
#define STRADDLER_INDEX 0

/* The blocks of one span in one mode, in a hash table by offset. */
struct region {
	const uint8_t *bytes;
	size_t size;
	unsigned width;
	struct slot {
		uint32_t offset; /* its low half, to spare a visit to each block that is probed */
		struct block *block;
	} __attribute__((packed, aligned(4))) * slots;
	size_t count, capacity;
};

bool blocks_init(struct blocks *blocks, struct images *images, uint64_t watched)
{
	blocks->images = images;
	blocks->watched = watched;
	blocks->anywhere.kind = BLOCK_ELSEWHERE;
	return array_push(&blocks->details, (struct block_details){ 0 }) &&
	       array_push(&blocks->lengths, 0);
}

void blocks_deinit(struct blocks *blocks)
{
	array_for_each(region, &blocks->regions)
		free(region->slots);
	array_deinit(&blocks->regions);
	table_deinit(&blocks->region_numbers);
	table_deinit(&blocks->views);
	array_deinit(&blocks->details);
	array_deinit(&blocks->lengths);
	arena_deinit(&blocks->arena);
}

/* Gives each distinct pair of words a number from 1. */
static uint64_t number_pair(struct blocks *blocks, uint64_t a, uint64_t b)
{
	struct table_entry *entry = table_at(&blocks->views, a, b);
	blocks->failed |= !entry;
	if (entry && !entry->value)
		entry->value = blocks->views.count;
	return entry ? entry->value : 0;
}

bool blocks_set_view(struct blocks *blocks, const struct ptsynth_context *context, unsigned width,
		     bool blind)
{
	uint64_t view = number_pair(blocks, (uintptr_t)context->user, (uintptr_t)context->kernel);
	view = number_pair(blocks, view << 8 | width | blind, (uintptr_t)context->pokes);
	bool changed = view != blocks->view;
	blocks->view = view;
	blocks->context = *context;
	blocks->width = width;
	blocks->blind = blind;
	return changed;
}

static struct block *new_block(struct blocks *blocks, int64_t offset, enum block_kind kind)
{
	if (blocks->spare == blocks->spare_end) {
		uint8_t *batch = arena_allocate(
			&blocks->arena, BLOCKS_PER_BATCH * sizeof(struct block) + CACHE_LINE);
		if (!batch)
			return NULL;
		blocks->spare = (struct block *)(batch + -(uintptr_t)batch % CACHE_LINE);
		blocks->spare_end = blocks->spare + BLOCKS_PER_BATCH;
	}
	*blocks->spare = (struct block){ .offset = offset, .kind = kind };
	return blocks->spare++;
}

static struct slot *probe(const struct region *region, int64_t offset)
{
	for (size_t i = hash_words(offset, 0);; i++) {
		struct slot *slot = &region->slots[i & (region->capacity - 1)];
		if (!slot->block ||
		    (slot->offset == (uint32_t)offset && slot->block->offset == offset))
			return slot;
	}
}

static bool grow_region(struct region *region)
{
	size_t capacity = MAX(16, region->capacity * 4);
	struct slot *slots = calloc(capacity, sizeof(*slots));
	if (!slots)
		return false;
	struct region old = *region;
	region->slots = slots;
	region->capacity = capacity;
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].block)
			*probe(region, old.slots[i].block->offset) = old.slots[i];
	free(old.slots);
	return true;
}

/* The region's block at `offset`, which may lie outside it. NULL without memory. */
static struct block *block_at(struct blocks *blocks, uint32_t region_index, int64_t offset)
{
	struct region *region = &blocks->regions.items[region_index];
	if (region->count >= region->capacity / 4 * 3 && !grow_region(region))
		return NULL;
	struct slot *slot = probe(region, offset);
	if (slot->block)
		return slot->block;

	bool inside = offset >= 0 && (uint64_t)offset < region->size;
	struct block *block = new_block(blocks, offset, inside ? BLOCK_UNDECODED : BLOCK_ELSEWHERE);
	if (block) {
		block->details = region_index;
		*slot = (struct slot){ (uint32_t)offset, block };
		region->count++;
	}
	return block;
}

static bool out_of_memory(struct blocks *blocks)
{
	blocks->failed = true;
	return false;
}

static bool look_up(struct blocks *blocks, uint64_t address, struct spot *spot)
{
	struct target *target = blocks_target(blocks, address);
	if (target->address == address && target->view == blocks->view && target->spot.block) {
		*spot = target->spot;
		return true;
	}

	struct code_span span;
	if (blocks->blind || !images_code(blocks->images, &blocks->context, address, &span))
		return false;
	struct table_entry *number = table_at(&blocks->region_numbers, (uintptr_t)span.bytes,
					      (uint64_t)span.size << 2 | blocks->width / 32);
	if (!number)
		return out_of_memory(blocks);
	if (!number->value) {
		if (!array_push(&blocks->regions,
				(struct region){ span.bytes, span.size, blocks->width }))
			return out_of_memory(blocks);
		number->value = blocks->regions.count;
	}
	struct block *block =
		block_at(blocks, number->value - 1, (int64_t)(address - span.address));
	if (!block)
		return out_of_memory(blocks);
	*spot = (struct spot){ block, span.address };
	*target = (struct target){ address, blocks->view, *spot };
	return true;
}

/* What a block's instructions have done to the stack so far. */
struct stack_history {
	bool switched;
	enum stack_use last;
	uint16_t popped; /* registers */
};

static void note_stack_use(struct stack_history *history, const struct instruction *instruction)
{
	if (instruction->stack_use == STACK_UNTOUCHED)
		return;
	history->last = instruction->stack_use;
	if (history->last == STACK_LOAD_POINTER || history->last == STACK_LEAVE)
		history->switched = history->last == STACK_LOAD_POINTER;
	if (history->last == STACK_POP && instruction->operand >= 0)
		history->popped |= BIT(instruction->operand);
}

static enum stack_trick find_trick(const struct stack_history *history,
				   const struct instruction *last)
{
	bool returns = last->kind == INSTRUCTION_RETURN;
	if (!returns && last->kind != INSTRUCTION_INDIRECT_JUMP)
		return TRICK_NONE;
	if (returns && history->last == STACK_PUSH)
		return TRICK_PUSHED_TARGET;
	if (history->switched)
		return TRICK_NEW_STACK;
	if (returns)
		return history->last == STACK_STORE_TOP ? TRICK_REPLACED_TARGET : TRICK_NONE;
	return last->operand >= 0 && history->popped & BIT(last->operand) ? TRICK_POPPED_TARGET
									  : TRICK_NONE;
}

/* Where there is no PTWRITE, programs jump over this mark and spell a payload in 64 branches. */
static bool jumps_over_ptwrite_mark(const struct instruction *last, const uint8_t *after,
				    size_t size)
{
	static const char mark[] = "\x0f\x0bperf,ptwrite  ";
	const size_t length = sizeof(mark) - 1;
	return last->kind == INSTRUCTION_JUMP && last->displacement == (int32_t)length &&
	       size >= length && memcmp(after, mark, length) == 0;
}

static enum block_kind sprint_kind(const struct instruction *last)
{
	static const uint8_t kinds[] = {
		[INSTRUCTION_PLAIN] = BLOCK_FALL_THROUGH,
		[INSTRUCTION_CONDITIONAL] = BLOCK_CONDITIONAL,
		[INSTRUCTION_JUMP] = BLOCK_JUMP,
		[INSTRUCTION_CALL] = BLOCK_CALL,
		[INSTRUCTION_RETURN] = BLOCK_RETURN,
		[INSTRUCTION_INDIRECT_JUMP] = BLOCK_INDIRECT_JUMP,
		[INSTRUCTION_INDIRECT_CALL] = BLOCK_INDIRECT_CALL,
		[INSTRUCTION_FAR] = BLOCK_CAREFUL,
	};
	return kinds[last->kind];
}

static bool link_block(struct blocks *blocks, struct block *block, uint32_t region,
		       const struct instruction *last)
{
	int64_t end = block->offset + block->size;
	bool comes_back = last->kind != INSTRUCTION_JUMP && last->kind != INSTRUCTION_RETURN &&
			  last->kind != INSTRUCTION_INDIRECT_JUMP && last->kind != INSTRUCTION_FAR;
	if (comes_back && !(block->next[0] = block_at(blocks, region, end)))
		return false;
	if (last->kind == INSTRUCTION_PLAIN)
		block->next[1] = block->next[0];
	return !instruction_is_direct(last->kind) ||
	       (block->next[1] = block_at(blocks, region, end + last->displacement));
}

/* False if the block's first instruction does not decode within its span. */
static bool decode_block(struct blocks *blocks, struct block *block, uint64_t address)
{
	if (!array_reserve(&blocks->lengths, UINT8_MAX) || !array_reserve(&blocks->details, 1))
		return out_of_memory(blocks);
	const struct region *region = &blocks->regions.items[block->details];
	const uint8_t *bytes = region->bytes + block->offset;
	size_t left = region->size - (size_t)block->offset, size = 0, count = 0;
	struct block_details details = { .lengths = blocks->lengths.count };
	struct stack_history history = { 0 };

	for (struct instruction next;
	     details.last.kind == INSTRUCTION_PLAIN && size <= MAX_BLOCK_SIZE && size < left &&
	     instruction_decode(bytes + size, left - size, region->width, &next);) {
		details.last = next;
		note_stack_use(&history, &next);
		blocks->lengths.items[details.lengths + count++] = next.length;
		size += next.length;
	}
	if (!count)
		return false;

	const struct instruction *last = &details.last;
	details.trick = find_trick(&history, last);
	details.emulates_ptwrite = jumps_over_ptwrite_mark(last, bytes + size, left - size);
	bool zero_length_call = last->kind == INSTRUCTION_CALL && !last->displacement;
	bool wraps = instruction_is_direct(last->kind) && last->wraps;
	bool ordinary = !details.trick && !details.emulates_ptwrite && !zero_length_call &&
			!wraps && address != blocks->watched;
	enum block_kind kind = ordinary ? sprint_kind(last) : BLOCK_CAREFUL;
	details.promotable = ordinary && instruction_needs_no_packet(last->kind);

	block->size = size;
	if (!link_block(blocks, block, block->details, last))
		return out_of_memory(blocks);
	block->instructions = count;
	block->last_length = last->length;
	block->kind = details.promotable ? BLOCK_CAREFUL : kind;
	block->details = blocks->details.count;
	blocks->details.items[blocks->details.count++] = details;
	blocks->lengths.count += count;
	return true;
}

/* What follows a span differs from process to process, so such an instruction is never kept. */
static bool decode_straddler(struct blocks *blocks, struct spot *spot)
{
	uint64_t address = spot_address(*spot);
	uint8_t bytes[MAX_INSTRUCTION_LENGTH];
	size_t size = images_read(blocks->images, &blocks->context, address, bytes, sizeof(bytes));
	struct block_details *details = &blocks->details.items[STRADDLER_INDEX];
	if (!size || !instruction_decode(bytes, size, blocks->width, &details->last))
		return false;

	uint8_t length = details->last.length;
	blocks->lengths.items[STRADDLER_INDEX] = length;
	blocks->straddler = (struct block){
		.size = length, .instructions = 1, .last_length = length, .kind = BLOCK_CAREFUL
	};
	*spot = (struct spot){ &blocks->straddler, address };
	return true;
}

bool blocks_resolve(struct blocks *blocks, struct spot *spot)
{
	if (spot->block == &blocks->straddler)
		*spot = blocks_unresolved(blocks, spot->bias);
	if (spot->block->kind == BLOCK_ELSEWHERE && !look_up(blocks, spot_address(*spot), spot))
		return false;
	return spot->block->kind != BLOCK_UNDECODED ||
	       decode_block(blocks, spot->block, spot_address(*spot)) ||
	       (!blocks->failed && decode_straddler(blocks, spot));
}

struct spot blocks_direct_target(struct blocks *blocks, struct spot spot)
{
	const struct instruction *last = &block_details(blocks, spot.block)->last;
	if (spot.block->next[1] && !(last->wraps && instruction_is_direct(last->kind)))
		return (struct spot){ spot.block->next[1], spot.bias };

	/* The trace has linear addresses and no segment bases, so take those as 64 KiB aligned. */
	uint64_t start = spot_address(spot), target = start + spot.block->size;
	if (instruction_is_direct(last->kind)) {
		target += last->displacement;
		if (last->wraps)
			target = (start & ~UINT64_C(0xffff)) | (target & 0xffff);
	}
	return blocks_unresolved(blocks, target);
}

void blocks_promote(const struct blocks *blocks, struct block *block)
{
	const struct block_details *details = block_details(blocks, block);
	if (!details->promotable || block->next[1]->kind > BLOCK_CAREFUL)
		return;
	const struct block *next = block->next[1];
	if (next->kind != BLOCK_CAREFUL ||
	    !instruction_needs_no_packet(block_details(blocks, next)->last.kind))
		block->kind = sprint_kind(&details->last);
}
