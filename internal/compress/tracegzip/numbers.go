package tracegzip

import "math/bits"

// A number is a run of digits and dots that starts within three bytes after a colon.
// This definition covers the values in `"a":1`, `"a": -1` and `"a": "1"`, but few digits in
// names and lists. Of two numbers that start in the same aligned eight bytes, only the first counts.

// numberGroup is the number of bytes that findNumbers looks at together.
const numberGroup = 256

// findNumbersGo writes to starts the position of each number, and returns how many there are.
// It looks at whole groups, from p until it has reached end. The position p is a multiple of eight.
func findNumbersGo(in *input, p, end int, starts []uint32) int {
	var n int
	var lastColons, lastDigits uint64
	end += (p - end) & (numberGroup - 1)
	for ; p < end; p += 64 {
		colons, digits := classify((*[64]byte)(in[p:]))
		afterColons := colons<<1 | colons<<2 | colons<<3 |
			lastColons>>63 | lastColons>>62 | lastColons>>61
		firstDigits := digits &^ (digits<<1 | lastDigits>>63)
		found := afterColons & firstDigits
		found &^= (found | highs) - ones // keeps the lowest bit of each byte
		for ; found != 0; found &= found - 1 {
			starts[n] = uint32(p + bits.TrailingZeros64(found))
			n++
		}
		lastColons, lastDigits = colons, digits
	}
	return n
}

// classify returns two masks with a bit for each byte of group: one for colons, and one for digits
// and dots. The loop is unrolled by hand, because the compiler does not do that.
func classify(group *[64]byte) (colons, digits uint64) {
	add := func(i int) {
		bytes := word(group[8*i:])
		colons = colons>>1 | zeroBytes(bytes^':'*ones)
		digits = digits>>1 | digitBytes(bytes)
	}
	add(0)
	add(1)
	add(2)
	add(3)
	add(4)
	add(5)
	add(6)
	add(7)
	return transpose(colons), transpose(digits)
}

// numberEnd returns the position after the number at p. It looks no further than 32 bytes.
func (in *input) numberEnd(p int) int {
	for range 4 {
		if others := digitBytes(in.load64(p)) ^ highs; others != 0 {
			return p + bits.TrailingZeros64(others)>>3
		}
		p += 8
	}
	return p
}

const (
	ones  = 0x0101010101010101
	highs = 0x80 * ones
	lows  = 0x7f * ones
)

// zeroBytes sets the high bit of each byte that is zero.
func zeroBytes(word uint64) uint64 { return ^(word&lows + lows | word) & highs }

// digitBytes sets the high bit of each byte that is a digit or a dot.
// Flipping the lowest bit swaps the dot and the slash, which puts the dot next to the digits.
func digitBytes(word uint64) uint64 {
	low := (word ^ ones) & lows
	return (low + (0x80-'/')*ones) &^ (low + (0x7f-'9')*ones | word) & highs
}

// transpose moves bit i of byte j to bit j of byte i, by swapping squares of one, two and four bits a side.
func transpose(x uint64) uint64 {
	t := (x ^ x>>7) & 0x00aa00aa00aa00aa
	x ^= t ^ t<<7
	t = (x ^ x>>14) & 0x0000cccc0000cccc
	x ^= t ^ t<<14
	t = (x ^ x>>28) & 0x00000000f0f0f0f0
	return x ^ t ^ t<<28
}
