/* The kernel's sources of code and names. Each is loaded when it is first asked for. */
#pragma once

#include "image/image.h"

/* What to add to an address in vmlinux, which KASLR moved. */
uint64_t kernel_bias(struct images *images);

/* Empty where there is no kallsyms of the recorded kernel. */
struct symbol_table *kernel_kallsyms(struct images *images);

/* The names of the kernel proper, from vmlinux or kallsyms, and what to add to their addresses. */
struct symbol_table *kernel_symbols(struct images *images, uint64_t *bias);

/* The segments of kcore; zeroed where there is none from the recorded boot. */
const struct elf_file *kernel_kcore(struct images *images);

void kernel_deinit(struct kernel *kernel);
