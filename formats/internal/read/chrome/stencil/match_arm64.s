//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// These loops take the same steps as those for amd64, with two NEON registers for each 32 bytes.

// The 32 bytes from offset 32-n on keep the first n bytes of a pair of registers.
DATA keep<>+0(SB)/8, $-1
DATA keep<>+8(SB)/8, $-1
DATA keep<>+16(SB)/8, $-1
DATA keep<>+24(SB)/8, $-1
GLOBL keep<>(SB), RODATA|NOPTR, $64

// ENDS sets those bytes of later to 0xff where text has a closing brace and later an opening one.
#define ENDS(text, later) \
	VCMEQ V16.B16, text, V6.B16 \
	VCMEQ V17.B16, later, later \
	VAND  V6.B16, later, later

// DROP_DIGITS replaces digits with zero bytes.
#define DROP_DIGITS(text) \
	VSUB  V18.B16, text, V6.B16   \
	VUMIN V19.B16, V6.B16, V7.B16 \
	VCMEQ V6.B16, V7.B16, V6.B16  \
	VBIT  V6.B16, V20.B16, text

// HASH adds text to hash: each 32-bit lane is multiplied by 33 first.
#define HASH(text, hash) \
	VSHL $5, hash, V6.S4  \
	VADD text, hash, hash \
	VADD V6.S4, hash, hash

// func hashEvents(keys *[runLength]key, text []byte, pos, stop, gap int, buckets *buckets) int
//
// R0 is the next key, R1 the event, R2 the end of the text, R3 the stop, R4 the gap and R7 the count.
TEXT ·hashEvents(SB), NOSPLIT, $0-72
	MOVD keys+0(FP), R0
	MOVD text_base+8(FP), R1
	MOVD text_len+16(FP), R2
	MOVD pos+32(FP), R8
	MOVD stop+40(FP), R3
	ADD  R1, R2
	ADD  R1, R3
	ADD  R8, R1
	MOVD gap+48(FP), R4
	MOVD buckets+56(FP), R5
	MOVD $keep<>+32(SB), R6
	MOVD ZR, R7

	VMOVI $0x7d, V16.B16 // '}'
	VMOVI $0x7b, V17.B16 // '{'
	VMOVI $0x30, V18.B16 // '0'
	VMOVI $9, V19.B16
	VMOVI $0, V20.B16
	MOVD  $0x40100401, R8
	VDUP  R8, V21.S4

event:
	CMP   R3, R1
	BHS   done
	ADD   $const_longest, R1, R9
	CMP   R2, R9
	CSEL  HI, R2, R9, R9
	MOVD  R1, R8
	VMOVI $0, V0.B16
	VMOVI $0, V1.B16

	// Hash the text without its digits, up to the event's end. NEON cannot collect one bit of each
	// byte. Instead, each of four neighbours keeps a different bit, and adding them leaves two bits
	// for each byte in R10.
scan:
	ADD   R4, R8, R10
	VLD1  (R8), [V2.B16, V3.B16]
	VLD1  (R10), [V4.B16, V5.B16]
	ENDS(V2.B16, V4.B16)
	ENDS(V3.B16, V5.B16)
	VAND  V21.B16, V4.B16, V4.B16
	VAND  V21.B16, V5.B16, V5.B16
	VADDP V5.B16, V4.B16, V4.B16
	VADDP V4.B16, V4.B16, V4.B16
	VMOV  V4.D[0], R10
	DROP_DIGITS(V2.B16)
	DROP_DIGITS(V3.B16)
	CBNZ  R10, ended
	HASH(V2.S4, V0.S4)
	HASH(V3.S4, V1.S4)
	ADD   $32, R8
	CMP   R9, R8
	BLO   scan
	B     done

ended:
	RBIT R10, R10
	CLZ  R10, R10
	LSR  $1, R10
	SUB  R10, R6, R11
	VLD1 (R11), [V4.B16, V5.B16]
	VAND V4.B16, V2.B16, V2.B16
	VAND V5.B16, V3.B16, V3.B16
	HASH(V2.S4, V0.S4)
	HASH(V3.S4, V1.S4)
	ADD  R10, R8
	ADD  R4, R8      // the next event
	SUB  R1, R8, R9  // this one's length

	VSHL    $3, V1.S4, V6.S4
	VADD    V1.S4, V0.S4, V0.S4
	VADD    V6.S4, V0.S4, V0.S4
	VMOV    V0.D[0], R10
	VMOV    V0.D[1], R11
	CRC32CX R10, R9, R10
	CRC32CX R11, R10, R10

	MOVW R10, key_hash(R0)
	MOVW R9, key_length(R0)
	AND  $((1<<const_bucketBits)-1), R10
	ADD  R10<<2, R5, R10
	PRFM (R10), PLDL1KEEP
	ADD  $key__size, R0
	ADD  $1, R7
	MOVD R8, R1
	CMP  $const_runLength, R7
	BLO  event

done:
	MOVD R7, ret+64(FP)
	RET

// FIRST_ENTRY sets R9 to the offset of the first entry in the bucket of the hash in R6.
#define FIRST_ENTRY \
	AND   $((1<<const_bucketBits)-1), R6, R9 \
	MOVWU (R4)(R9<<2), R9

// COMPARE sets bits in V0 if text does not fit stencil. A byte must exceed the stencil's low seven
// bits by 0, or if the high bit is set, by no more than leads to a '9'.
#define COMPARE(text, stencil) \
	VAND   V16.B16, stencil, V6.B16  \
	VCMTST V17.B16, stencil, stencil \
	VSUB   V6.B16, text, text        \
	VSUB   V6.B16, V18.B16, V6.B16   \
	VAND   stencil, V6.B16, V6.B16   \
	VUMAX  V6.B16, text, text        \
	VEOR   V6.B16, text, text        \
	VORR   text, V0.B16, V0.B16

