package tracegzip

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

// checkTokens fails unless the standard library reads from the encoded tokens what they stand for.
func checkTokens(t *testing.T, earlier []byte, tokens []token) {
	t.Helper()
	want := slices.Clone(earlier)
	for i := 0; i < len(tokens); i++ {
		if tokens[i] < firstLength {
			want = append(want, byte(tokens[i]))
			continue
		}
		length, distance := int(tokens[i]-firstLength)+minMatch, int(tokens[i+1]-firstDistance)+1
		for range length {
			want = append(want, want[len(want)-distance])
		}
		i++
	}
	out := append(new(coder).encode(nil, tokens), finalBlock...)
	got, err := io.ReadAll(flate.NewReaderDict(bytes.NewReader(out), earlier))
	if err != nil || !bytes.Equal(got, want[len(earlier):]) {
		t.Fatalf("%d tokens: got %d of %d bytes (%v)", len(tokens), len(got), len(want)-len(earlier), err)
	}
}

func TestEveryLengthAndDistance(t *testing.T) {
	earlier := randomBytes(rand.New(rand.NewPCG(1, 2)), window, "")
	var tokens []token
	for d := range window {
		tokens = append(tokens, token(d%256), token(firstLength+d%256), token(firstDistance+d))
	}
	checkTokens(t, earlier, tokens)
	for _, few := range [][]token{nil, {0}, {'a', 'a'}, {firstLength, firstDistance}, {firstDistance - 1, tokenKinds - 1}} {
		checkTokens(t, earlier, few)
	}
}

// Counts that grow as the Fibonacci numbers do make the deepest tree. The rarest tokens come in a row, with the
// most extra bits, so that four of them overflow a word.
func TestSkewedCounts(t *testing.T) {
	earlier := randomBytes(rand.New(rand.NewPCG(3, 4)), window, "")
	for _, symbols := range []int{18, 19, 25} { // the last has so many tokens that they are sampled
		var literals, matches []token
		count, next, distance := 1, 2, window
		for i := range symbols {
			literals = append(literals, slices.Repeat([]token{token(i)}, count)...)
			length := token(firstLength + 250>>(i/3) - i%3*(60>>(i/3)))
			matches = append(matches, slices.Repeat([]token{length, token(firstDistance + distance - 1)}, count)...)
			count, next, distance = next, count+next, distance*7/10
		}
		checkTokens(t, earlier, literals)
		checkTokens(t, earlier, matches)
	}
}

func TestHuffmanCodesAreCompleteAndWithinTheirLimit(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 1000 {
		for limit, symbols := range map[int]int{maxCodeSize: literalSymbols, maxDistanceCodeSize: distanceSymbols, 7: len(sizeOrder)} {
			counts, codes := make([]uint32, symbols), make([]code, symbols)
			for range rng.IntN(2 * symbols) {
				counts[rng.IntN(symbols)] = rng.Uint32() >> (12 + rng.IntN(20))
			}
			huffman(codes, counts, limit)
			space := 0
			for symbol, c := range codes {
				size := int(c.size())
				if size > limit || size == 0 && counts[symbol] > 0 {
					t.Fatalf("symbol %d of %v has %d bits", symbol, counts, size)
				}
				if size > 0 {
					space += 1 << (limit - size)
				}
			}
			if space != 1<<limit {
				t.Fatalf("the codes of %v fill %d of %d places", counts, space, 1<<limit)
			}
		}
	}
}
