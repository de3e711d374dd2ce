/*
 * In round N of 20, BX is N, general register R (as instructions number them) is R << 56 | N,
 * XMMn is n << 48 | N below its complement, and the program loads cells[N] and stores the next.
 */
__asm__(".globl _start, cells, the_load, the_store\n"
	".lcomm cells, 8 * 32\n"
	"_start: mov $1, %ebx\n"
	"next_round:\n"
	".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movabs $\\n << 48, %rax; or %rbx, %rax; movq %rax, %xmm\\n\n"
	"	not %rax; pinsrq $1, %rax, %xmm\\n\n"
	".endr\n"
	".macro fill register, number\n"
	"	movabs $\\number << 56, \\register; or %rbx, \\register\n"
	".endm\n"
	"	fill %rax, 0; fill %rcx, 1; fill %rdx, 2; fill %rbp, 5; fill %rsi, 6; fill %rdi, "
	"7\n"
	".irp n, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	fill %r\\n, \\n\n"
	".endr\n"
	"	jmp the_load; ud2\n"
	"the_load: test %rax, cells(, %rbx, 8)\n"
	"the_store: mov %rax, cells + 8(, %rbx, 8)\n"
	"	inc %ebx; cmp $20, %ebx; jbe next_round\n"
	"	mov $60, %eax; xor %edi, %edi; syscall\n");
