//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// This is decodeMatchesGo in assembly, so read that first. Its speed is set by a chain of three
// table look-ups, each of which needs the size from the one before. The rest runs beside that chain.
//
// It stays within bounds for these reasons:
//   - An iteration starts only if 8 bytes of input are left, and loads no more than that.
//   - An index into a table is masked to the table's size.
//   - An iteration starts only if more than overrun bytes of output are left. It writes two
//     literals and a match, and less than 64+STRIDE bytes beyond the match.
//   - A match is copied only if it starts within out, and before the position where it is written.

#define TABLES   R8
#define NEXT     R9  // the first byte of the input that is not counted in HAVE
#define LAST_IN  R10 // the last position of the input from which 8 bytes can be loaded
#define START    R11 // of the output
#define FULL     R12
#define INPUT    R13 // the next bits
#define HAVE     R14 // how many of them are counted. Only its low six bits have a meaning.
#define REST     R15 // the bits after a length
#define OUT      DI
#define FROM     SI

#define STRIDE 96

#define LOOK_UP(table, bits, input, entry) \
	MOVL input, entry                  \
	ANDL $((1<<bits)-1), entry         \
	MOVL table(TABLES)(entry*4), entry

// VALUE is entry.value. BZHI and the shifts ignore all but the lowest bits of their count, so the
// fields of an entry need no masks.
#define VALUE(entry, input, value) \
	BZHIQ entry, input, value \
	RORXL $8, entry, CX       \
	SHRXQ CX, value, value    \
	MOVL  entry, CX           \
	SHRL  $16, CX             \
	ADDQ  CX, value

// ACCEPT consumes the length whose entry is BX and the distance whose entry is AX. It sets DX to the
// end of the match.
#define ACCEPT \
	VALUE(BX, INPUT, DX)  \
	SHRXQ AX, REST, INPUT \
	SUBL  BX, HAVE        \
	SUBL  AX, HAVE        \
	ADDQ  OUT, DX

// PREFETCHW_OUT is PREFETCHW offset(OUT), which Go's assembler lacks. It never faults.
#define PREFETCHW_OUT(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $offset

#define COPY(offset) \
	VMOVDQU offset(FROM), Y0 \
	VMOVDQU Y0, offset(OUT)

// func decodeMatchesAVX2(t *tables, in []byte, at int, out []byte, written int) (newAt, newWritten int)
TEXT ·decodeMatchesAVX2(SB), NOSPLIT, $0-88
	MOVQ t+0(FP), TABLES
	MOVQ in_base+8(FP), NEXT
	MOVQ in_len+16(FP), LAST_IN
	LEAQ -8(NEXT)(LAST_IN*1), LAST_IN
	MOVQ out_base+40(FP), START
	MOVQ out_len+48(FP), FULL
	LEAQ -const_overrun(START)(FULL*1), FULL
	MOVQ written+64(FP), OUT
	ADDQ START, OUT

	MOVQ  at+32(FP), AX
	MOVQ  AX, CX
	SHRQ  $3, AX
	ANDL  $7, CX
	SHRXQ CX, (NEXT)(AX*1), INPUT
	LEAQ  7(NEXT)(AX*1), NEXT
	MOVL  $56, HAVE
	SUBL  CX, HAVE

	PCALIGN $64

next:
	CMPQ OUT, FULL
	JAE  done
	CMPQ NEXT, LAST_IN
	JA   done
	LOOK_UP(tables_literalTable, const_literalBits, INPUT, AX)

	// Refill the input.
	SHLXQ HAVE, (NEXT), BX
	ORQ   BX, INPUT
	MOVL  HAVE, BX
	NOTL  BX
	ANDL  $63, BX
	SHRL  $3, BX
	ADDQ  BX, NEXT
	ORL   $56, HAVE

	// Take up to two literals, and look for a length after them.
	SHRXQ AX, INPUT, INPUT
	LOOK_UP(tables_lengthTable, const_lengthBits, INPUT, BX)
	SUBL  AX, HAVE
	RORXL $16, AX, CX
	MOVW  CX, (OUT)
	SHRL  $24, CX
	ADDQ  CX, OUT
	TESTL BX, BX
	JZ    noLength

	SHRXQ BX, INPUT, REST
	LOOK_UP(tables_distanceTable, const_distanceBits, REST, AX)
	VALUE(AX, REST, DX)
	MOVQ  OUT, FROM
	SUBQ  DX, FROM
	CMPQ  FROM, START
	JLT   done
	CMPL  DX, $32
	JB    near
	ACCEPT

copy:
	// Another core was the last to read this memory. Claiming it early hides the wait for that core.
	PREFETCHW_OUT(2048)
	PREFETCHW_OUT(2112)
	COPY(0)
	COPY(32)
	COPY(64)
	ADDQ $STRIDE, OUT
	CMPQ OUT, DX
	JB   longer
	MOVQ DX, OUT
	JMP  next

longer:
	ADDQ $STRIDE, FROM
	JMP  copy

noLength:
	TESTL AX, AX
	JNZ   next

done:
	SUBQ in_base+8(FP), NEXT
	SHLQ $3, NEXT
	ANDL $63, HAVE
	SUBQ HAVE, NEXT
	MOVQ NEXT, newAt+72(FP)
	SUBQ START, OUT
	MOVQ OUT, newWritten+80(FP)
	VZEROUPPER
	RET

	// A match that starts less than a vector back repeats a short pattern. Each copy here doubles
	// the pattern, until it fills a vector. The Go leaves such matches to the slow path.
near:
	TESTL AX, AX
	JZ    done
	ACCEPT

double:
	COPY(0)
	MOVQ OUT, CX
	SUBQ FROM, CX
	ADDQ CX, OUT
	CMPL CX, $16
	JB   double
	JMP  copy
