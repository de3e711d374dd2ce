/*
 * The graph of basic blocks. Each block is decoded once and points to its two successors, so that
 * following a TNT bit is `block = block->next[bit]`.
 *
 * Blocks know their offset in a span of code, not their address, so all processes that map a file
 * share them. Each worker has its own graph. It is only a cache: no result depends on what is in
 * it.
 */
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/table.h"
#include "decoder/instruction.h"
#include "image/images.h"

/* How the sprint gets past a block. It leaves the kinds from BLOCK_CAREFUL on to the careful walk.
 */
enum block_kind {
	BLOCK_CONDITIONAL,
	BLOCK_CALL,
	BLOCK_JUMP,
	BLOCK_FALL_THROUGH, /* was cut for its size */
	BLOCK_RETURN,
	BLOCK_INDIRECT_JUMP,
	BLOCK_INDIRECT_CALL,
	BLOCK_CAREFUL,
	BLOCK_UNDECODED, /* a successor that has not run yet */
	BLOCK_ELSEWHERE, /* stands for an address that must be looked up */
};

struct block {
	/* After the last instruction, and at its direct target. */
	struct block *next[2];
	int64_t offset;
	uint32_t details; /* index of its struct block_details; until then, of its region */
	uint8_t size, instructions;
	uint8_t last_length;
	uint8_t kind; /* enum block_kind */
};

/* What only the careful walk reads. */
struct block_details {
	struct instruction last;
	uint32_t lengths; /* index of its first instruction's */
	uint8_t trick; /* enum stack_trick */
	bool emulates_ptwrite;
	bool promotable; /* a direct branch that may be sprinted once it is known to lead somewhere
			  */
};

/* A block at an address. */
struct spot {
	struct block *block;
	uint64_t bias;
};

static inline uint64_t spot_address(struct spot spot)
{
	return (uint64_t)spot.block->offset + spot.bias;
}

/* Recent answers of blocks_find(), for the targets of indirect branches. */
#define TARGET_BITS 12

struct target {
	uint64_t address;
	uint64_t view;
	struct spot spot;
};

struct blocks {
	struct target targets[1 << TARGET_BITS];
	uint64_t view; /* numbers the address space and mode in which addresses are looked up */
	struct ptsynth_context context;
	unsigned width;
	bool blind; /* there is no code to be had, as in a guest */

	struct images *images;
	uint64_t watched; /* the block at this address is never sprinted; 0 for none */
	bool failed; /* for want of memory */

	struct block anywhere; /* BLOCK_ELSEWHERE at offset 0 */
	struct block straddler; /* the last instruction that lay across two spans */
	ARRAY(struct region) regions;
	struct table region_numbers, views;
	ARRAY(struct block_details) details;
	ARRAY(uint8_t) lengths;
	struct block *spare, *spare_end;
	struct arena arena;
};

/* `blocks` is zeroed. */
bool blocks_init(struct blocks *blocks, struct images *images, uint64_t watched);
void blocks_deinit(struct blocks *blocks);

/* Says what addresses mean from now on. True if spots from before have to be looked up again. */
bool blocks_set_view(struct blocks *blocks, const struct ptsynth_context *context, unsigned width,
		     bool blind);

static inline struct spot blocks_unresolved(struct blocks *blocks, uint64_t address)
{
	return (struct spot){ &blocks->anywhere, address };
}

static inline struct target *blocks_target(struct blocks *blocks, uint64_t address)
{
	return &blocks->targets[(uint32_t)address * 0x9e3779b1U >> (32 - TARGET_BITS)];
}

/* Makes the spot's block a decoded one. False if there is no instruction at its address. */
bool blocks_resolve(struct blocks *blocks, struct spot *spot);

static inline const struct block_details *block_details(const struct blocks *blocks,
							const struct block *block)
{
	return &blocks->details.items[block->details];
}

/* The length of each of its instructions. Valid until the next blocks_resolve(). */
static inline const uint8_t *block_lengths(const struct blocks *blocks, const struct block *block)
{
	return &blocks->lengths.items[block_details(blocks, block)->lengths];
}

/* Where the direct branch that ends the spot's block goes. */
struct spot blocks_direct_target(struct blocks *blocks, struct spot spot);

/*
 * Lets the sprint take a block that needs no packet, if the one after it does or is itself
 * sprinted. So the sprint can never enter an endless loop, and needs no check for one.
 */
void blocks_promote(const struct blocks *blocks, struct block *block);
