/*
 * Adds up a job's branches into exact counts, in place of a sample for each instruction.
 *
 * The walk hands over whole passages, and a passage that comes again is counted in one step.
 * Instructions are counted in a tree of the calls since the last thing that the thread's stack must
 * see; the tree is then written as the calls, samples and returns that a tour of it would make.
 */
#pragma once

#include "synth/chunk.h"
#include "synth/recipe.h"

struct tallier;

/* NULL without memory. */
struct tallier *tallier_create(const struct recipe *recipe);
void tallier_destroy(struct tallier *tallier);

/* As walk_run(), into the chunk's trail. */
bool tally_run(struct tallier *tallier, struct walk *walk, uint64_t until, struct chunk *chunk);
