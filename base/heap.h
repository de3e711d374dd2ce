/* A priority queue of small numbers, each with a time. Ties go to the lower number. */
#pragma once

#include "base/array.h"

struct heap_entry {
	uint64_t time;
	size_t number;
};

struct heap {
	ARRAY(struct heap_entry) entries;
};

static inline bool heap_entry_before(struct heap_entry a, struct heap_entry b)
{
	return ((unsigned __int128)a.time << 64 | a.number) <
	       ((unsigned __int128)b.time << 64 | b.number);
}

/* The first entry, or NULL. */
static inline const struct heap_entry *heap_first(const struct heap *heap)
{
	return heap->entries.count ? heap->entries.items : NULL;
}

/* Room for it has been reserved in `entries`. */
static inline void heap_push(struct heap *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries.items;
	size_t at = heap->entries.count++;
	for (; at && heap_entry_before(entry, entries[(at - 1) / 2]); at = (at - 1) / 2)
		entries[at] = entries[(at - 1) / 2];
	entries[at] = entry;
}

/* Takes the first entry out, and puts `entry` in. The heap is not empty. */
static inline struct heap_entry heap_exchange(struct heap *heap, struct heap_entry entry)
{
	struct heap_entry *entries = heap->entries.items, first = entries[0];
	size_t count = heap->entries.count, at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap_entry_before(entries[child + 1], entries[child]);
		if (!heap_entry_before(entries[child], entry))
			break;
		entries[at] = entries[child];
	}
	entries[at] = entry;
	return first;
}

/* The heap is not empty. */
static inline struct heap_entry heap_pop(struct heap *heap)
{
	return heap_exchange(heap, heap->entries.items[--heap->entries.count]);
}

/* The latest time at which `number`, which is out of the heap and came before it, still does. */
static inline uint64_t heap_lead_ends(const struct heap *heap, size_t number)
{
	const struct heap_entry *first = heap_first(heap);
	return first ? first->time - (first->number < number) : UINT64_MAX;
}
