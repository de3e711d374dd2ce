/* Seeded random numbers (SplitMix64), so that a failure comes again. */
#pragma once

#include <stdint.h>

static inline uint64_t random_word(uint64_t *seed)
{
	uint64_t word = *seed += UINT64_C(0x9e3779b97f4a7c15);
	word = (word ^ (word >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ (word >> 27)) * UINT64_C(0x94d049bb133111eb);
	return word ^ (word >> 31);
}

static inline unsigned random_below(uint64_t *seed, unsigned limit)
{
	return random_word(seed) % limit;
}
