#include "decoder/instruction.h"

#include <Zydis/Zydis.h>

enum {
	REGISTER_SP = 4,
	REGISTER_BP = 5
};

#define REX2_PREFIX 0xd5
#define FLAGS_IRET (FLAGS_RETURN | PTSYNTH_FLAG_INTERRUPT)

static void set_branch(struct instruction *instruction, enum instruction_kind kind, unsigned flags)
{
	instruction->kind = kind;
	instruction->flags = flags;
}

/* Zydis's categories are wrong for XBEGIN, XEND, XABORT and UIRET, so go by mnemonic. */
static unsigned far_flags(ZydisMnemonic mnemonic)
{
	switch (mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return FLAGS_CALL | PTSYNTH_FLAG_SYSCALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return FLAGS_RETURN | PTSYNTH_FLAG_SYSCALL;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return FLAGS_CALL | PTSYNTH_FLAG_INTERRUPT;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return FLAGS_IRET;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return FLAGS_CALL | PTSYNTH_FLAG_VM_ENTRY;
	case ZYDIS_MNEMONIC_RSM:
		return FLAGS_JUMP;
	default:
		return 0;
	}
}

static unsigned rm_register(const ZydisDecodedInstruction *decoded)
{
	return decoded->raw.modrm.rm | decoded->raw.rex.B << 3;
}

static void classify_branch(const ZydisDecodedInstruction *decoded, struct instruction *instruction)
{
	bool direct = decoded->raw.imm[0].is_relative;
	/* Of FF's forms, /2 and /4 are near; 9A and EA hold a far pointer. */
	bool near = direct || (decoded->opcode == 0xff && !(decoded->raw.modrm.reg & 1));

	if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL)
		set_branch(instruction,
			   direct ? INSTRUCTION_CALL
			   : near ? INSTRUCTION_INDIRECT_CALL
				  : INSTRUCTION_FAR,
			   FLAGS_CALL);
	else if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP)
		set_branch(instruction,
			   direct ? INSTRUCTION_JUMP
			   : near ? INSTRUCTION_INDIRECT_JUMP
				  : INSTRUCTION_FAR,
			   FLAGS_JUMP);
	else if (decoded->mnemonic == ZYDIS_MNEMONIC_RET)
		set_branch(instruction, decoded->opcode & 8 ? INSTRUCTION_FAR : INSTRUCTION_RETURN,
			   FLAGS_RETURN);
	else if (direct && decoded->mnemonic != ZYDIS_MNEMONIC_XBEGIN)
		set_branch(instruction, INSTRUCTION_CONDITIONAL, FLAGS_CONDITIONAL);
	else if (far_flags(decoded->mnemonic))
		set_branch(instruction, INSTRUCTION_FAR, far_flags(decoded->mnemonic));

	if (direct) {
		instruction->displacement = (int32_t)decoded->raw.imm[0].value.s;
		instruction->wraps = decoded->operand_width == 16;
	}
	if (instruction->kind == INSTRUCTION_INDIRECT_JUMP && decoded->raw.modrm.mod == 3)
		instruction->operand = (int8_t)rm_register(decoded);
}

static bool addresses_top_of_stack(const ZydisDecodedInstruction *decoded)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	return raw->modrm.mod != 3 && rm_register(decoded) == REGISTER_SP &&
	       raw->sib.base == REGISTER_SP && raw->sib.index == REGISTER_SP && !raw->rex.X &&
	       !raw->disp.value;
}

/* From the opcode, because decoding the operands would cost more than all the rest. */
static enum stack_use classify_stack_use(const ZydisDecodedInstruction *decoded, int8_t *popped)
{
	unsigned reg = decoded->raw.modrm.reg | decoded->raw.rex.R << 3, rm = rm_register(decoded);
	bool in_register = decoded->raw.modrm.mod == 3;
	bool rm_is_sp = in_register && rm == REGISTER_SP;

