package tracegzip

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestNumbersAreFoundAsAPlainLoopFindsThem(t *testing.T) {
	const from, to = 64, 64 + chunkSize
	rng := rand.New(rand.NewPCG(1, 2))
	in := new(input)
	isDigit := func(p int) bool { return strings.IndexByte("0123456789.", in[p]) >= 0 }
	// With the second alphabet, nearly every word has a number.
	alphabets := []string{"\"ab::09./-; \x00\xa2\xba\xb0", ":7"}
	for round := range 50 {
		copy(in[from:], randomBytes(rng, 2*chunkSize, alphabets[round%len(alphabets)]))
		var want []uint32
		for p := from; p < to; p++ {
			isFirst := len(want) == 0 || int(want[len(want)-1])/8 < p/8
			if isFirst && isDigit(p) && !isDigit(p-1) && strings.Contains(string(in[p-3:p]), ":") {
				want = append(want, uint32(p))
			}
		}
		const room = chunkSize/8 + 8
		starts := make([]uint32, 2*room)
		got := starts[:findNumbers(in, from, to, starts[:room])]
		if slices.Max(starts[room:]) != 0 {
			t.Fatal("entries were written past the room that a matcher has for them")
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
