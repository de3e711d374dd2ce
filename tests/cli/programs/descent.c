/* A recursion that is deeper than the LBRs, and does some work at each level. */
static volatile unsigned sink;

static __attribute__((noinline)) void descend(int depth)
{
	for (int i = 0; i < 10; i++)
		sink += i;
	/* Two call sites, so that the stack is not the same all the way down. */
	if (depth % 3)
		descend(depth - 1); /* NOLINT(bugprone-branch-clone) */
	else if (depth)
		descend(depth - 1);
	for (int i = 0; i < 10; i++)
		sink += i;
}

int main(void)
{
	descend(40);
	descend(25);
	return 0;
}