// COMPARE_AT compares the 32 bytes at offset of the event in R1 with those of the stencil in R10.
#define COMPARE_AT(offset) \
	ADD  offset, R1, R13         \
	ADD  offset, R10, R14        \
	VLD1 (R13), [V2.B16, V3.B16] \
	VLD1 (R14), [V4.B16, V5.B16] \
	COMPARE(V2.B16, V4.B16)      \
	COMPARE(V3.B16, V5.B16)

// JOIN replaces the values of eight digits with their number. It joins them in twos, fours and
// eights.
#define JOIN(digits) \
	MUL R19, digits                 \
	LSR $8, digits                  \
	AND $0x00ff00ff00ff00ff, digits \
	MUL R20, digits                 \
	LSR $16, digits                 \
	AND $0x0000ffff0000ffff, digits \
	MUL R21, digits                 \
	LSR $32, digits

// WHOLE stores the whole number of a place at an index of the hit's wholes, and sets R15 to where the
// number ends. The number is the 16 bytes before that, masked to the values of its digits. R10 points
// to the masks.
#define WHOLE(place, index) \
	MOVHU (masks_ends+2*place)(R10), R15           \
	ADD   R1, R15                                  \
	LDP   -16(R15), (R11, R12)                     \
	LDP   (masks_wholes+16*place)(R10), (R13, R14) \
	AND   R13, R11                                 \
	AND   R14, R12                                 \
	JOIN(R11)                                      \
	JOIN(R12)                                      \
	MADD  R22, R12, R11, R11                       \
	MOVD  R11, (Hit_wholes+8*index)(R0)

// DECIMALS stores the three decimals that follow the point at R15. They are joined like a number of
// four digits whose first is 0.
#define DECIMALS(place) \
	MOVWU 1(R15), R11                        \
	MOVWU (masks_decimals+4*place)(R10), R12 \
	AND   R12, R11                           \
	MUL   R19, R11                           \
	ANDW  $0x00ff00ff, R11                   \
	MULW  R20, R11                           \
	LSRW  $16, R11                           \
	MOVW  R11, (Hit_thousandths+4*place)(R0)

// func fitEvents(hits *[runLength]Hit, text []byte, keys []key, buckets *buckets, entries []byte) int
//
// R0 is the event's hit, R1 the event, R2 its key, R3 the end of the keys, R6 its hash and R7 its
// length.
TEXT ·fitEvents(SB), NOSPLIT, $0-96
	MOVD hits+0(FP), R0
	MOVD text_base+8(FP), R1
	MOVD keys_base+32(FP), R2
	MOVD keys_len+40(FP), R3
	ADD  R3<<3, R2, R3
	MOVD buckets+56(FP), R4
	MOVD entries_base+64(FP), R5

	VMOVI $0x7f, V16.B16
	VMOVI $0x80, V17.B16
	VMOVI $0x39, V18.B16 // '9'
	MOVD  $((10<<8)+1), R19
	MOVD  $((100<<16)+1), R20
	MOVD  $((10000<<32)+1), R21
	MOVD  $100000000, R22

event:
	CMP R3, R2
	BHS done

	// Fetch the start of a later event's stencil.
	ADD   $(const_fetchAhead*key__size), R2, R6
	CMP   R3, R6
	CSEL  HS, R2, R6, R6
	MOVWU key_hash(R6), R6
	FIRST_ENTRY
	ADD   R5, R9
	PRFM  (R9), PLDL1KEEP
	PRFM  64(R9), PLDL1KEEP
	PRFM  128(R9), PLDL1KEEP
	PRFM  192(R9), PLDL1KEEP

	MOVWU key_hash(R2), R6
	MOVWU key_length(R2), R7
	ADD   R7, R1, R8 // the next event
	MOVBU (R8), R9
	CMP   $0x7b, R9  // '{'
	BNE   done
	FIRST_ENTRY

entry:
	CBZ   R9, done
	ADD   R5, R9
	MOVWU header_hash(R9), R10
	CMP   R6, R10
	BNE   other
	MOVHU header_length(R9), R10
	CMP   R7, R10
	BNE   other

	// The last 32 bytes overlap those before them.
	VMOVI $0, V0.B16
	ADD   $header__size, R9, R10
	SUB   $32, R7, R12
	MOVD  ZR, R11

compare:
	COMPARE_AT(R11)
	ADD  $32, R11
	CMP  R12, R11
	BLT  compare
	COMPARE_AT(R12)
	VMOV V0.D[0], R11
	VMOV V0.D[1], R12
	ORR  R12, R11
	CBNZ R11, other

	MOVWU header_number(R9), R11
	MOVW  R11, Hit_Stencil(R0)
	MOVHU header_withPlaces(R9), R11
	CBZ   R11, hit

	ADD R7, R10
	WHOLE(const_Start, 0)
	DECIMALS(const_Start)
	WHOLE(const_ID, 1)
	WHOLE(const_Duration, 2)
	DECIMALS(const_Duration)
	WHOLE(const_Correlation, 3)

hit:
	ADD  $Hit__size, R0
	ADD  $key__size, R2
	MOVD R8, R1
	B    event

other:
	MOVWU header_next(R9), R9
	B     entry

done:
	MOVD keys_base+32(FP), R0
	SUB  R0, R2
	LSR  $3, R2
	MOVD R2, ret+88(FP)
	RET
