//go:build !purego

// findNumbersAVX2 gives the same result as findNumbersGo. It has two loops, with no branch that
// depends on the data. The first turns the bytes into two bitmaps on the stack. The second works on
// 256 bits of each at a time, in which each byte stands for eight bytes of input, and so for at
// most one number.
//
// It reads from p to less than numberGroup bytes after end. It writes up to eight
// entries more than it finds. There must be no more than chunkSize bytes from p to end.

#include "go_asm.h"
#include "textflag.h"

// The offsets of the bitmaps in the frame, whose size is 2*(8+chunkSize/8). Eight zero bytes precede each.
#define COLONS 8
#define DIGITS (COLONS+const_chunkSize/8+8)

// CLASSIFY stores the bits of the 32 bytes at offset(SI).
#define CLASSIFY(offset) \
	VMOVDQU   offset(SI), Y0                 \
	VPCMPEQB  Y0, Y6, Y1                     \
	VPMOVMSKB Y1, AX                         \
	MOVL      AX, (COLONS+offset/8)(SP)(CX*1)  \
	VPSHUFB   Y0, Y7, Y1                     \
	VPCMPEQB  Y0, Y1, Y1                     \
	VPMOVMSKB Y1, AX                         \
	MOVL      AX, (DIGITS+offset/8)(SP)(CX*1)

// SHIFTED sets result to the bitmap in bits, moved up by n. before has the word before each word of bits.
#define SHIFTED(n, bits, before, result) \
	VPSLLQ $n, bits, result    \
	VPSRLQ $(64-n), before, Y4 \
	VPOR   Y4, result, result

// TAKE appends the positions of those of the low eight bytes of offsets that have a bit in mask.
#define TAKE(offsets, mask) \
	MOVBLZX   mask, DX                \
	VPSHUFB   (R9)(DX*8), offsets, X3 \
	VPMOVZXBD X3, Y3                  \
	VPADDD    Y8, Y3, Y3              \
	VMOVDQU   Y3, (DI)                \
	POPCNTL   DX, DX                  \
	LEAQ      (DI)(DX*4), DI

#define BROADCAST(value, x, y) \
	MOVL         value, AX \
	VMOVD        AX, x     \
	VPBROADCASTD x, y

// func findNumbersAVX2(in *input, p, end int, starts []uint32) int
TEXT ·findNumbersAVX2(SB), 0, $4112-56
	MOVQ           in+0(FP), SI
	MOVQ           p+8(FP), DX
	ADDQ           DX, SI
	MOVQ           end+16(FP), R8
	SUBQ           DX, R8
	ADDQ           $(const_numberGroup-1), R8
	ANDQ           $-const_numberGroup, R8
	SHRQ           $3, R8                     // the size of a bitmap
	BROADCAST($0x3a3a3a3a, X6, Y6)            // colons
	VBROADCASTI128 ·digitTable(SB), Y7
	XORL           CX, CX
	MOVQ           CX, (COLONS-8)(SP)
	MOVQ           CX, (DIGITS-8)(SP)

	PCALIGN $64
classify:
	PREFETCHT0 4096(SI)
	PREFETCHT0 4160(SI)
	CLASSIFY(0)
	CLASSIFY(32)
	CLASSIFY(64)
	CLASSIFY(96)
	ADDQ $128, SI
	ADDQ $16, CX
	CMPQ CX, R8
	JLT  classify

	BROADCAST(DX, X8, Y8)                  // the position of the group
	BROADCAST($const_numberGroup, X9, Y9)
	BROADCAST($0x0f0f0f0f, X10, Y10)
	VBROADCASTI128 lowestBit<>+0(SB), Y11
	VBROADCASTI128 lowestBit<>+16(SB), Y12
	VMOVDQU        ·wordOffsets(SB), Y13
	VPXOR          Y14, Y14, Y14
	LEAQ           ·setBits(SB), R9
	MOVQ           starts_base+24(FP), DI
	XORL           CX, CX

	PCALIGN $64
extract:
	VMOVDQU COLONS(SP)(CX*1), Y1
	VMOVDQU (COLONS-8)(SP)(CX*1), Y2
	SHIFTED(1, Y1, Y2, Y0)
	SHIFTED(2, Y1, Y2, Y3)
	VPOR    Y3, Y0, Y0
	SHIFTED(3, Y1, Y2, Y3)
	VPOR    Y3, Y0, Y0               // afterColons
	VMOVDQU DIGITS(SP)(CX*1), Y1
	VMOVDQU (DIGITS-8)(SP)(CX*1), Y2
	SHIFTED(1, Y1, Y2, Y3)
	VPANDN  Y1, Y3, Y3               // firstDigits
	VPAND   Y3, Y0, Y0               // found

	// Each byte becomes the offset of its first number in the group.
	VPCMPEQB  Y0, Y14, Y1
	VPMOVMSKB Y1, AX
	NOTL      AX
	VPSRLW    $4, Y0, Y1
	VPAND     Y10, Y0, Y0
	VPAND     Y10, Y1, Y1
	VPSHUFB   Y0, Y11, Y0
	VPSHUFB   Y1, Y12, Y1
	VPMINUB   Y1, Y0, Y0
	VPADDB    Y13, Y0, Y0

	TAKE(X0, AL)
	VPSRLDQ      $8, X0, X1
	TAKE(X1, AH)
	SHRL         $16, AX
	VEXTRACTI128 $1, Y0, X0
	TAKE(X0, AL)
	VPSRLDQ      $8, X0, X1
	TAKE(X1, AH)

	VPADDD Y9, Y8, Y8
	ADDQ   $32, CX
	CMPQ   CX, R8
	JLT    extract

	SUBQ starts_base+24(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+48(FP)
	VZEROUPPER
	RET

// The index of a byte's lowest bit, by its low half and then by its high half. It is 8 if there is none.
DATA lowestBit<>+0(SB)/8, $0x0001000200010008
DATA lowestBit<>+8(SB)/8, $0x0001000200010003
DATA lowestBit<>+16(SB)/8, $0x0405040604050408
DATA lowestBit<>+24(SB)/8, $0x0405040604050407
GLOBL lowestBit<>(SB), RODATA|NOPTR, $32
