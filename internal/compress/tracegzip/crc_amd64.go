//go:build !purego

package tracegzip

import (
	"encoding/binary"
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

// useFolding is false where hash/crc32 has a faster loop of its own.
var useFolding = cpu.X86.HasAVX2 && cpu.X86.HasVPCLMULQDQ && !cpu.X86.HasAVX512VPCLMULQDQ

const foldSize = 128

// foldPowers moves the two words of 16 bytes forward by foldSize bytes. The shift makes up for the
// bit that a product of two reflected polynomials loses.
var foldPowers = [2]uint64{
	uint64(powerOfX(8*foldSize+32)) << 1,
	uint64(powerOfX(8*foldSize-32)) << 1,
}

// checksum returns the CRC-32 of data.
func checksum(data []byte) uint32 {
	if !useFolding || len(data) < foldSize {
		return crc32.ChecksumIEEE(data)
	}
	// A CRC-32 starts by inverting the first four bytes. That is done here, and not by crc32.Update.
	folded := [foldSize]byte(data)
	binary.LittleEndian.PutUint32(folded[:], ^binary.LittleEndian.Uint32(data))
	const noInversion = 1<<32 - 1

	whole := len(data) &^ (foldSize - 1)
	foldVPCLMUL(&folded, data[foldSize:whole], &foldPowers)
	crc := crc32.Update(noInversion, crc32.IEEETable, folded[:])
	return crc32.Update(crc, crc32.IEEETable, data[whole:])
}

//go:noescape
func foldVPCLMUL(folded *[foldSize]byte, data []byte, powers *[2]uint64)
