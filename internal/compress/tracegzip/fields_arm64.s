//go:build !purego

// matchFieldsNEON follows matchFieldsGo and matcher.addMatch, and compares 64 bytes at a time. It
// leaves new text to the caller.
//
// It reads no further than 320 bytes after the start of a match, for which the padding has room. It
// reads no further back than a distance and 64 bytes before the block, for which the history has
// room. It writes up to 16 tokens more than it adds.

#include "go_asm.h"
#include "textflag.h"

// The matcher's state. R12 to R15 are for scratch.
#define M         R0
#define IN        R1
#define DONE      R2
#define TOKEN     R3  // points to tokens[count]
#define LASTSTART R4
#define LASTTOKEN R5  // points to tokens[lastCount]
#define NUMBERS   R19
#define TEXTS     R20
#define DISTANCES R21
#define TOKENS    R22

// The field and its match.
#define P        R6
#define END      R7
#define DISTANCE R8
#define FIELD    R9
#define LAST     R10
#define NUMBER   R11

#define EQUAL_BITS(here, there) \
	VCMEQ there.B16, here.B16, here.B16 \
	VAND  V16.B16, here.B16, here.B16

// COMPARE sets a bit in R12 for each of the 64 bytes at the address in R12 that differs from the one at the
// distance. Each byte keeps only the bit for its place, and adjacent bytes are added up.
#define COMPARE \
	VLD1  (R12), [V0.B16, V1.B16, V2.B16, V3.B16] \
	SUB   DISTANCE, R12                           \
	VLD1  (R12), [V4.B16, V5.B16, V6.B16, V7.B16] \
	EQUAL_BITS(V0, V4)                            \
	EQUAL_BITS(V1, V5)                            \
	EQUAL_BITS(V2, V6)                            \
	EQUAL_BITS(V3, V7)                            \
	VADDP V1.B16, V0.B16, V0.B16                  \
	VADDP V3.B16, V2.B16, V2.B16                  \
	VADDP V2.B16, V0.B16, V0.B16                  \
	VADDP V0.B16, V0.B16, V0.B16                  \
	VMOV  V0.D[0], R12                            \
	MVN   R12, R12

// LAST_WORDS loads the eight bytes before P into R12, and those at the distance into R13.
#define LAST_WORDS \
	ADD  IN, P, R13    \
	MOVD -8(R13), R12  \
	SUB  DISTANCE, R13 \
	MOVD -8(R13), R13

// func matchFieldsNEON(m *matcher, first, last int) int
TEXT ·matchFieldsNEON(SB), NOSPLIT, $0-32
	MOVD m+0(FP), M
	MOVD first+8(FP), FIELD
	MOVD last+16(FP), LAST
	MOVD matcher_in(M), IN
	MOVD matcher_done(M), DONE
	MOVD matcher_lastStart(M), LASTSTART
	ADD  $matcher_numbers, M, NUMBERS
	ADD  $matcher_texts, M, TEXTS
	ADD  $matcher_distances, M, DISTANCES
	ADD  $matcher_tokens, M, TOKENS
	MOVD matcher_count(M), TOKEN
	ADD  TOKEN<<1, TOKENS, TOKEN
	MOVD matcher_lastCount(M), LASTTOKEN
	ADD  LASTTOKEN<<1, TOKENS, LASTTOKEN
	MOVD $0x8040201008040201, R12
	VDUP R12, V16.D2
	SUB  $1, FIELD

next:
	ADD   $1, FIELD
	CMP   LAST, FIELD
	BGT   return
	MOVWU (NUMBERS)(FIELD<<2), NUMBER
	CMP   NUMBER, DONE
	BGE   next
	MOVWU (TEXTS)(FIELD<<2), P
	SUB   $1, FIELD, R12
	MOVWU (NUMBERS)(R12<<2), R12
	SUB   R12, P, R12
	CMP   $const_longNumber, R12
	BGE   longNumber

text:
	// This is a branch and not a conditional move, so that the comparison need not wait for DONE.
	CMP P, DONE
	BGT partlyDone

	// input.matchLength, with the limit in R14
measure:
	MOVWU (DISTANCES)(FIELD<<2), DISTANCE
	MOVD  P, END
	ADD   $const_maxMatch, P, R14

