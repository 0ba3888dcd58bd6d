//go:build !purego

// These loops need AVX2. Where vectorSize is 64, each reads an event with AVX-512 in a second inner
// loop, which lies after its RET.

#include "go_asm.h"
#include "textflag.h"

// The 32 bytes from offset 32-n on keep the first n bytes of a vector.
DATA keep<>+0(SB)/8, $-1
DATA keep<>+8(SB)/8, $-1
DATA keep<>+16(SB)/8, $-1
DATA keep<>+24(SB)/8, $-1
GLOBL keep<>(SB), RODATA|NOPTR, $64

// The weights of the decimals: 10, 1, 1 and 0 as bytes, and then 10 and 1 as words.
DATA decimals<>+0(SB)/8, $0x0001010a0001010a
DATA decimals<>+16(SB)/8, $0x0001000a0001000a
GLOBL decimals<>(SB), RODATA|NOPTR, $32

#define SPREAD(word, x, y) \
	MOVL         $word, AX \
	VMOVD        AX, x     \
	VPBROADCASTD x, y

// WIDEN copies the low half of z to its high half.
#define WIDEN(y, z) VINSERTI64X4 $1, y, z, z

// HASH adds text to a hash: each 32-bit lane is multiplied by 33 first.
#define HASH(text, hash, spare) \
	VPSLLD $5, hash, spare  \
	VPADDD text, hash, hash \
	VPADDD spare, hash, hash

// COMPARE sets bits in Y0 if the 32 bytes at offset of the event in SI do not fit the stencil of the entry in BX.
// A byte must exceed the stencil's low seven bits by 0, or if the high bit is set, by no more than leads to a '9'.
#define COMPARE(offset) \
	VMOVDQU  header__size(BX)(offset*1), Y1 \
	VMOVDQU  (SI)(offset*1), Y2                 \
	VPAND    Y1, Y12, Y3                        \
	VPCMPGTB Y1, Y14, Y1                        \
	VPSUBB   Y3, Y2, Y2                         \
	VPSUBB   Y3, Y13, Y3                        \
	VPAND    Y1, Y3, Y3                         \
	VPSUBUSB Y3, Y2, Y2                         \
	VPOR     Y2, Y0, Y0

// COMPARE_WIDE is COMPARE for the event's bytes in Z2 and the stencil's in Z1.
#define COMPARE_WIDE \
	VPMOVB2M Z1, K1          \
	VPANDQ   Z1, Z12, Z3     \
	VPSUBB   Z3, Z2, Z2      \
	VPSUBB.Z Z3, Z13, K1, Z3 \
	VPSUBUSB Z3, Z2, Z2      \
	VPORQ    Z2, Z0, Z0

// func hashEvents(keys *[runLength]key, text []byte, pos, stop, gap int, buckets *buckets) int
//
// SI is the event, R8 the end of the text, R9 the stop, R10 the gap and R15 the count.
TEXT ·hashEvents(SB), NOSPLIT, $0-72
	MOVQ keys+0(FP), R13
	MOVQ text_base+8(FP), SI
	MOVQ text_len+16(FP), R8
	MOVQ stop+40(FP), R9
	ADDQ SI, R8
	ADDQ SI, R9
	ADDQ pos+32(FP), SI
	MOVQ gap+48(FP), R10
	MOVQ buckets+56(FP), R11
	LEAQ keep<>+32(SB), R12
	XORL R15, R15

	SPREAD(0x7d7d7d7d, X8, Y8)   // '}'
	SPREAD(0x7b7b7b7b, X9, Y9)   // '{'
	SPREAD(0x46464646, X10, Y10) // moves the digits to the top of the signed bytes
	SPREAD(0x75757575, X11, Y11) // and this is just below them
	CMPQ ·vectorSize(SB), $64
	JNE  event
	WIDEN(Y8, Z8)
	WIDEN(Y9, Z9)
	WIDEN(Y10, Z10)
	WIDEN(Y11, Z11)

event:
	CMPQ    SI, R9
	JAE     done
	LEAQ    const_longest(SI), DX
	CMPQ    DX, R8
	CMOVQHI R8, DX
	MOVQ    SI, DI
	VPXOR   Y0, Y0, Y0
	CMPQ    ·vectorSize(SB), $64
	JEQ     scanWide

	// Hash the text without its digits, up to a closing brace that has an opening one at the right distance.
