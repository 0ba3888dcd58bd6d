package tracegzip

import (
	"encoding/binary"
	"math/bits"
)

const (
	window    = 32 << 10 // how far back DEFLATE lets a match reach
	minMatch  = 3
	maxMatch  = 258
	inputSize = 1 << 20
	// history is how much of the earlier input precedes a block. It is a little more than the window,
	// because a comparison may begin up to 64 bytes before a match.
	history   = window + 64
	blockSize = inputSize - history
	padding   = 512 // more than any step reads ahead
)

// An input holds the history that precedes a block, the block, and zeros after it.
// A position is an index into it.
type input [inputSize + padding]byte

// load64 returns the eight bytes at p, which must be less than inputSize. The mask changes nothing,
// but lets the compiler omit a bounds check.
func (in *input) load64(p int) uint64 {
	p &= inputSize - 1
	return binary.LittleEndian.Uint64(in[p : p+8])
}

func (in *input) load32(p int) uint32 {
	p &= inputSize - 1
	return binary.LittleEndian.Uint32(in[p : p+4])
}

// from returns the bytes from p on as an array, so that indexing them needs no bounds checks.
func (in *input) from(p int) *[padding]byte {
	p &= inputSize - 1
	return (*[padding]byte)(in[p : p+padding])
}

// word returns the first eight bytes of b.
func word(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }

// matchLength returns how many bytes at p equal those at p-distance, up to maxMatch.
func (in *input) matchLength(p, distance int) int {
	here, there := in.from(p), in.from(p-distance)
	for n := 0; n < maxMatch; n += 8 {
		if diff := word(here[n:n+8]) ^ word(there[n:n+8]); diff != 0 {
			return min(n+bits.TrailingZeros64(diff)>>3, maxMatch)
		}
	}
	return maxMatch
}

// matchStart returns the position from which all bytes before p equal those at the distance. It
// stops looking once it has reached floor, so any result up to floor means the same.
func (in *input) matchStart(p, distance, floor int) int {
	for {
		diff := in.load64(p-8) ^ in.load64(p-8-distance)
		p -= bits.LeadingZeros64(diff) >> 3
		if diff != 0 || p <= floor {
			return p
		}
	}
}

const (
	prime1 = 0x9E3779B185EBCA87
	prime2 = 0xC2B2AE3D27D4EB4F

	tableBits = 12
)

// A table remembers where each hash was last seen. It stores only the low bits of a position. An
// entry that is empty or older than the window therefore gives a wrong distance, but always a
// distance that DEFLATE allows.
type table [1 << tableBits]uint16

// swap stores p in the entry for hash, and returns the distance to the position that was stored
// there before.
func (t *table) swap(hash uint64, p int) int {
	slot := &t[hash>>(64-tableBits)]
	distance := (p-int(*slot)-1)&(window-1) + 1
	*slot = uint16(p)
	return distance
}
