#include "image/sort.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

struct key {
	uint64_t value;
	size_t index;
};

static void sort_by_digit(const struct key *from, struct key *to, size_t count, unsigned shift)
{
	size_t places[DIGITS] = { 0 };
	for (size_t i = 0; i < count; i++)
		places[(from[i].value >> shift) % DIGITS]++;
	for (size_t digit = 0, place = 0; digit < DIGITS; digit++) {
		size_t keys = places[digit];
		places[digit] = place;
		place += keys;
	}
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].value >> shift) % DIGITS]++] = from[i];
}

bool sort_by_first_word(void *items, size_t count, size_t item_size)
{
	if (count < 2)
		return true;
	AUTO_FREE struct key *both = calloc(2 * count, sizeof(*both));
	AUTO_FREE uint8_t *original = malloc(count * item_size);
	if (!both || !original)
		return false;
	memcpy(original, items, count * item_size);

	struct key *keys = both, *spare = both + count;
	uint64_t varying = 0;
	for (size_t i = 0; i < count; i++) {
		keys[i] = (struct key){ load_u64(original + i * item_size), i };
		varying |= keys[i].value ^ keys[0].value;
	}
	while (varying) {
		unsigned shift = __builtin_ctzll(varying);
		varying &= ~((uint64_t)(DIGITS - 1) << shift);
		sort_by_digit(keys, spare, count, shift);
		struct key *sorted = spare;
		spare = keys;
		keys = sorted;
	}
	for (size_t i = 0; i < count; i++)
		memcpy((uint8_t *)items + i * item_size, original + keys[i].index * item_size,
		       item_size);
	return true;
}