	switch (decoded->opcode) {
	case 0x58 ... 0x5f:
		*popped = (int8_t)((decoded->opcode & 7) | decoded->raw.rex.B << 3);
		return *popped == REGISTER_SP ? STACK_LOAD_POINTER : STACK_POP;
	case 0x8f:
	case 0x9d:
		return STACK_POP;
	case 0x81:
	case 0x83:
		return rm_is_sp ? STACK_ADJUST : STACK_UNTOUCHED;
	case 0x87:
		return rm_is_sp || reg == REGISTER_SP ? STACK_LOAD_POINTER : STACK_UNTOUCHED;
	case 0x89:
		if (rm_is_sp)
			return reg == REGISTER_BP ? STACK_LEAVE : STACK_LOAD_POINTER;
		return addresses_top_of_stack(decoded) ? STACK_STORE_TOP : STACK_UNTOUCHED;
	case 0x8b:
		if (reg != REGISTER_SP)
			return STACK_UNTOUCHED;
		return in_register && rm == REGISTER_BP ? STACK_LEAVE : STACK_LOAD_POINTER;
	case 0x8d:
		if (reg != REGISTER_SP)
			return STACK_UNTOUCHED;
		return rm == REGISTER_BP ? STACK_LEAVE : STACK_ADJUST;
	case 0x94:
		return decoded->raw.rex.B ? STACK_UNTOUCHED : STACK_LOAD_POINTER;
	case 0xc7:
		return addresses_top_of_stack(decoded) ? STACK_STORE_TOP : STACK_UNTOUCHED;
	case 0xc9:
		return STACK_LEAVE;
	default:
		return decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ? STACK_PUSH : STACK_UNTOUCHED;
	}
}

static bool decode_by_zydis(const uint8_t *bytes, size_t size, unsigned width,
			    struct instruction *instruction)
{
	ZydisDecoder decoder;
	if (width == 64)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (width == 32)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);

	ZydisDecodedInstruction decoded;
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
		return false;
	instruction->length = decoded.length;
	if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return true;
	classify_branch(&decoded, instruction);
	if (instruction->kind == INSTRUCTION_PLAIN &&
	    decoded.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
		instruction->stack_use = classify_stack_use(&decoded, &instruction->operand);
	return true;
}

static size_t count_legacy_prefixes(const uint8_t *bytes, size_t size)
{
	static const uint8_t prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					    0x66, 0x67, 0xf0, 0xf2, 0xf3 };
	size_t count = 0;
	while (count < size && memchr(prefixes, bytes[count], sizeof(prefixes)))
		count++;
	return count;
}

/*
 * APX's REX2 prefix stands for a REX and, with its top bit, for the 0F escape. Its other bits only
 * name more registers, so the instruction has the length and the kind of that older spelling.
 */
static bool decode_rex2(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	size_t at = count_legacy_prefixes(bytes, size);
	if (size - at < 3 || bytes[at] != REX2_PREFIX)
		return false;
	uint8_t payload = bytes[at + 1];

	/* JMPABS looks direct, but is made to be patched, and always gives a TIP. */
	if (!(payload & 0x88) && bytes[at + 2] == 0xa1) {
		instruction->length = at + 11;
		set_branch(instruction, INSTRUCTION_INDIRECT_JUMP, FLAGS_JUMP);
		return instruction->length <= size;
	}

	uint8_t older[MAX_INSTRUCTION_LENGTH], rex = 0x40 | (payload & 0xf);
	memcpy(older, bytes, size);
	older[at] = rex;
	older[at + 1] = payload & 0x80 ? 0x0f : rex;
	if (!decode_by_zydis(older, size, 64, instruction))
		return false;
	if (payload & 0x70) {
		instruction->operand = -1;
		if (instruction->stack_use != STACK_PUSH)
			instruction->stack_use = STACK_UNTOUCHED;
	}
	return true;
}

bool instruction_decode(const uint8_t *bytes, size_t size, unsigned width,
			struct instruction *instruction)
{
	*instruction = (struct instruction){ .operand = -1 };
	size = MIN(size, MAX_INSTRUCTION_LENGTH);

	/* ERETS and ERETU, which Zydis 4.0 does not know. */
	if (width == 64 && size >= 4 && (load_u32(bytes) | 1) == 0xca010ff3) {
		instruction->length = 4;
		set_branch(instruction, INSTRUCTION_FAR, FLAGS_IRET);
		return true;
	}
	return decode_by_zydis(bytes, size, width, instruction) ||
	       (width == 64 && decode_rex2(bytes, size, instruction));
}
