/*
 * The packet decoder alone, PEBS blocks included. This lists the packets in `bytes`:
 *
 *	struct ptsynth_packets *packets = ptsynth_packets_create(bytes, size);
 *	const struct ptsynth_packet *packet;
 *	if (packets && ptsynth_packets_sync(packets))
 *		while ((packet = ptsynth_packets_next(packets)))
 *			puts(ptsynth_packet_name(packet->type));
 *	ptsynth_packets_destroy(packets);
 *
 * A decoder is for one thread at a time. Later releases add types, and members at a packet's end.
 */
#ifndef PTSYNTH_PACKET_H
#define PTSYNTH_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each comment says what `value` and `detail` hold. What it does not name is 0. */
enum ptsynth_packet_type {
	PTSYNTH_PACKET_BAD, /* a byte that begins no packet; value: that byte */
	PTSYNTH_PACKET_PAD,
	PTSYNTH_PACKET_TNT, /* value: the bits, the oldest highest; detail: how many */
	PTSYNTH_PACKET_TIP, /* value: the compressed IP; detail: IPBytes, 0 if there is no IP */
	PTSYNTH_PACKET_TIP_PGE, /* the same */
	PTSYNTH_PACKET_TIP_PGD, /* the same */
	PTSYNTH_PACKET_FUP, /* the same */
	PTSYNTH_PACKET_MODE_EXEC, /* value: 16, 32 or 64; detail: the interrupt flag */
	PTSYNTH_PACKET_MODE_TSX, /* value: bit 0 InTX, bit 1 TXAbort */
	PTSYNTH_PACKET_PIP, /* value: CR3; detail: NR, set in a guest */
	PTSYNTH_PACKET_VMCS, /* value: its address */
	PTSYNTH_PACKET_TSC, /* value: the low 56 bits */
	PTSYNTH_PACKET_TMA, /* value: CTC; detail: the fast counter */
	PTSYNTH_PACKET_MTC, /* value: 8 bits of CTC */
	PTSYNTH_PACKET_CYC, /* value: cycles */
	PTSYNTH_PACKET_CBR, /* value: the core:bus ratio; detail: the byte after it */
	PTSYNTH_PACKET_PSB,
	PTSYNTH_PACKET_PSBEND,
	PTSYNTH_PACKET_OVF,
	PTSYNTH_PACKET_TRACE_STOP,
	PTSYNTH_PACKET_MNT, /* value: the payload */
	PTSYNTH_PACKET_PTW, /* value: the payload; detail: its bytes, 4 or 8 */
	PTSYNTH_PACKET_EXSTOP,
	PTSYNTH_PACKET_MWAIT, /* value: the payload; bits 7:0 hints, 33:32 extensions */
	PTSYNTH_PACKET_PWRE, /* value: the payload; bit 7 hardware, 11:8 sub-state, 15:12 C-state */
	PTSYNTH_PACKET_PWRX, /* value: the payload; 3:0 deepest, 7:4 last C-state, 11:8 reason */
	PTSYNTH_PACKET_BBP, /* value: the block's type; detail: the bytes of an item, 4 or 8 */
	PTSYNTH_PACKET_BIP, /* value: the item; detail: its id */
	PTSYNTH_PACKET_BEP,
	PTSYNTH_PACKET_CFE, /* value: the vector; detail: the type */
	PTSYNTH_PACKET_EVD, /* value: the payload; detail: the type */
	/* value: 7:0 the triggers, 23:8 the instruction count; detail: bit 0 MULT, 1 has a count */
	PTSYNTH_PACKET_TRIG,
};

struct ptsynth_packet {
	uint64_t value;
	uint16_t detail;
	uint8_t type; /* enum ptsynth_packet_type */
	uint8_t size; /* in bytes */
	uint8_t fup_follows; /* the IP bit of PTW, EXSTOP, BEP, CFE and TRIG */
};

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct ptsynth_packets;

/* The bytes must outlive the decoder, which begins at the first. NULL without memory. */
struct ptsynth_packets *ptsynth_packets_create(const void *bytes, size_t size);
void ptsynth_packets_destroy(struct ptsynth_packets *packets);

/* Skips to the next PSB, where decoding can safely begin. False if there is none. */
bool ptsynth_packets_sync(struct ptsynth_packets *packets);

/* Valid until the next call. NULL where the bytes end, which may be inside a packet. */
const struct ptsynth_packet *ptsynth_packets_next(struct ptsynth_packets *packets);

/* That of the packet that comes next. */
size_t ptsynth_packets_offset(const struct ptsynth_packets *packets);

/* The whole address in the latest TIP, TIP.PGE, TIP.PGD or FUP that had one; 0 after a PSB. */
uint64_t ptsynth_packets_ip(const struct ptsynth_packets *packets);

/* As perf spells it: "TNT", "TIP.PGE", "MODE.Exec". NULL if `type` is none. */
const char *ptsynth_packet_name(unsigned type);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
