//go:build !purego

// guessDistancesAVX2 gives the same result as guessDistancesGo. One field takes a chain of about 70
// cycles, too long for the processor to overlap with many others. So the work is cut into four
// short loops, which pass their results on in the arrays of matcher.scratch.
//
// Some loops work on up to seven fields after the last. The arrays have room for them, and
// they are given the last field's number. The input is read from 32 bytes before a
// number to 32 bytes after its start. A table's index is the top fieldTableBits of a hash.

#include "go_asm.h"
#include "textflag.h"

#define M     R15
#define IN    SI
#define FIELD R10
#define LAST  R9

// The entries of the arrays for the field FIELD+i.
#define NUMBERS(i)    (matcher_numbers+4*i)(M)(FIELD*4)
#define TEXTS(i)      (matcher_texts+4*i)(M)(FIELD*4)
#define SCRATCH(a, i) (matcher_scratch+a+4*i)(M)(FIELD*4)
#define DIGITS(i)     (matcher_scratch+guessScratch_digits+8*i)(M)(FIELD*8)

#define FIRST_FIELD \
	MOVL    $1, FIELD \
	PCALIGN $32

#define NEXT_FIELDS(n, loop) \
	ADDQ $n, FIELD   \
	CMPQ FIELD, LAST \
	JLE  loop

// TEXT_START is input.numberEnd. Adding one to the mask of digits leaves its lowest bit at the first other byte.
#define TEXT_START(i) \
	MOVL      NUMBERS((i-1)), AX \
	VMOVDQU   (IN)(AX*1), Y0     \
	VPSHUFB   Y0, Y7, Y1         \
	VPCMPEQB  Y0, Y1, Y1         \
	VPMOVMSKB Y1, CX             \
	INCL      CX                 \
	TZCNTL    CX, CX             \
	ADDL      CX, AX             \
	MOVL      AX, TEXTS(i)       \
	MOVQ      -8(IN)(AX*1), AX   \
	MOVQ      AX, DIGITS(i)

// HASHED_TEXT loads the end of a text, with zeros in place of the bytes before the text.
#define HASHED_TEXT(i, text) \
	MOVL    NUMBERS(i), AX                         \
	MOVL    SCRATCH(guessScratch_lengths, i), CX   \
	VMOVDQU (R8)(CX*1), text                       \
	VPAND   -const_hashedText(IN)(AX*1), text, text

// ADD_PAIRS leaves in a the sums of adjacent words, from a and b in turn.
#define ADD_PAIRS(a, b) \
	VPUNPCKHQDQ b, a, Y4 \
	VPUNPCKLQDQ b, a, a  \
	VPADDQ      Y4, a, a

// SWAP is the rest of fieldTable.swap. It sets result to minus the distance.
#define SWAP(table, slots, entries, result) \
	MOVL SCRATCH(slots, 0), AX   \
	MOVL SCRATCH(entries, 0), CX \
	MOVL table(M)(AX*4), result  \
	MOVL CX, table(M)(AX*4)      \
	SUBL CX, result

#define BROADCAST(value, x, y) \
	MOVQ         value, AX \
	VMOVQ        AX, x     \
	VPBROADCASTQ x, y

// func guessDistancesAVX2(m *matcher, last int)
TEXT ·guessDistancesAVX2(SB), NOSPLIT, $0-16
	MOVQ           m+0(FP), M
	MOVQ           last+8(FP), LAST
	MOVQ           matcher_in(M), IN
	LEAQ           ·lastBytes(SB), R8
	VBROADCASTI128 ·digitTable(SB), Y7
	BROADCAST($(const_hashedText<<32+const_hashedText), X8, Y8)
	BROADCAST($const_foldPrimes, X9, Y9)
	VPBROADCASTD   matcher_numbers(M)(LAST*4), Y0
	VMOVDQU        Y0, (matcher_numbers+4)(M)(LAST*4)

	FIRST_FIELD
starts:
	TEXT_START(0)
	TEXT_START(1)
	NEXT_FIELDS(2, starts)

	FIRST_FIELD
lengths:
	VMOVDQU NUMBERS(0), Y0
	VPSUBD  TEXTS(0), Y0, Y0
	VPMINUD Y8, Y0, Y0
	VMOVDQU Y0, SCRATCH(guessScratch_lengths, 0)
	NEXT_FIELDS(8, lengths)

	FIRST_FIELD
hashes:
	// input.sumBefore for four fields, plus their lengths
	HASHED_TEXT(0, Y0)
	HASHED_TEXT(1, Y1)
	HASHED_TEXT(2, Y2)
	HASHED_TEXT(3, Y3)
	ADD_PAIRS(Y0, Y1)
	ADD_PAIRS(Y2, Y3)
	VPERM2I128     $0x21, Y2, Y0, Y1
	VPBLENDD       $0xf0, Y2, Y0, Y0
	VPADDQ         Y1, Y0, Y0
	VBROADCASTI128 TEXTS(0), Y5
	VMOVDQU        NUMBERS(0), X1
	VPSUBD         X5, X1, X1
	VPMOVZXDQ      X1, Y1
	VPADDQ         Y1, Y0, Y0
	VPADDQ         DIGITS(0), Y0, Y1

	// fieldHash, for byText in the low half and for byBoth in the high half
	VPMULLD Y9, Y0, Y0
	VPMULLD Y9, Y1, Y1
	VPHADDD Y1, Y0, Y0
	VPERMQ  $0xd8, Y0, Y0

	VPSRLD       $(32-const_fieldTableBits), Y0, Y1
	VPSLLD       $const_fieldTableBits, Y0, Y0
	VPADDD       Y5, Y0, Y0
	VMOVDQU      X1, SCRATCH(guessScratch_textSlots, 0)
	VEXTRACTI128 $1, Y1, SCRATCH(guessScratch_bothSlots, 0)
	VMOVDQU      X0, SCRATCH(guessScratch_textEntries, 0)
	VEXTRACTI128 $1, Y0, SCRATCH(guessScratch_bothEntries, 0)
	NEXT_FIELDS(4, hashes)

	FIRST_FIELD
swaps:
	SWAP(matcher_byText, guessScratch_textSlots, guessScratch_textEntries, DX)
	SWAP(matcher_byBoth, guessScratch_bothSlots, guessScratch_bothEntries, BX)
	CMPL    BX, $-const_window
	CMOVLCC BX, DX
	ORL     $-const_window, DX
	NEGL    DX
	MOVL    DX, matcher_distances(M)(FIELD*4)
	NEXT_FIELDS(1, swaps)

	VZEROUPPER
	RET
