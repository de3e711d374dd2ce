/* What the fuzzers share. scripts/fuzz builds, seeds and runs them. */
#pragma once

#include <stdio.h>

#include "base/compiler.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define require(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))
