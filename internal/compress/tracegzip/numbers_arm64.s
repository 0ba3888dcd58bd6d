//go:build !purego

// findNumbersNEON follows findNumbersGo. NEON has no instruction that collects one bit from each
// byte. So each byte keeps only the bit for its place, and adjacent bytes are added up. One look-up
// classifies a byte, with digits in the low half and colons in the high half, so that both masks
// share those additions.
//
// It reads from p to less than numberGroup bytes after end. It writes one entry more than it finds.

#include "go_asm.h"
#include "textflag.h"

#define NEXT       R0 // points to the byte at POSITION
#define POSITION   R1
#define END        R2
#define STARTS     R3
#define COUNT      R4
#define COLONS     R5
#define DIGITS     R6
#define LASTCOLONS R7
#define LASTDIGITS R8
#define FOUND      R9

// The class of each byte from the dot on. A look-up of any other byte gives zero.
DATA classes<>+0(SB)/8, $0x0f0f0f0f0f0f000f
DATA classes<>+8(SB)/8, $0x000000f00f0f0f0f
GLOBL classes<>(SB), RODATA|NOPTR, $16

#define CLASSIFY(v) \
	VSUB V16.B16, v.B16, v.B16   \
	VTBL v.B16, [V17.B16], v.B16 \
	VAND V18.B16, v.B16, v.B16

// TAKE writes the position of the lowest bit of FOUND, and clears that bit. It counts the position only if
// there was a bit, which is cheaper than a branch.
#define TAKE \
	RBIT FOUND, R10              \
	CLZ  R10, R10                \
	ADD  POSITION, R10                  \
	MOVW R10, (STARTS)(COUNT<<2) \
	SUBS $1, FOUND, R10          \
	CINC HS, COUNT, COUNT        \
	AND  R10, FOUND

// func findNumbersNEON(in *input, p, end int, starts []uint32) int
TEXT ·findNumbersNEON(SB), NOSPLIT, $0-56
	MOVD  in+0(FP), NEXT
	MOVD  p+8(FP), POSITION
	MOVD  end+16(FP), END
	MOVD  starts_base+24(FP), STARTS
	ADD   POSITION, NEXT
	SUB   END, POSITION, R10
	AND   $(const_numberGroup-1), R10
	ADD   R10, END
	VMOVI $0x2e, V16.B16              // dots
	MOVD  $classes<>(SB), R10
	VLD1  (R10), [V17.B16]
	MOVD  $0x88442211, R10
	VDUP  R10, V18.S4
	MOVD  $0, COUNT
	MOVD  $0, LASTCOLONS
	MOVD  $0, LASTDIGITS

group:
	VLD1.P 64(NEXT), [V0.B16, V1.B16, V2.B16, V3.B16]
	CLASSIFY(V0)
	CLASSIFY(V1)
	CLASSIFY(V2)
	CLASSIFY(V3)
	VADDP  V1.B16, V0.B16, V0.B16
	VADDP  V3.B16, V2.B16, V2.B16
	VADDP  V2.B16, V0.B16, V0.B16

	// Each byte now stands for four. Join the low halves of each pair, and the high halves.
	VUZP1 V0.B16, V0.B16, V1.B16
	VUZP2 V0.B16, V0.B16, V2.B16
	VMOV  V1.B16, V3.B16
	VSLI  $4, V2.B16, V1.B16
	VSRI  $4, V3.B16, V2.B16
	VMOV  V1.D[0], DIGITS
	VMOV  V2.D[0], COLONS

	EXTR $63, LASTCOLONS, COLONS, FOUND
	EXTR $62, LASTCOLONS, COLONS, R10
	ORR  R10, FOUND
	EXTR $61, LASTCOLONS, COLONS, R10
	ORR  R10, FOUND                      // afterColons
	EXTR $63, LASTDIGITS, DIGITS, R10
	BIC  R10, DIGITS, R10                // firstDigits
	AND  R10, FOUND
	ORR  $0x8080808080808080, FOUND, R10
	MOVD $const_ones, R11
	SUB  R11, R10
	BIC  R10, FOUND                      // the lowest bit of each byte
	MOVD COLONS, LASTCOLONS
	MOVD DIGITS, LASTDIGITS

take:
	TAKE
	TAKE
	TAKE
	TAKE
	CBNZ FOUND, take
	ADD  $64, POSITION
	CMP  END, POSITION
	BLT  group

	MOVD COUNT, ret+48(FP)
	RET
