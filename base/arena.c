#include "base/arena.h"

#define SMALLEST_PAGE ((size_t)1 << 10)
#define LARGEST_PAGE ((size_t)1 << 20)

struct arena_page {
	struct arena_page *older;
	uint64_t bytes[];
};

static bool add_page(struct arena *arena, size_t needed)
{
	size_t usual = MIN(arena->size + SMALLEST_PAGE, LARGEST_PAGE);
	size_t size = MAX(needed, usual);
	struct arena_page *page = malloc(sizeof(*page) + size);
	if (!page)
		return false;
	page->older = arena->pages;
	*arena = (struct arena){ page, (uint8_t *)page->bytes, size, arena->size + size };
	return true;
}

void *arena_allocate(struct arena *arena, size_t size)
{
	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size = size ? (size + 7) & ~(size_t)7 : 8;
	if (size > arena->left && !add_page(arena, size))
		return NULL;
	void *memory = arena->next;
	arena->next += size;
	arena->left -= size;
	return memset(memory, 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_allocate(arena, size);
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_allocate(arena, length + 1);
	return copy && length ? memcpy(copy, text, length) : copy;
}

void arena_deinit(struct arena *arena)
{
	for (struct arena_page *page = arena->pages, *older; page; page = older) {
		older = page->older;
		free(page);
	}
	*arena = (struct arena){ 0 };
}
