//go:build !purego

// guessDistancesNEON follows guessDistancesGo. The loop has no branch but its own, and one field
// does not wait for another, so the processor can work on several at once.
//
// It reads the input from 32 bytes before a number to 32 bytes after its start. A table's index is
// the top fieldTableBits of a hash.

#include "go_asm.h"
#include "textflag.h"

#define IN        R1
#define REMAINING R2 // fields
#define NUMBERS   R3
#define TEXTS     R4
#define DISTANCES R5
#define BYTEXT    R6
#define BYBOTH    R7
#define MASKS     R8
#define PRIMELOW  R9
#define PRIMEHIGH R10
#define NUMBER    R11
#define START     R12 // of the text

// DIGIT_BITS keeps in each byte of v the bit for its place if it is a digit or a dot.
#define DIGIT_BITS(v) \
	VAND  V16.B16, v.B16, V4.B16    \
	VTBL  V4.B16, [V17.B16], V4.B16 \
	VCMEQ V4.B16, v.B16, v.B16      \
	VAND  V18.B16, v.B16, v.B16

// SWAP is table.swap(fieldHash(sum), START). It turns sum into the distance, and changes R19 and R20.
#define SWAP(table, sum) \
	LSR   $32, sum, R19                         \
	MULW  PRIMELOW, sum                         \
	MADDW PRIMEHIGH, sum, R19, sum              \
	LSRW  $(32-const_fieldTableBits), sum, R19  \
	ADDW  sum<<const_fieldTableBits, START, sum \
	MOVWU (table)(R19<<2), R20                  \
	MOVW  sum, (table)(R19<<2)                  \
	SUBW  R20, sum

// func guessDistancesNEON(m *matcher, last int)
TEXT ·guessDistancesNEON(SB), NOSPLIT, $0-16
	MOVD  m+0(FP), R0
	MOVD  last+8(FP), REMAINING
	MOVD  matcher_in(R0), IN
	ADD   $matcher_numbers, R0, NUMBERS
	ADD   $matcher_texts, R0, TEXTS
	ADD   $matcher_distances, R0, DISTANCES
	ADD   $matcher_byText, R0, BYTEXT
	ADD   $matcher_byBoth, R0, BYBOTH
	MOVD  $·lastBytes(SB), MASKS
	MOVD  $const_foldPrimes, PRIMELOW
	LSR   $32, PRIMELOW, PRIMEHIGH
	VMOVI $15, V16.B16
	MOVD  $·digitTable(SB), R13
	VLD1  (R13), [V17.B16]
	MOVD  $0x8040201008040201, R13
	VDUP  R13, V18.D2
	MOVWU (NUMBERS), NUMBER

field:
	// input.numberEnd
	ADD   IN, NUMBER, R13
	VLD1  (R13), [V0.B16, V1.B16]
	DIGIT_BITS(V0)
	DIGIT_BITS(V1)
	VADDP V1.B16, V0.B16, V0.B16
	VADDP V0.B16, V0.B16, V0.B16
	VADDP V0.B16, V0.B16, V0.B16
	VMOV  V0.S[0], R13
	MVNW  R13, R13
	RBITW R13, R13
	CLZW  R13, R13
	ADD   R13, NUMBER, START

	// input.sumBefore, plus the length of the text
	MOVWU.W 4(NUMBERS), NUMBER
	SUB     START, NUMBER, R14
	MOVD    $const_hashedText, R13
	CMP     R13, R14
	CSEL    LT, R14, R13, R13
	ADD     MASKS, R13
	VLD1    (R13), [V2.B16, V3.B16]
	ADD     IN, NUMBER, R13
	SUB     $const_hashedText, R13
	VLD1    (R13), [V0.B16, V1.B16]
	VAND    V2.B16, V0.B16, V0.B16
	VAND    V3.B16, V1.B16, V1.B16
	VADD    V1.D2, V0.D2, V0.D2
	VADDP   V0.D2, V0.D2, V0.D2
	VMOV    V0.D[0], R13
	ADD     R13, R14

	ADD  IN, START, R13
	MOVD -8(R13), R15
	ADD  R14, R15
	SWAP(BYTEXT, R14)
	SWAP(BYBOTH, R15)
	SUBW $1, R14
	SUBW $1, R15
	CMPW $const_window, R15
	CSEL LO, R15, R14, R14
	AND  $(const_window-1), R14
	ADD  $1, R14

	MOVW.W START, 4(TEXTS)
	MOVW.W R14, 4(DISTANCES)
	SUBS   $1, REMAINING
	BGT    field
	RET
