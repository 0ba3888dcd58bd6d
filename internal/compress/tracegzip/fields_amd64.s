//go:build !purego

// matchFieldsAVX2 follows matchFieldsGo. The lengths of the matches and of the literals cannot be
// predicted, so they decide as few branches as possible.
//
// tokenize keeps every field at least maxMatch bytes from the end of the block. See tokens_amd64.h
// for the other bounds.

#include "go_asm.h"
#include "textflag.h"
#include "tokens_amd64.h"

#define FIELD  R13
#define NUMBER STOP

// func matchFieldsAVX2(m *matcher, last int)
TEXT ·matchFieldsAVX2(SB), NOSPLIT, $8-16
	MOVQ m+0(FP), M
	LOAD_STATE
	XORL FIELD, FIELD

	PCALIGN $64
next:
	INCQ FIELD
	CMPQ FIELD, last+8(FP)
	JGT  return
	MOVL matcher_numbers(M)(FIELD*4), NUMBER
	CMPQ DONE, NUMBER
	JGE  next
	MOVL matcher_texts(M)(FIELD*4), P
	LEAL -const_longNumber(P), CX
	CMPL CX, (matcher_numbers-4)(M)(FIELD*4)
	JGE  longNumber

text:
	// This is a branch and not a conditional move, so that the comparison need not wait for DONE.
	CMPQ DONE, P
	JGT  partlyDone

measure:
	MOVL matcher_distances(M)(FIELD*4), DISTANCE
	MOVQ IN, THERE
	SUBQ DISTANCE, THERE
	MATCH_LENGTH(long)
	CMPL END, $const_minUsefulMatch
	JLT  tooShort

measured:
	ADDQ P, END
	CMPQ END, NUMBER
	JLT  newText

add:
	ADD_MATCH
	CMPQ DONE, NUMBER
	JGE  next
	MOVL matcher_texts(M)(FIELD*4), P
	JMP  text

partlyDone:
	MOVQ DONE, P
	JMP  measure

longNumber:
	MOVQ    -8(IN)(P*1), END
	MOVQ    END, DISTANCE
	IMULQ   prime<>(SB), DISTANCE
	SWAP(matcher_byDigits, DISTANCE)
	LEAQ    (IN)(DISTANCE*1), THERE
	CMPQ    END, -8(THERE)(P*1)
	JNE     text
	LEAQ    const_minDigitsMatch(DONE), CX
	CMPQ    CX, P
	JGT     text
	NEGQ    DISTANCE
	MOVQ    P, END
	JMP     add

long:
	LONG_MATCH_LENGTH
	MOVQ    P, CX
	SUBQ    DISTANCE, CX
	XORQ    P, CX
	CMPL    END, $const_longMatch
	CMOVLLT END, CX // which is less than renewalPeriod
	CMPL    CX, $const_renewalPeriod
	JGE     renew

renewed:
	CMPL END, $const_maxMatch
	JNE  measured
	ADDQ P, END
	JMP  add

	// matcher.renew
renew:
	LEAQ (P)(END*1), THERE
	MOVQ P, DI

renewOne:
	MOVQ (IN)(DI*1), CX
	SHORT_INDEX(CX)
	MOVW DI, matcher_short(M)(CX*2)
	ADDQ $const_renewalStep, DI
	CMPQ DI, THERE
	JLT  renewOne
	MOVQ IN, THERE
	SUBQ DISTANCE, THERE
	JMP  renewed

	ADD_MATCH_RARE_CASES

tooShort:
	ADDQ P, END
	CMPQ END, NUMBER
	JGE  next

newText:
	MOVQ FIELD, field-8(SP)
	CALL tracegzipSearch(SB)
	MOVQ field-8(SP), FIELD
	JMP  next

return:
	STORE_STATE
	VZEROUPPER
	RET