scan:
	// Another core may have just written the text, so it is fetched early.
	PREFETCHT0 1024(DI)

	VMOVDQU   (DI), Y1
	VPCMPEQB  (DI)(R10*1), Y9, Y2
	VPCMPEQB  Y1, Y8, Y3
	VPAND     Y2, Y3, Y3
	VPMOVMSKB Y3, AX
	VPADDB    Y1, Y10, Y2
	VPCMPGTB  Y11, Y2, Y2
	VPANDN    Y1, Y2, Y1
	TESTL     AX, AX
	JNZ       ended
	HASH(Y1, Y0, Y2)
	ADDQ      $32, DI
	CMPQ      DI, DX
	JB        scan
	JMP       done

ended:
	TZCNTL AX, AX
	MOVQ   R12, BX
	SUBQ   AX, BX
	VPAND  (BX), Y1, Y1

lastVector:
	HASH(Y1, Y0, Y2)
	ADDQ   AX, DI
	ADDQ   R10, DI // the next event
	MOVQ   DI, CX
	SUBQ   SI, CX  // this one's length

	VEXTRACTI128 $1, Y0, X1
	VPSLLD       $3, X1, X2
	VPADDD       X1, X0, X0
	VPADDD       X2, X0, X0
	VMOVQ        X0, AX
	VPEXTRQ      $1, X0, BX
	MOVL         CX, DX
	CRC32Q       AX, DX
	CRC32Q       BX, DX

	MOVL       DX, key_hash(R13)(R15*8)
	MOVL       CX, key_length(R13)(R15*8)
	ANDL       $((1<<const_bucketBits)-1), DX
	PREFETCHT0 (R11)(DX*4)
	INCL       R15
	MOVQ       DI, SI
	CMPL       R15, $const_runLength
	JB         event

done:
	MOVQ R15, ret+64(FP)
	VZEROUPPER
	RET

scanWide:
	PREFETCHT0 1024(DI)
	VMOVDQU64  (DI), Z1
	VPCMPEQB   Z1, Z8, K1
	VPCMPEQB   (DI)(R10*1), Z9, K1, K1 // The mask keeps this from reading past the padding.
	KMOVQ      K1, AX
	VPADDB     Z1, Z10, Z2
	VPCMPB     $2, Z11, Z2, K2         // Those that are at most Z11 are no digits.
	TESTQ      AX, AX
	JNZ        endedWide
	VMOVDQU8.Z Z1, K2, Z1
	HASH(Z1, Z0, Z2)
	ADDQ       $64, DI
	CMPQ       DI, DX
	JB         scanWide
	JMP        done

endedWide:
	LEAQ          -1(AX), BX
	ANDNQ         BX, AX, BX // the bytes before the brace
	KMOVQ         BX, K1
	KANDQ         K1, K2, K2
	TZCNTQ        AX, AX
	VMOVDQU8.Z    Z1, K2, Z1
	HASH(Z1, Z0, Z2)
	VEXTRACTI64X4 $1, Z0, Y1 // The high half of the hash is added to the low half like more text.
	JMP           lastVector

// FIRST_ENTRY sets BX to the offset of the first entry in the bucket of a hash.
#define FIRST_ENTRY(hash) \
	MOVL hash, BX                      \
	ANDL $((1<<const_bucketBits)-1), BX \
	MOVL (R11)(BX*4), BX

// func fitEvents(hits *[runLength]Hit, text []byte, keys []key, buckets *buckets, entries []byte) int
//
// SI is the event, CX its length, DX its hit, R8 its key and R9 the end of the keys.
TEXT ·fitEvents(SB), NOSPLIT, $0-96
	MOVQ hits+0(FP), DX
	MOVQ text_base+8(FP), SI
	MOVQ keys_base+32(FP), R8
	MOVQ keys_len+40(FP), R9
	LEAQ (R8)(R9*8), R9
	MOVQ buckets+56(FP), R11
	MOVQ entries_base+64(FP), R12

	SPREAD(0x010a010a, X4, Y4)   // 10 and 1
	SPREAD(0x00010064, X5, Y5)   // 100 and 1
	SPREAD(0x00012710, X6, Y6)   // 10,000 and 1
	SPREAD(100000000, X7, Y7)
	SPREAD(0x7f7f7f7f, X12, Y12)
	SPREAD(0x39393939, X13, Y13) // '9'
	VPXOR Y14, Y14, Y14
	CMPQ  ·vectorSize(SB), $64
	JNE   event
	WIDEN(Y12, Z12)
	WIDEN(Y13, Z13)

