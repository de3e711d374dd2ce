/*
 * Memory that is about to be used all over, such as a hash table. Left alone, each of its pages
 * would fault twice, when it is first read and when it is first written, and faults are a tenth of
 * a short run.
 */
#pragma once

#include "base/compiler.h"

/* Asks for the pages now, in one go. It is only a hint. */
void pages_prepare(void *memory, size_t size);

/* As calloc(). */
void *pages_allocate(size_t count, size_t size);
