//go:build !purego

// findNumbersAVX512 has the same two loops as findNumbersAVX2, and gives the same result. The first
// loop classifies 64 bytes at a time. The second gathers the numbers of a group with one instruction.
//
// It reads from p to less than numberGroup bytes after end. It writes no more entries than there
// are aligned words in what it reads. There must be no more than chunkSize bytes from p to end.

#include "go_asm.h"
#include "textflag.h"

// The offsets of the bitmaps in the frame, whose size is 2*(8+chunkSize/8). Eight zero bytes precede each.
#define COLONS 8
#define DIGITS (COLONS+const_chunkSize/8+8)

// CLASSIFY stores the bits of the 64 bytes at offset(SI).
#define CLASSIFY(offset) \
	PREFETCHT0 (4096+offset)(SI)               \
	VMOVDQU64  offset(SI), Z0                  \
	VPCMPEQB   Z0, Z6, K1                      \
	KMOVQ      K1, (COLONS+offset/8)(SP)(CX*1) \
	VPSHUFB    Z0, Z7, Z1                      \
	VPCMPEQB   Z0, Z1, K2                      \
	KMOVQ      K2, (DIGITS+offset/8)(SP)(CX*1)

// TAKE stores sixteen offsets as positions.
#define TAKE(offsets, to) \
	VPMOVZXBD offsets, Z3 \
	VPADDD    Z8, Z3, Z3  \
	VMOVDQU32 Z3, to

// func findNumbersAVX512(in *input, p, end int, starts []uint32) int
TEXT ·findNumbersAVX512(SB), 0, $4112-56
	MOVQ            in+0(FP), SI
	MOVQ            p+8(FP), DX
	ADDQ            DX, SI
	MOVQ            end+16(FP), R8
	SUBQ            DX, R8
	ADDQ            $(const_numberGroup-1), R8
	ANDQ            $-const_numberGroup, R8
	SHRQ            $3, R8                     // the size of a bitmap
	MOVL            $':', AX
	VPBROADCASTB    AX, Z6
	VBROADCASTI32X4 ·digitTable(SB), Z7
	XORL            CX, CX
	MOVQ            CX, (COLONS-8)(SP)
	MOVQ            CX, (DIGITS-8)(SP)

	PCALIGN $64
classify:
	CLASSIFY(0)
	CLASSIFY(64)
	CLASSIFY(128)
	CLASSIFY(192)
	ADDQ $const_numberGroup, SI
	ADDQ $32, CX
	CMPQ CX, R8
	JLT  classify

	VPBROADCASTD DX, Z8                  // the position of the group
	MOVL         $const_numberGroup, AX
	VPBROADCASTD AX, Z9
	VPCMPEQB     Y10, Y10, Y10           // -1
	VMOVDQU      ·wordOffsets(SB), Y11
	MOVQ         starts_base+24(FP), DI
	XORL         CX, CX

	PCALIGN $64
extract:
	// Each shift takes the bits that it needs from the word before.
	VMOVDQU    COLONS(SP)(CX*1), Y1
	VMOVDQU    (COLONS-8)(SP)(CX*1), Y2
	VPSHLDQ    $1, Y2, Y1, Y0
	VPSHLDQ    $2, Y2, Y1, Y3
	VPSHLDQ    $3, Y2, Y1, Y4
	VPTERNLOGQ $0xfe, Y4, Y3, Y0                // afterColons = Y0 | Y3 | Y4
	VMOVDQU    DIGITS(SP)(CX*1), Y1
	VPSHLDQ    $1, (DIGITS-8)(SP)(CX*1), Y1, Y3
	VPTERNLOGQ $0x40, Y3, Y1, Y0                // found = afterColons & Y1 &^ Y3

	// Each byte becomes the offset of its first number in the group, by counting the bits below its lowest.
	VPTESTMB      Y0, Y0, K1
	VPADDB        Y10, Y0, Y1
	VPANDN        Y1, Y0, Y0
	VPOPCNTB      Y0, Y0
	VPADDB        Y11, Y0, Y0
	VPCOMPRESSB   Y0, K1, Y0
	KMOVD         K1, AX
	POPCNTL       AX, AX
	TAKE(X0, (DI))
	CMPL          AX, $16
	JGT           many

taken:
	LEAQ   (DI)(AX*4), DI
	VPADDD Z9, Z8, Z8
	ADDQ   $32, CX
	CMPQ   CX, R8
	JLT    extract

	SUBQ starts_base+24(FP), DI
	SHRQ $2, DI
	MOVQ DI, ret+48(FP)
	VZEROUPPER
	RET

many:
	VEXTRACTI128 $1, Y0, X0
	TAKE(X0, 64(DI))
	JMP          taken