compare:
	ADD  IN, END, R12
	COMPARE
	RBIT R12, R13
	CLZ  R13, R13
	ADD  R13, END
	CBNZ R12, measured
	CMP  R14, END
	BLT  compare

measured:
	CMP  R14, END
	CSEL GT, R14, END, END
	SUB  P, END, R15
	SUB  DISTANCE, P, R12
	EOR  P, R12
	CMP  $const_longMatch, R15
	CSEL LT, ZR, R12, R12
	CMP  $const_renewalPeriod, R12
	BGE  renew

renewed:
	CMP  NUMBER, R14
	CSEL GT, NUMBER, R14, R14
	CMP  R14, END
	BLT  return
	CMP  $const_minUsefulMatch, R15
	BLT  next

	// matcher.addMatch
add:
	LAST_WORDS
	EOR R13, R12
	CBZ R12, extend
	CLZ R12, R12
	SUB R12>>3, P

extended:
	SUBS DONE, P
	CSEL LT, ZR, P, P // the number of literals

literals:
	ADD    IN, DONE, R12
	VLD1   (R12), [V0.B16]
	VUXTL  V0.B8, V1.H8
	VUXTL2 V0.B16, V2.H8
	VST1   [V1.H8, V2.H8], (TOKEN)
	CMP    $16, P
	BGT    moreLiterals
	ADD    P<<1, TOKEN, LASTTOKEN
	ADD    P, DONE, LASTSTART

	ADD  $const_maxMatch, LASTSTART, R12
	CMP  R12, END
	CSEL GT, R12, END, DONE
	SUB  LASTSTART, DONE, R12
	ADD  $(const_firstLength-const_minMatch), R12
	ADD  $(const_firstDistance-1), DISTANCE
	ADD  DISTANCE<<16, R12
	MOVW R12, (LASTTOKEN)
	ADD  $4, LASTTOKEN, TOKEN

	CMP   NUMBER, DONE
	BGE   next
	MOVWU (TEXTS)(FIELD<<2), P
	B     text

	// The rest is what happens less often.
partlyDone:
	MOVD DONE, P
	B    measure

longNumber:
	ADD   IN, P, R12
	MOVD  -8(R12), R12
	MOVD  $const_prime1, R13
	MUL   R13, R12
	LSR   $(64-const_tableBits), R12
	ADD   $matcher_byDigits, M, R13
	MOVHU (R13)(R12<<1), DISTANCE
	MOVH  P, (R13)(R12<<1)
	SUB   P, DISTANCE
	ORR   $-const_window, DISTANCE
	NEG   DISTANCE, DISTANCE
	LAST_WORDS
	CMP   R12, R13
	BNE   text
	SUB   DONE, P, R12
	CMP   $const_minDigitsMatch, R12
	BLT   text
	MOVD  P, END
	B     add

	// matcher.renew
renew:
	MOVD P, R13
	ADD  $matcher_short, M, R23
	MOVD $const_shortPrime, R24

renewOne:
	MOVD (IN)(R13), R12
	MUL  R24, R12
	LSR  $(64-const_tableBits), R12
	MOVH R13, (R23)(R12<<1)
	ADD  $const_renewalStep, R13
	CMP  END, R13
	BLT  renewOne
	B    renewed

	// input.matchStart
extend:
	ADD  IN, P, R12
	SUB  $64, R12
	COMPARE
	CLZ  R12, R13
	SUB  R13, P
	CBNZ R12, replace
	CMP  LASTSTART, P
	BGT  extend

	// Take the last match back, if this one can replace it.
replace:
	SUB  $const_maxMatch, END, R12
	CMP  R12, P
	CSEL GT, P, R12, R12
	CMP  LASTSTART, R12
	CSEL LE, LASTSTART, DONE, DONE
	CSEL LE, LASTTOKEN, TOKEN, TOKEN
	B    extended

moreLiterals:
	ADD $16, DONE
	ADD $32, TOKEN
	SUB $16, P
	B   literals

return:
	MOVD DONE, matcher_done(M)
	MOVD LASTSTART, matcher_lastStart(M)
	SUB  TOKENS, TOKEN
	LSR  $1, TOKEN
	MOVD TOKEN, matcher_count(M)
	SUB  TOKENS, LASTTOKEN
	LSR  $1, LASTTOKEN
	MOVD LASTTOKEN, matcher_lastCount(M)
	MOVD FIELD, ret+24(FP)
	RET
