// Exceptions: through a recursion with cleanups, caught in that recursion, and thrown again.
#define KEEP __attribute__((noinline))

static volatile unsigned sink;

static KEEP void work(int count)
{
	while (count--)
		sink += count;
}

struct Guard {
	~Guard()
	{
		work(100);
	}
};

static KEEP void thrower(int depth)
{
	Guard guard;
	if (!depth)
		throw 1;
	if (depth > 0)
		thrower(depth - 1);
	work(1);
}

// Only the call at depth 2 catches, so the frames above it are of the catcher's own function.
static KEEP void catcher(int depth)
{
	if (!depth) {
		thrower(1);
	} else if (depth != 2) {
		catcher(depth - 1);
	} else {
		try {
			catcher(depth - 1);
		} catch (int) {
			work(100);
			throw;
		}
	}
	work(1);
}

int main()
{
	try {
		catcher(sink + 3);
	} catch (...) {
		work(100);
	}
	work(100);
}
