package inflate

import (
	"math/bits"
	"slices"
	"sync"
)

// DEFLATE's alphabets, from RFC 1951.
const (
	endOfBlock      = 256
	firstLength     = 257
	literalSymbols  = 286 // with the end of the block and the lengths
	distanceSymbols = 30
	sizeSymbols     = 19  // of the code that a block's header is written in
	maxSymbols      = 288 // the fixed code has two that stand for nothing
	maxCodeSize     = 15
)

// A valueRange is the range of lengths or distances that one symbol stands for. The extra bits
// after the symbol give the offset from base.
type valueRange struct{ base, extraBits int }

var (
	lengthRanges   = append(valueRanges(3, 4, literalSymbols-firstLength-1), valueRange{base: maxMatch})
	distanceRanges = valueRanges(1, 2, distanceSymbols)
)

// valueRanges returns n consecutive ranges that start at base. They come in groups of equal width,
// and each group after the second has one more extra bit.
func valueRanges(base, group, n int) []valueRange {
	ranges := make([]valueRange, n)
	for i := range ranges {
		ranges[i] = valueRange{base, max(i/group-1, 0)}
		base += 1 << ranges[i].extraBits
	}
	return ranges
}

// A code is a canonical Huffman code.
type code struct {
	perSize [maxCodeSize + 1]int
	symbols [maxSymbols]uint16 // in the order of their codes
}

// init builds the code from the number of bits that each symbol has. It reports false if those
// sizes describe no valid code.
func (c *code) init(sizes []uint8) bool {
	clear(c.perSize[:])
	for _, size := range sizes {
		if size > 0 {
			c.perSize[size]++
		}
	}
	var next [maxCodeSize + 1]int // where the next symbol of each size goes
	used, unclaimed := 0, 1
	for size := 1; size <= maxCodeSize; size++ {
		next[size] = used
		used += c.perSize[size]
		unclaimed = 2*unclaimed - c.perSize[size]
	}
	for symbol, size := range sizes {
		if size > 0 {
			c.symbols[next[size]] = uint16(symbol)
			next[size]++
		}
	}
	isComplete, isEmpty := unclaimed == 0, used == 0
	isSingleBit := used == 1 && c.perSize[1] == 1
	return isComplete || isEmpty || isSingleBit
}

// decode reads a symbol bit by bit.
func (c *code) decode(b *bitReader) (int, error) {
	input := bits.Reverse64(b.peek())
	first, index := 0, 0 // the first code of this size, and the index of its symbol
	for size := 1; size <= maxCodeSize; size++ {
		if offset := int(input>>(64-size)) - first; offset < c.perSize[size] {
			return int(c.symbols[index+offset]), b.skip(size)
		}
		index += c.perSize[size]
		first = (first + c.perSize[size]) << 1
	}
	return 0, errSymbol // the code is empty, or a single bit
}

// blockCodes holds the two Huffman codes of a block, and the look-up tables that decodeFast uses
// for them.
type blockCodes struct {
	literals, distances code
	tables
}

func (c *blockCodes) init(literalSizes, distanceSizes []uint8) error {
	if !c.literals.init(literalSizes) || !c.distances.init(distanceSizes) {
		return errCodeSizes
	}
	c.fill(&c.literals, &c.distances)
	return nil
}

var fixedCodes = sync.OnceValue(func() *blockCodes {
	times := func(n int, size uint8) []uint8 { return slices.Repeat([]uint8{size}, n) }
	c := new(blockCodes)
	// RFC 1951 gives these sizes, so they are valid.
	_ = c.init(slices.Concat(times(144, 8), times(112, 9), times(24, 7), times(8, 8)), times(32, 5))
	return c
})

// read reads the codes from the header of a block. See section 3.2.7 of RFC 1951.
func (c *blockCodes) read(b *bitReader) error {
	counts, err := b.read(14)
	if err != nil {
		return err
	}
	literals, distances := firstLength+int(counts&31), 1+int(counts>>5&31)
	if literals > literalSymbols || distances > distanceSymbols {
		return errCodeSizes
	}
	var sizeCode code
	if err := sizeCode.readSizeCode(b, 4+int(counts>>10)); err != nil {
		return err
	}
	sizes := make([]uint8, literals+distances, literalSymbols+distanceSymbols)
	if err := sizeCode.readSizes(b, sizes); err != nil {
		return err
	}
	return c.init(sizes[:literals], sizes[literals:])
}

// readSizeCode reads the Huffman code that is used to write the sizes of the block's other two
// codes. The header lists n sizes for it.
func (c *code) readSizeCode(b *bitReader, n int) error {
	order := [sizeSymbols]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var sizes [len(order)]uint8
	for _, symbol := range order[:n] {
		size, err := b.read(3)
		if err != nil {
			return err
		}
		sizes[symbol] = uint8(size)
	}
	if !c.init(sizes[:]) {
		return errCodeSizes
	}
	return nil
}

// readSizes reads as many code sizes as fit in sizes, which must hold zeros.
func (c *code) readSizes(b *bitReader, sizes []uint8) error {
	const repeatLast = 16 // the two symbols after it repeat a zero
	repeats := [...]valueRange{{3, 2}, {3, 3}, {11, 7}}
	var table sizeTable
	table.fill(c)
	for i := 0; i < len(sizes); {
		symbol, err := table.decode(b)
		switch {
		case err != nil:
			return err
		case symbol < repeatLast:
			sizes[i] = uint8(symbol)
			i++
			continue
		case symbol == repeatLast && i == 0:
			return errCodeSizes
		}
		n, err := b.readInRange(repeats[:], symbol-repeatLast)
		if err != nil {
			return err
		}
		if i+n > len(sizes) {
			return errCodeSizes
		}
		if symbol == repeatLast {
			for j := range n {
				sizes[i+j] = sizes[i-1]
			}
		}
		i += n
	}
	return nil
}
