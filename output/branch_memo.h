/*
 * Remembers the text of whole branches, in front of the memo of single addresses. A branch has one
 * slot, which holds both its key and its text, so recalling it takes no search and follows no
 * pointer. Two branches that share a slot take turns in it, and a text that is too long is not
 * kept.
 */
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "recording/timeline.h"

#define BRANCH_SLOT_BITS 14
#define BRANCH_TEXT 208
/* So much is always copied, which spares a jump that depends on the size. */
#define SHORT_BRANCH_TEXT 144

/*
 * The addresses lie apart. Side by side, the compiler would fetch them from a sample in one load,
 * which has to wait until the two stores that just wrote them have reached the cache.
 */
struct branch_key {
	uint64_t from;
	const struct space *user, *kernel;
	uint64_t style; /* all else that the text depends on; never 0 */
	uint64_t to;
};

static inline struct branch_key branch_key(const struct ptsynth_context *context, uint64_t from,
					   uint64_t to, uint64_t style)
{
	return (struct branch_key){ from, context->user, context->kernel, style, to };
}

struct branch_slot {
	struct branch_key key;
	size_t size;
	char text[BRANCH_TEXT];
};

struct branch_memo {
	struct branch_slot slots[1 << BRANCH_SLOT_BITS];
};

/* NULL without memory. */
struct branch_memo *branch_memo_create(void);
void branch_memo_destroy(struct branch_memo *memo);

static ALWAYS_INLINE struct branch_slot *branch_slot(struct branch_memo *memo,
						     const struct branch_key *key)
{
	uint64_t hash = hash_words(key->from + (uintptr_t)key->user, key->to);
	return &memo->slots[hash >> (64 - BRANCH_SLOT_BITS)];
}

static ALWAYS_INLINE bool branch_recall(struct branch_memo *memo, const struct branch_key *key,
					struct buffer *out)
{
	const struct branch_slot *slot = branch_slot(memo, key);
	const struct branch_key *kept = &slot->key;
	if (unlikely(kept->from != key->from || kept->to != key->to || kept->user != key->user ||
		     kept->kernel != key->kernel || kept->style != key->style))
		return false;
	char *room = buffer_room(out, BRANCH_TEXT);
	if (unlikely(!room))
		return false;
	out->size += slot->size;
	memcpy(room, slot->text, SHORT_BRANCH_TEXT);
	if (slot->size > SHORT_BRANCH_TEXT)
		memcpy(room + SHORT_BRANCH_TEXT, slot->text + SHORT_BRANCH_TEXT,
		       BRANCH_TEXT - SHORT_BRANCH_TEXT);
	return true;
}

/* Keeps what `out` holds from `start` on. */
static inline void branch_keep(struct branch_memo *memo, const struct branch_key *key,
			       const struct buffer *out, size_t start)
{
	size_t size = out->size - start;
	if (out->failed || size > BRANCH_TEXT)
		return;
	struct branch_slot *slot = branch_slot(memo, key);
	slot->key = *key;
	slot->size = size;
	memcpy(slot->text, out->bytes + start, size);
}
