//go:build !purego

// These two loops compute a CRC-32 by carry-less multiplication, of 256 and of 512 bits. hash/crc32
// is slower: it has no loop for 256 bits, and in its loop for 512 each product waits for the last.
//
// A loop keeps 256 bytes that have the same CRC as all data so far. To move on by 256 bytes, it
// multiplies each 64-bit word by the power of x that moves it that far, and adds the new bytes.
//
// It reads only data, whose length must be a multiple of 256. A prefetch past the end cannot fault.

#include "go_asm.h"
#include "textflag.h"

// EACH_Y and EACH_Z do something with each register that holds a part of the 256 bytes.
#define EACH_Y(do) \
	do(0, Y0)   \
	do(32, Y1)  \
	do(64, Y2)  \
	do(96, Y3)  \
	do(128, Y4) \
	do(160, Y5) \
	do(192, Y6) \
	do(224, Y7)

#define EACH_Z(do) \
	do(0, Z0)   \
	do(64, Z1)  \
	do(128, Z2) \
	do(192, Z3)

#define LOAD_Y(offset, sum)  VMOVDQU offset(DI), sum
#define LOAD_Z(offset, sum)  VMOVDQU64 offset(DI), sum
#define STORE_Y(offset, sum) VMOVDQU sum, offset(DI)
#define STORE_Z(offset, sum) VMOVDQU64 sum, offset(DI)
#define FETCH(offset, sum)   PREFETCHT0 (2048+offset)(SI)

#define FOLD_Y(offset, sum) \
	VPCLMULQDQ $0x00, Y8, sum, Y9  \
	VPCLMULQDQ $0x11, Y8, sum, sum \
	VPXOR      offset(SI), Y9, Y9  \
	VPXOR      Y9, sum, sum

// The table 0x96 is the exclusive or of three values.
#define FOLD_Z(offset, sum) \
	VPCLMULQDQ $0x00, Z8, sum, Z9  \
	VPCLMULQDQ $0x11, Z8, sum, sum \
	VPTERNLOGQ $0x96, offset(SI), Z9, sum

// func foldAVX2(folded *[foldSize]byte, data []byte)
TEXT ·foldAVX2(SB), NOSPLIT, $0-32
	MOVQ           folded+0(FP), DI
	MOVQ           data_base+8(FP), SI
	MOVQ           data_len+16(FP), CX
	VBROADCASTI128 ·foldPowers(SB), Y8
	EACH_Y(LOAD_Y)
	JMP            check

	PCALIGN $64
fold:
	EACH_Z(FETCH)
	EACH_Y(FOLD_Y)
	ADDQ $const_foldSize, SI

check:
	SUBQ $const_foldSize, CX
	JGE  fold
	EACH_Y(STORE_Y)
	VZEROUPPER
	RET

// func foldAVX512(folded *[foldSize]byte, data []byte)
TEXT ·foldAVX512(SB), NOSPLIT, $0-32
	MOVQ            folded+0(FP), DI
	MOVQ            data_base+8(FP), SI
	MOVQ            data_len+16(FP), CX
	VBROADCASTI32X4 ·foldPowers(SB), Z8
	EACH_Z(LOAD_Z)
	JMP             check

	PCALIGN $64
fold:
	EACH_Z(FETCH)
	EACH_Z(FOLD_Z)
	ADDQ $const_foldSize, SI

check:
	SUBQ $const_foldSize, CX
	JGE  fold
	EACH_Z(STORE_Z)
	VZEROUPPER
	RET
