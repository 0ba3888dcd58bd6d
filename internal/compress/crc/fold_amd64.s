//go:build !purego

// foldVPCLMUL is the loop of a CRC-32 with 256-bit carry-less multiplication. hash/crc32 has loops
// for 128 and 512 bits only, and on a processor without AVX-512 it is half as fast as this one.
//
// The loop keeps 128 bytes that have the same CRC as all data so far. To move on by 128 bytes, it
// multiplies each 64-bit word by the power of x that moves it that far, and adds the new bytes.
//
// It reads only data, whose length must be a multiple of 128. A prefetch past the end cannot fault.

#include "textflag.h"

#define FOLD(offset, sum) \
	VPCLMULQDQ $0x00, Y4, sum, Y5  \
	VPCLMULQDQ $0x11, Y4, sum, sum \
	VPXOR      offset(SI), Y5, Y5  \
	VPXOR      Y5, sum, sum

// func foldVPCLMUL(folded *[128]byte, data []byte, powers *[2]uint64)
TEXT ·foldVPCLMUL(SB), NOSPLIT, $0-40
	MOVQ           folded+0(FP), DI
	MOVQ           data_base+8(FP), SI
	MOVQ           data_len+16(FP), CX
	MOVQ           powers+32(FP), AX
	VBROADCASTI128 (AX), Y4
	VMOVDQU        (DI), Y0
	VMOVDQU        32(DI), Y1
	VMOVDQU        64(DI), Y2
	VMOVDQU        96(DI), Y3
	JMP            check

	PCALIGN $64
fold:
	PREFETCHT0 2048(SI)
	PREFETCHT0 2112(SI)
	FOLD(0, Y0)
	FOLD(32, Y1)
	FOLD(64, Y2)
	FOLD(96, Y3)
	ADDQ $128, SI

check:
	SUBQ $128, CX
	JGE  fold

	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	VMOVDQU Y2, 64(DI)
	VMOVDQU Y3, 96(DI)
	VZEROUPPER
	RET
