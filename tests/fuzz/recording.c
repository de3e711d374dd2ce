/* Any bytes are refused as a perf.data, or give samples. */
#include "tests/fuzz/fuzzer.h"
#include "tests/unit/memory_trace.h"

static bool take(void *closure, const struct ptsynth_sample *sample)
{
	size_t *count = closure;
	require(sample->kind <= PTSYNTH_GAP && strlen(sample->comm) < SIZE_MAX);
	return ++*count < 10000;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	/* main: call f; jz main; syscall; f: ret */
	static const uint8_t code[] = { 0xe8, 4, 0, 0, 0, 0x74, 0xf9, 0x0f, 0x05, 0xc3 };
	struct memory_trace trace = { bytes, size, .code = code, .code_size = sizeof(code) };
	struct synth_options options = { .kinds = KIND(PTSYNTH_GAP + 1) - 1,
					 .callchains = true,
					 .recorded_callchains = true,
					 .recorded_last_branches = true,
					 .stitch_lbr = true,
					 .callchain_size = 16,
					 .last_branch_count = 8 };
	size_t count = 0;
	memory_trace_decode(&trace, &options, take, &count);
	return 0;
}
