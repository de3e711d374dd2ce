// An exception passes a handler of another type at each level of a recursion. clang puts that
// handler's landing pad right after the call of __cxa_throw, where it looks like a return address.
static volatile int sink;

[[gnu::noinline]] static int descend(int depth)
{
	if (!depth)
		throw 1;
	try {
		int result = descend(depth - 1);
		sink = result;
		return result;
	} catch (double) {
		return 2;
	}
}

int main(int count, char **)
{
	try {
		descend(count + 2);
	} catch (int) {
		sink = 0;
	}
}
