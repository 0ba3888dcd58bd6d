package tracegzip

import (
	"math/bits"
	"slices"
)

// A token is a literal byte, the length of a match, or the distance that follows a length.
// All three index one table of codes, so writing them takes no branch on their kind.
type token uint16

const (
	firstLength   = 256 // the token of minMatch
	firstDistance = 512 // the token of distance 1
	tokenKinds    = firstDistance + window
)

// DEFLATE's alphabets, from RFC 1951.
const (
	endOfBlock      = 256
	literalSymbols  = 286 // with the end of the block and the lengths
	distanceSymbols = 30
	maxCodeSize     = 15
)

const (
	// A distance has up to 13 extra bits, which must fit in a value of type code together with its
	// Huffman code.
	maxDistanceCodeSize = 32 - sizeBits - 13
	// A literal takes at most 15 bits, and the two tokens of a match 47.
	maxTokenBytes = 3
	maxHeader     = 1 << 10
)

// lengthSymbol returns the symbol for the length n+minMatch, and the number of low bits of n that
// follow the symbol.
func lengthSymbol(n int) (symbol, extra int) {
	if n == maxMatch-minMatch {
		return literalSymbols - 1, 0
	}
	extra = bits.Len(uint(n|4)) - 3
	return endOfBlock + 1 + 4*extra + n>>extra, extra
}

// distanceSymbol is like lengthSymbol, for the distance d+1.
func distanceSymbol(d int) (symbol, extra int) {
	extra = bits.Len(uint(d|2)) - 2
	return 2*extra + d>>extra, extra
}

// A coder turns tokens into a DEFLATE block with Huffman codes of its own.
type coder struct {
	literals  [literalSymbols]code
	distances [distanceSymbols]code
	byToken   codeTable
	// inTable has the distance codes that byToken holds. Blocks are alike, so many stay the same.
	inTable [distanceSymbols]code
	runs    []sizeRun
}

// A codeTable has the code of each token, with its extra bits. The values and the sizes are kept
// apart, because loading both is quicker than unpacking them.
type codeTable struct {
	values [tokenKinds]uint32
	sizes  [tokenKinds]uint8
}

func (t *codeTable) set(token int, c code) {
	t.values[token], t.sizes[token] = uint32(c.value()), uint8(c.size())
}

func (t *codeTable) get(token token) code {
	return newCode(int(t.values[token]), int(t.sizes[token]))
}

// setRange gives the tokens from first on the code c, followed by each value of the extra bits. It
// is unrolled, because it sets up to 32,768 codes for each block.
func (t *codeTable) setRange(first int, c code, extra int) {
	values, sizes := t.values[first:][:1<<extra], t.sizes[first:][:1<<extra]
	value, step, size := uint32(c.value()), uint32(1)<<c.size(), uint8(c.size())+uint8(extra)
	for ; len(values) >= 4; values = values[4:] {
		values[0], values[1], values[2], values[3] = value, value+step, value+2*step, value+3*step
		value += 4 * step
	}
	for i := range values {
		values[i] = value + uint32(i)*step
	}
	sizes[0] = size
	for n := 1; n < len(sizes); n *= 2 {
		copy(sizes[n:], sizes[:n])
	}
}

// encode appends a block of tokens to out. An empty stored block follows it, so that the output
// ends on a byte boundary.
func (c *coder) encode(out []byte, tokens []token) []byte {
	literals, distances := countSymbols(tokens)
	huffman(c.literals[:], literals, maxCodeSize)
	huffman(c.distances[:], distances, maxDistanceCodeSize)
	c.fillTable()

	out = slices.Grow(out, maxTokenBytes*len(tokens)+maxHeader)
	w := bitWriter{out: out[:cap(out)], at: len(out)}
	c.writeHeader(&w)
	w.writeTokens(tokens, &c.byToken)
	w.write(c.literals[endOfBlock])
	w.write(newCode(0, 3))                        // a stored block, not the last
	w.write(newCode(0, int(-w.size&7)))           // zeros up to the next byte
	return append(w.out[:w.at], 0, 0, 0xff, 0xff) // its size, and the size's complement
}

// Tokens are counted in buckets, which are few enough to stay in the cache. A far distance shares
// its bucket with others that have the same symbol, and every other token has its own.
const (
	farDistance = firstDistance + 256
	buckets     = farDistance + window>>7
)

