#include "output/branch_memo.h"

#include <sys/mman.h>

struct branch_memo *branch_memo_create(void)
{
	void *memo = mmap(NULL, sizeof(struct branch_memo), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memo == MAP_FAILED)
		return NULL;
	/* Slots are met in no order, and with small pages most would miss the TLB. */
	madvise(memo, sizeof(struct branch_memo), MADV_HUGEPAGE);
	return memo;
}

void branch_memo_destroy(struct branch_memo *memo)
{
	if (memo)
		munmap(memo, sizeof(*memo));
}
