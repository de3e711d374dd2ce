/* The taken branches of a short piece of control flow, by their offsets in a span of code. */
#pragma once

#include "base/compiler.h"

struct path_branch {
	int64_t from, to;
	uint16_t instructions; /* from the path's start, this one included */
	uint8_t flags;
	uint8_t length;
	bool timed; /* it takes a packet, or comes after one that did */
};

struct path {
	int64_t start, end; /* `end` is after its last instruction */
	int64_t last_target; /* of its last branch, if it has one and is not open */
	uint16_t instructions;
	uint8_t count;
	bool open; /* its last branch goes wherever the trace or the return stack says, not `to` */
	struct path_branch branches[];
};