// bucketOf returns the smaller of a token and the bucket that it would share. It does not use min,
// which the compiler turns into a branch here.
func bucketOf(t int) int {
	shared := farDistance + (t-firstDistance)>>7
	isSmaller := (t - shared) >> 63
	return shared + (t-shared)&isSmaller
}

// symbolOf maps each bucket to its symbol. The distance symbols are numbered after all others.
var symbolOf = func() (symbols [buckets]uint16) {
	for b := range firstLength {
		symbols[b] = uint16(b)
	}
	for n := range firstDistance - firstLength {
		symbol, _ := lengthSymbol(n)
		symbols[firstLength+n] = uint16(symbol)
	}
	for d := range window {
		symbol, _ := distanceSymbol(d)
		symbols[bucketOf(firstDistance+d)] = uint16(literalSymbols + symbol)
	}
	return symbols
}()

// countSymbols counts how often each symbol occurs. If there are many tokens, it counts only a
// sample. Every count then starts at one, so that a symbol that is not in the sample still gets a
// code.
func countSymbols(tokens []token) (literals, distances []uint32) {
	const (
		many = 32 << 10
		run  = 64
	)
	counts := make([]uint32, literalSymbols+distanceSymbols)
	step := 1
	if len(tokens) > many {
		step = 21
		for symbol := range counts {
			counts[symbol] = 1
		}
	}
	var perBucket [buckets]uint32
	for i := 0; i < len(tokens); i += step * run {
		for _, t := range tokens[i:min(i+run, len(tokens))] {
			perBucket[bucketOf(int(t))]++
		}
	}
	for bucket, n := range perBucket {
		counts[symbolOf[bucket]] += n * uint32(step)
	}
	counts[endOfBlock] = 1
	return counts[:literalSymbols], counts[literalSymbols:]
}

func (c *coder) fillTable() {
	for b := range firstLength {
		c.byToken.set(b, c.literals[b])
	}
	for n := range firstDistance - firstLength {
		symbol, extra := lengthSymbol(n)
		c.byToken.set(firstLength+n, c.literals[symbol].followedBy(n&(1<<extra-1), extra))
	}
	for d := 0; d < window; {
		symbol, extra := distanceSymbol(d)
		if now := c.distances[symbol]; now != c.inTable[symbol] {
			c.byToken.setRange(firstDistance+d, now, extra)
			c.inTable[symbol] = now
		}
		d += 1 << extra
	}
}

// writeHeader starts a block, and describes its two Huffman codes by their sizes. See section 3.2.7
// of RFC 1951.
func (c *coder) writeHeader(w *bitWriter) {
	var all [literalSymbols + distanceSymbols]code
	copy(all[copy(all[:], c.literals[:]):], c.distances[:])
	c.runs = appendSizeRuns(c.runs[:0], all[:])
	var counts [len(sizeOrder)]uint32
	for _, r := range c.runs {
		counts[r.symbol]++
	}
	var codes [len(sizeOrder)]code
	huffman(codes[:], counts[:], 7)

	const dynamicNotFinal = 2 << 1
	w.write(newCode(dynamicNotFinal, 3))
	w.write(newCode(literalSymbols-257, 5))
	w.write(newCode(distanceSymbols-1, 5))
	w.write(newCode(len(sizeOrder)-4, 4))
	for _, symbol := range sizeOrder {
		w.write(newCode(int(codes[symbol].size()), 3))
	}
	for _, r := range c.runs {
		w.write(codes[r.symbol])
		w.write(r.extra)
	}
}

var sizeOrder = [...]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// A sizeRun is an item of a block's header: either the size of one symbol's code, or a run of equal
// sizes.
type sizeRun struct {
	symbol int
	extra  code
}

func appendSizeRuns(runs []sizeRun, codes []code) []sizeRun {
	const repeatLast, manyZeros = 16, 18
	for i := 0; i < len(codes); {
		size, n := codes[i].size(), 1
		for i+n < len(codes) && codes[i+n].size() == size {
			n++
		}
		sameAsLast := i > 0 && codes[i-1].size() == size
		switch {
		case size == 0 && n >= 11:
			n = min(n, 138)
			runs = append(runs, sizeRun{manyZeros, newCode(n-11, 7)})
		case sameAsLast && n >= 3:
			n = min(n, 6)
			runs = append(runs, sizeRun{repeatLast, newCode(n-3, 2)})
		default:
			n = 1
			runs = append(runs, sizeRun{symbol: int(size)})
		}
		i += n
	}
	return runs
}
