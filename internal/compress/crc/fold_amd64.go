//go:build !purego

package crc

import (
	"encoding/binary"
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

var (
	useFolding = cpu.X86.HasAVX2 && cpu.X86.HasVPCLMULQDQ
	useAVX512  = cpu.X86.HasAVX512VPCLMULQDQ
)

const foldSize = 256

// foldPowers moves the two words of 16 bytes forward by foldSize bytes. The shift makes up for the
// bit that a product of two reflected polynomials loses.
//
//nolint:unused // The assembly uses it.
var foldPowers = [2]uint64{
	uint64(powerOfX(8*foldSize+32)) << 1,
	uint64(powerOfX(8*foldSize-32)) << 1,
}

// fold adds as much of p to crc as the assembly can, and returns the rest.
func fold(crc uint32, p []byte) (uint32, []byte) {
	const worthwhile = 2 * foldSize
	if !useFolding || len(p) < worthwhile {
		return crc, p
	}
	// A CRC-32 goes on by adding its own complement to the next four bytes. That is done here, so
	// crc32.Update is given the value that makes it add nothing.
	const addNothing = 1<<32 - 1
	folded := [foldSize]byte(p)
	binary.LittleEndian.PutUint32(folded[:], binary.LittleEndian.Uint32(p)^^crc)

	whole := len(p) &^ (foldSize - 1)
	if useAVX512 {
		foldAVX512(&folded, p[foldSize:whole])
	} else {
		foldAVX2(&folded, p[foldSize:whole])
	}
	return crc32.Update(addNothing, crc32.IEEETable, folded[:]), p[whole:]
}

//go:noescape
func foldAVX2(folded *[foldSize]byte, data []byte)

//go:noescape
func foldAVX512(folded *[foldSize]byte, data []byte)
