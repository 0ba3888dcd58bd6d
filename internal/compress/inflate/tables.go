package inflate

import "math/bits"

// The hot loop uses the next few bits of the input as an index into a table. The entry there
// describes the symbols whose Huffman codes those bits begin with. The entry is zero if the code
// belongs in another table, is longer than the index, ends the block, or is invalid.
//
// The tables are small because the output streams through the same first-level cache.
type tables struct {
	literalTable  [1 << literalBits]entry
	lengthTable   [1 << lengthBits]entry
	distanceTable [1 << distanceBits]entry
}

const (
	literalBits  = 11
	lengthBits   = 10
	distanceBits = 9
)

// An entry has three fields.
//
//	               for one or two literals   for a length or a distance
//	bits  0 to  7  the bits that they take   the bits that it takes, with any extra bits
//	bits  8 to 15  how many there are        the bits of its code alone
//	bits 16 to 31  the literals              the lowest value of its range
type entry uint32

func (e entry) size() uint { return uint(e & 63) }

// value returns the length or distance that input starts with.
func (e entry) value(input uint64) int {
	return int(e>>16) + int(input&^(^uint64(0)<<e.size())>>(e>>8&63))
}

func literalEntry(symbol, size int) entry { return entry(symbol<<16 | 1<<8 | size) }

// pairEntry joins the entries of two single literals.
func pairEntry(first, second entry) entry { return first + second&0xffff + second>>16<<24 }

func rangeEntry(r valueRange, size int) entry {
	return entry(r.base<<16 | size<<8 | (size + r.extraBits))
}

// A codeWord is the Huffman code of one symbol, with its first bit lowest, as in the input.
type codeWord struct {
	bits, symbol uint16
}

// codeWords lists the words of a code by their size.
type codeWords [maxCodeSize + 1][]codeWord

// words returns the words of the symbols from first to before end, and numbers those symbols from 0.
// It leaves out words that are too long for any table. The result is stored in room.
func (c *code) words(room *[maxSymbols]codeWord, first, end int) (words codeWords) {
	symbols, next, n := c.symbols[:], uint16(0), 0
	for size := 1; size <= literalBits; size++ {
		start := n
		for _, symbol := range symbols[:c.perSize[size]] {
			if first <= int(symbol) && int(symbol) < end {
				room[n] = codeWord{bits.Reverse16(next) >> (16 - size), symbol - uint16(first)}
				n++
			}
			next++
		}
		words[size] = room[start:n]
		symbols, next = symbols[c.perSize[size]:], next<<1
	}
	return words
}

func (t *tables) fill(literals, distances *code) {
	var room [maxSymbols]codeWord
	fillLiterals(t.literalTable[:], literals.words(&room, 0, endOfBlock))
	fillRanges(t.lengthTable[:], literals.words(&room, firstLength, literalSymbols), lengthRanges)
	fillRanges(t.distanceTable[:], distances.words(&room, 0, distanceSymbols), distanceRanges)
}

// fillRanges stores, at each index, the entry for the word that the low bits of the index spell. It
// starts with a table for words of one bit, and doubles the table for each further bit.
func fillRanges(table []entry, words codeWords, ranges []valueRange) {
	table[0] = 0
	for size, filled := 1, 1; filled < len(table); size, filled = size+1, 2*filled {
		copy(table[filled:], table[:filled])
		for _, word := range words[size] {
			table[word.bits] = rangeEntry(ranges[word.symbol], size)
		}
	}
}

// fillLiterals works like fillRanges, but also treats each pair of literals as one longer word.
// Most literals are digits, whose words are short enough for that.
func fillLiterals(table []entry, words codeWords) {
	table[0] = 0
	for size, filled := 1, 1; filled < len(table); size, filled = size+1, 2*filled {
		copy(table[filled:], table[:filled])
		for _, word := range words[size] {
			table[word.bits] = literalEntry(int(word.symbol), size)
		}
		for firstSize := 1; firstSize < size; firstSize++ {
			for _, first := range words[firstSize] {
				one := literalEntry(int(first.symbol), firstSize)
				for _, second := range words[size-firstSize] {
					other := literalEntry(int(second.symbol), size-firstSize)
					table[first.bits|second.bits<<firstSize] = pairEntry(one, other)
				}
			}
		}
	}
}

// A sizeTable decodes the code that a block's header is written in, whose words have at most seven
// bits. A header has a hundred symbols or so, and a block of a trace may have only a few thousand.
type sizeTable [1 << 7]entry

// sizeRanges make each symbol of a header stand for itself.
var sizeRanges = valueRanges(0, sizeSymbols, sizeSymbols)

func (t *sizeTable) fill(c *code) {
	var room [maxSymbols]codeWord
	fillRanges(t[:], c.words(&room, 0, sizeSymbols), sizeRanges)
}

// decode gives the same result as code.decode.
func (t *sizeTable) decode(b *bitReader) (int, error) {
	e := t[b.peek()%uint64(len(t))]
	if e == 0 {
		return 0, errSymbol
	}
	return int(e >> 16), b.skip(int(e.size()))
}
