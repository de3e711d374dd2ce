#include "base/array.h"

bool array_grow(void *items_at, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	size_t needed;
	if (__builtin_add_overflow(count, extra, &needed))
		return false;
	size_t wanted = MAX(needed, *capacity * 2 + 4);

	void *items;
	memcpy(&items, items_at, sizeof(items));
	items = reallocarray(items, wanted, item_size);
	if (!items)
		return false;
	memcpy(items_at, &items, sizeof(items));
	*capacity = wanted;
	return true;
}

void array_shrink(void *items_at, size_t *capacity, size_t count, size_t item_size)
{
	void *items;
	memcpy(&items, items_at, sizeof(items));
	if (*capacity <= count + 1 || !(items = reallocarray(items, count + 1, item_size)))
		return;
	memcpy(items_at, &items, sizeof(items));
	*capacity = count + 1;
}
