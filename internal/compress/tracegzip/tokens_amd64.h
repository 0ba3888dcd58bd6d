// These are the steps that matchFieldsAVX2 and searchAVX2 share: measuring a match, and adding its
// tokens. Each step has a short common case, and a second macro for the rest, which the
// function places outside its loop. The macros change CX, DI, Y0 and Y1.
//
// They read no further than maxMatch bytes after P. They read no further back than a distance and 64
// bytes before the block, for which the history has room.

// The matcher's state.
#define M         R15
#define IN        SI
#define DONE      R8
#define TOKEN     R9  // points to tokens[count]
#define LASTSTART R10
#define LASTTOKEN R11 // points to tokens[lastCount]

// The match.
#define P        DX
#define END      AX
#define DISTANCE BX
#define THERE    R12 // IN minus DISTANCE

// Where the text that is being matched ends.
#define STOP R14

#define LOAD_STATE \
	MOVQ matcher_in(M), IN                         \
	MOVQ matcher_done(M), DONE                     \
	MOVQ matcher_lastStart(M), LASTSTART           \
	MOVQ matcher_count(M), TOKEN                   \
	LEAQ matcher_tokens(M)(TOKEN*2), TOKEN         \
	MOVQ matcher_lastCount(M), LASTTOKEN           \
	LEAQ matcher_tokens(M)(LASTTOKEN*2), LASTTOKEN

#define STORE_STATE \
	MOVQ DONE, matcher_done(M)           \
	MOVQ LASTSTART, matcher_lastStart(M) \
	LEAQ matcher_tokens(M), CX           \
	SUBQ CX, TOKEN                       \
	SHRQ $1, TOKEN                       \
	MOVQ TOKEN, matcher_count(M)         \
	SUBQ CX, LASTTOKEN                   \
	SHRQ $1, LASTTOKEN                   \
	MOVQ LASTTOKEN, matcher_lastCount(M)

// COMPARE sets a bit in CX for each of the 64 bytes from P+offset on that equals the one at the distance.
#define COMPARE(offset) \
	VMOVDQU   (offset)(IN)(P*1), Y0           \
	VMOVDQU   (offset+32)(IN)(P*1), Y1        \
	VPCMPEQB  (offset)(THERE)(P*1), Y0, Y0    \
	VPCMPEQB  (offset+32)(THERE)(P*1), Y1, Y1 \
	VPMOVMSKB Y0, CX                          \
	VPMOVMSKB Y1, DI                          \
	SHLQ      $32, DI                         \
	ORQ       DI, CX

// COUNT_EQUAL sets n to the number of equal bytes from P+offset on, and sets the carry if all 64 are equal.
// Adding one to the mask leaves its lowest bit at the first difference.
#define COUNT_EQUAL(offset, n) \
	COMPARE(offset) \
	INCQ   CX       \
	TZCNTQ CX, n

// MATCH_LENGTH sets END to input.matchLength(P, DISTANCE) if that is less than 64, and otherwise jumps to long.
#define MATCH_LENGTH(long) \
	COUNT_EQUAL(0, END) \
	JCS long

// LONG_MATCH_LENGTH finishes that work. It compares all that a match can cover, from the last part to the
// first, because a loop's exit would be mispredicted for nearly every name.
#define LONG_MATCH_LENGTH \
	MOVWLZX 256(IN)(P*1), END    \
	XORW    256(THERE)(P*1), END \
	ORL     $(1<<16), END        \
	TZCNTL  END, END             \
	SHRL    $3, END              \
	ADDL    $256, END            \
	EARLIER_DIFFERENCE(192)      \
	EARLIER_DIFFERENCE(128)      \
	EARLIER_DIFFERENCE(64)

#define EARLIER_DIFFERENCE(offset) \
	COUNT_EQUAL(offset, CX) \
	LEAL    offset(CX), CX  \
	CMOVLCC CX, END

// ADD_MATCH is matcher.addMatch(P, END, DISTANCE). It changes P, END and DISTANCE.
// Every processor with AVX2 and BMI2 also has LZCNT.
#define ADD_MATCH \
	MOVQ      -8(IN)(P*1), CX                 \
	XORQ      -8(THERE)(P*1), CX              \
	JEQ       extend                          \
	LZCNTQ    CX, CX                          \
	SHRL      $3, CX                          \
	SUBQ      CX, P                           \
extended:                                     \
	/* Add the literals, sixteen at a time. */ \
	SUBQ      DONE, P                         \
	MOVL      $0, CX                          \
	CMOVQLT   CX, P                           \
literals:                                     \
	VPMOVZXBW (IN)(DONE*1), Y0                \
	VMOVDQU   Y0, (TOKEN)                     \
	CMPQ      P, $16                          \
	JGT       moreLiterals                    \
	LEAQ      (TOKEN)(P*2), LASTTOKEN         \
	LEAQ      (DONE)(P*1), LASTSTART          \
	/* Add the length and the distance. */    \
	MOVQ      END, DONE                       \
	SUBQ      LASTSTART, END                  \
	CMPQ      END, $const_maxMatch            \
	JGT       cut                             \
fits:                                         \
	SHLL      $16, DISTANCE                   \
	LEAL      ((const_firstDistance-1)<<16+const_firstLength-const_minMatch)(DISTANCE)(END*1), CX \
	MOVL      CX, (LASTTOKEN)                 \
	LEAQ      4(LASTTOKEN), TOKEN

#define ADD_MATCH_RARE_CASES \
extend:                                  \
	COMPARE(-64)                         \
	NOTQ   CX                            \
	LZCNTQ CX, CX                        \
	SUBQ   CX, P                         \
	CMPL   CX, $64                       \
	JNE    replace                       \
	CMPQ   P, LASTSTART                  \
	JGT    extend                        \
replace:                                 \
	/* Take the last match back, if this one can replace it. */ \
	LEAQ    -const_maxMatch(END), CX     \
	CMPQ    P, CX                        \
	CMOVQGT P, CX                        \
	CMPQ    CX, LASTSTART                \
	CMOVQLE LASTSTART, DONE              \
	CMOVQLE LASTTOKEN, TOKEN             \
	JMP     extended                     \
moreLiterals:                            \
	ADDQ $16, DONE                       \
	ADDQ $32, TOKEN                      \
	SUBQ $16, P                          \
	JMP  literals                        \
cut:                                     \
	MOVL $const_maxMatch, END            \
	LEAQ const_maxMatch(LASTSTART), DONE \
	JMP  fits

// SWAP is table.swap(hash, P). It turns hash into minus the distance, and changes CX.
#define SWAP(table, hash) \
	SHRQ    $(64-const_tableBits), hash \
	MOVQ    hash, CX                    \
	MOVWLZX table(M)(CX*2), hash        \
	MOVW    P, table(M)(CX*2)           \
	SUBQ    P, hash                     \
	ORQ     $-const_window, hash

// SHORT_INDEX turns word into its index in the table short.
#define SHORT_INDEX(word) \
	IMULQ shortPrime<>(SB), word \
	SHRQ  $(64-const_tableBits), word

DATA prime<>+0(SB)/8, $const_prime1
GLOBL prime<>(SB), RODATA|NOPTR, $8

DATA shortPrime<>+0(SB)/8, $const_shortPrime
GLOBL shortPrime<>(SB), RODATA|NOPTR, $8
