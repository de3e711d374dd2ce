/* The raw payload of a ptwrite, a power event and the like, which has perf's layout. */
#pragma once

#include "base/buffer.h"
#include "recording/recording.h"

/* The attr type of those events. Their config says which one it is. */
#define PAYLOAD_EVENT_TYPE 0x80000000U

/* As perf's `synth` field: " cbr: 30 freq: 3000 MHz (150%) ". */
void payload_text(struct buffer *out, const struct ptsynth_sample *sample);

/* As a member of a JSON object, led by its comma. Nothing for a sample of another event. */
void payload_json(struct buffer *out, const struct ptsynth_sample *sample);

/* What `perf mem record` adds to a sample. Each is 0 if it is not there. */
struct sample_pages {
	uint64_t physical_address, data_page_size, code_page_size;
};

struct sample_pages sample_pages(const struct ptsynth_sample *sample);
