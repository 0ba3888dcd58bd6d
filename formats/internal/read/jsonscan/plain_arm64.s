//go:build !purego

#include "textflag.h"

// SPECIAL replaces each of 16 bytes with 0xff if it ends a plain run, and otherwise with 0. With a
// space subtracted, the control bytes and the bytes above 0x7f are all 0x60 or more.
#define SPECIAL(bytes) \
	VSUB  V2.B16, bytes, V7.B16  \
	VUMAX V3.B16, V7.B16, V8.B16 \
	VCMEQ V7.B16, V8.B16, V7.B16 \
	VCMEQ V0.B16, bytes, V8.B16  \
	VCMEQ V1.B16, bytes, bytes   \
	VORR  V7.B16, V8.B16, V7.B16 \
	VORR  V7.B16, bytes, bytes

// func plainLength(p *byte) int
// It needs only NEON, which every arm64 processor has.
TEXT ·plainLength(SB), NOSPLIT, $0-16
	MOVD  p+0(FP), R0
	ADD   $32, R0, R1
	VMOVI $0x22, V0.B16 // '"'
	VMOVI $0x5c, V1.B16 // '\'
	VMOVI $0x20, V2.B16
	VMOVI $0x60, V3.B16
	MOVD  $0x40100401, R2
	VDUP  R2, V4.S4

	// NEON cannot collect one bit of each byte. Instead, each of four neighbours keeps a different
	// bit, and adding them leaves two bits for each byte in R2.
loop:
	VLD1.P 32(R0), [V5.B16, V6.B16]
	SPECIAL(V5.B16)
	SPECIAL(V6.B16)
	VAND   V4.B16, V5.B16, V5.B16
	VAND   V4.B16, V6.B16, V6.B16
	VADDP  V6.B16, V5.B16, V5.B16
	VADDP  V5.B16, V5.B16, V5.B16
	VMOV   V5.D[0], R2
	CBZ    R2, loop

	RBIT R2, R2
	CLZ  R2, R2
	SUB  R1, R0, R0
	ADD  R2>>1, R0, R0
	MOVD R0, ret+8(FP)
	RET
