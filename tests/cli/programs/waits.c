/* Says that it runs, and then waits for ever. */
#include <unistd.h>

int main(void)
{
	return write(1, "x", 1) + pause();
}
