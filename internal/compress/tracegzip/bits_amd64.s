//go:build !purego

// writeGroupsBMI2 gives the same result as writeGroupsGo. It shifts with BMI2's instructions, which
// take their count from any register and leave the flags alone.
//
// A token is below tokenKinds. coder.encode makes room in the output for the longest codes, and for
// eight bytes more.

#include "go_asm.h"
#include "textflag.h"

// APPEND adds the code of the token at offset(SI) to the bits in AX, and its size to their number in CX.
#define APPEND(offset) \
	MOVWLZX offset(SI), DX                 \
	MOVL    codeTable_values(R8)(DX*4), BX \
	SHLXQ   CX, BX, BX                     \
	ORQ     BX, AX                         \
	ADDB    codeTable_sizes(R8)(DX*1), CL

// func writeGroupsBMI2(w *bitWriter, tokens []token, codes *codeTable) int
TEXT ·writeGroupsBMI2(SB), NOSPLIT, $0-48
	MOVQ w+0(FP), R12
	MOVQ tokens_base+8(FP), SI
	MOVQ tokens_len+16(FP), R9
	LEAQ -8(SI)(R9*2), R9      // the last place for a group
	MOVQ codes+32(FP), R8
	MOVQ bitWriter_out(R12), DI
	ADDQ bitWriter_at(R12), DI
	MOVQ bitWriter_pending(R12), AX
	MOVQ bitWriter_size(R12), R11
	CMPQ SI, R9
	JHI  return

	PCALIGN $64
group:
	MOVQ  AX, R10 // in case the group is too long
	MOVL  R11, CX
	APPEND(0)
	APPEND(2)
	APPEND(4)
	APPEND(6)
	CMPB  CL, $63
	JHI   tooLong
	MOVQ  AX, (DI)
	MOVL  CX, R11
	ANDL  $7, R11
	ANDL  $56, CX
	SHRXQ CX, AX, AX
	SHRL  $3, CX
	ADDQ  CX, DI
	ADDQ  $8, SI
	CMPQ  SI, R9
	JLS   group
	JMP   return

tooLong:
	MOVQ R10, AX

return:
	SUBQ bitWriter_out(R12), DI
	MOVQ DI, bitWriter_at(R12)
	MOVQ AX, bitWriter_pending(R12)
	MOVQ R11, bitWriter_size(R12)
	SUBQ tokens_base+8(FP), SI
	SHRQ $1, SI
	MOVQ SI, ret+40(FP)
	RET
