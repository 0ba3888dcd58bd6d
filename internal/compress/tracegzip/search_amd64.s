//go:build !purego

// searchAVX2 follows searchGo. The processor cannot predict where a match is found, so each match
// costs one mispredicted branch. Measuring and adding it rarely takes another.
//
// It stops at the end of the block, after which the input has enough padding for a match. See
// tokens_amd64.h for the other bounds.

#include "go_asm.h"
#include "textflag.h"
#include "tokens_amd64.h"

#define BYTES R13 // the eight at P
#define FAR   END

// func searchAVX2(m *matcher, p, stop int)
TEXT ·searchAVX2(SB), NOSPLIT, $0-24
	MOVQ m+0(FP), M
	LOAD_STATE
	MOVQ p+8(FP), P
	MOVQ stop+16(FP), STOP
	CALL tracegzipSearch(SB)
	STORE_STATE
	VZEROUPPER
	RET

// tracegzipSearch searches from P to STOP. It keeps the matcher's state in registers, so that
// matchFieldsAVX2 can call it cheaply.
TEXT tracegzipSearch(SB), NOSPLIT|NOFRAME, $0
	DECQ P

	PCALIGN $64
next:
	INCQ P

try:
	CMPQ  P, STOP
	JGE   return
	LEAQ  (IN)(P*1), DI
	MOVQ  (DI), BYTES
	MOVQ  BYTES, DISTANCE
	IMULQ shortPrime<>(SB), DISTANCE
	SWAP(matcher_short, DISTANCE)
	CMPL  BYTES, (DI)(DISTANCE*1)
	JNE   next

	MOVQ    BYTES, FAR
	IMULQ   prime<>(SB), FAR
	ADDQ    8(DI), FAR
	IMULQ   secondPrime<>(SB), FAR
	SWAP(matcher_long, FAR)
	CMPQ    BYTES, (DI)(FAR*1)
	CMOVQEQ FAR, DISTANCE
	LEAQ    (IN)(DISTANCE*1), THERE
	NEGQ    DISTANCE
	MATCH_LENGTH(long)

measured:
	ADDQ P, END
	CMPQ END, matcher_end(M)
	JGT  pastTheEnd

add:
	SHRQ $8, BYTES
	MOVQ BYTES, CX
	SHORT_INDEX(CX)
	LEAL 1(P), DI
	MOVW DI, matcher_short(M)(CX*2)
	SHRQ $16, BYTES
	SHORT_INDEX(BYTES)
	LEAL 3(P), DI
	MOVW DI, matcher_short(M)(BYTES*2)
	ADD_MATCH
	INCQ matcher_found(M)
	MOVQ DONE, P
	JMP  try

long:
	LONG_MATCH_LENGTH
	JMP measured

	ADD_MATCH_RARE_CASES

pastTheEnd:
	MOVQ matcher_end(M), END
	LEAQ const_minUsefulMatch(P), CX
	CMPQ CX, END
	JLE  add

return:
	RET

DATA secondPrime<>+0(SB)/8, $const_prime2
GLOBL secondPrime<>(SB), RODATA|NOPTR, $8
