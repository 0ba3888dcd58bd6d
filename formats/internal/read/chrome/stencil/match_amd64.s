//go:build !purego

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

// HASH adds Y1 to the hash in Y0: each 32-bit lane is multiplied by 33 first.
#define HASH \
	VPSLLD $5, Y0, Y2 \
	VPADDD Y1, Y0, Y0 \
	VPADDD Y2, Y0, Y0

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

event:
	CMPQ    SI, R9
	JAE     done
	LEAQ    const_longest(SI), DX
	CMPQ    DX, R8
	CMOVQHI R8, DX
	MOVQ    SI, DI
	VPXOR   Y0, Y0, Y0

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
	HASH
	ADDQ      $32, DI
	CMPQ      DI, DX
	JB        scan
	JMP       done

ended:
	TZCNTL AX, AX
	MOVQ   R12, BX
	SUBQ   AX, BX
	VPAND  (BX), Y1, Y1
	HASH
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

	// The last vector overlaps the one before it.
	VPXOR Y0, Y0, Y0
	LEAQ  -32(CX), R14
	XORL  AX, AX

compare:
	COMPARE(AX)
	ADDQ   $32, AX
	CMPQ   AX, R14
	JLT    compare
	COMPARE(R14)
	VPTEST Y0, Y0
	JNZ    other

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