event:
	CMPQ R8, R9
	JAE  done

	// Fetch the start of a later event's stencil.
	LEAQ       (const_fetchAhead*key__size)(R8), AX
	CMPQ       AX, R9
	CMOVQCC    R8, AX
	FIRST_ENTRY(key_hash(AX))
	PREFETCHT0 (R12)(BX*1)
	PREFETCHT0 64(R12)(BX*1)
	PREFETCHT0 128(R12)(BX*1)
	PREFETCHT0 192(R12)(BX*1)

	MOVL key_hash(R8), R10
	MOVL key_length(R8), CX
	LEAQ (SI)(CX*1), DI // the next event
	CMPB (DI), $'{'
	JNE  done
	FIRST_ENTRY(R10)

entry:
	TESTL BX, BX
	JZ    done
	ADDQ  R12, BX
	CMPL  R10, header_hash(BX)
	JNE   other
	CMPW  CX, header_length(BX)
	JNE   other

	VPXOR Y0, Y0, Y0
	XORL  AX, AX
	CMPQ  ·vectorSize(SB), $64
	JEQ   fitWide

	// The last vector overlaps the one before it.
	LEAQ -32(CX), R14

compare:
	COMPARE(AX)
	ADDQ   $32, AX
	CMPQ   AX, R14
	JLT    compare
	COMPARE(R14)
	VPTEST Y0, Y0
	JNZ    other

fits:
	MOVL header_number(BX), AX
	MOVL AX, Hit_Stencil(DX)
	CMPW header_withPlaces(BX), $0
	JEQ  hit

	// Each whole number is the 16 bytes that end with it, masked to the values of its digits. They are joined in twos, fours and eights.
	LEAQ        header__size(BX)(CX*1), BX
	MOVWLZX     masks_ends+0(BX), AX
	MOVWLZX     masks_ends+2(BX), CX
	VMOVDQU     -16(SI)(AX*1), X0
	VINSERTI128 $1, -16(SI)(CX*1), Y0, Y0
	VMOVD       1(SI)(AX*1), X2
	VPINSRD     $1, 1(SI)(CX*1), X2, X2
	MOVWLZX     masks_ends+4(BX), AX
	MOVWLZX     masks_ends+6(BX), CX
	VMOVDQU     -16(SI)(AX*1), X1
	VINSERTI128 $1, -16(SI)(CX*1), Y1, Y1
	VPAND       masks_wholes+0(BX), Y0, Y0
	VPAND       masks_wholes+32(BX), Y1, Y1
	VPMADDUBSW  Y4, Y0, Y0
	VPMADDUBSW  Y4, Y1, Y1
	VPMADDWD    Y5, Y0, Y0
	VPMADDWD    Y5, Y1, Y1
	VPACKUSDW   Y1, Y0, Y0
	VPMADDWD    Y6, Y0, Y0
	VPMULUDQ    Y7, Y0, Y1
	VPSRLQ      $32, Y0, Y0
	VPADDQ      Y1, Y0, Y0
	VMOVDQU     Y0, Hit_wholes(DX)

	// The decimals are the first three of four bytes: the first two are joined and count tenfold, and the third is added.
	VMOVQ      masks_decimals(BX), X3
	VPAND      X3, X2, X2
	VPMADDUBSW decimals<>+0(SB), X2, X2
	VPMADDWD   decimals<>+16(SB), X2, X2
	VMOVQ      X2, Hit_thousandths(DX)

hit:
	ADDQ $Hit__size, DX
	ADDQ $key__size, R8
	MOVQ DI, SI
	JMP  event

other:
	MOVL header_next(BX), BX
	JMP  entry

done:
	SUBQ keys_base+32(FP), R8
	SHRQ $3, R8
	MOVQ R8, ret+88(FP)
	VZEROUPPER
	RET

	// R14 counts the bytes that are left. A mask keeps the last vector within the event and the stencil.
fitWide:
	MOVL CX, R14
	JMP  anyLeft

compareWide:
	VMOVDQU64 header__size(BX)(AX*1), Z1
	VMOVDQU64 (SI)(AX*1), Z2
	COMPARE_WIDE
	ADDL      $64, AX
	SUBL      $64, R14

anyLeft:
	CMPL       R14, $64
	JGT        compareWide
	MOVQ       $-1, R13
	BZHIQ      R14, R13, R13
	KMOVQ      R13, K2
	VMOVDQU8.Z header__size(BX)(AX*1), K2, Z1
	VMOVDQU8.Z (SI)(AX*1), K2, Z2
	COMPARE_WIDE
	VPTESTMB   Z0, Z0, K1
	KORTESTQ   K1, K1
	JZ         fits
	JMP        other
