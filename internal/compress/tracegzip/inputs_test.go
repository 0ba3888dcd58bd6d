package tracegzip

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

// trace is a little over two blocks long.
var trace = sync.OnceValue(func() []byte {
	const size = 2*blockSize + 3*window
	data, _ := synth.Bytes(synth.Options{Steps: 24, Layers: 24})
	return bytes.Repeat(data, size/len(data)+1)[:size]
})

func randomBytes(rng *rand.Rand, n int, alphabet string) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(rng.Uint32())
		if alphabet != "" {
			data[i] = alphabet[int(data[i])%len(alphabet)]
		}
	}
	return data
}

// oddFields returns at least size bytes of fields of every shape, most of them copies of earlier ones.
func oddFields(rng *rand.Rand, size int) []byte {
	var data []byte
	upTo := func(limits ...int) int { return rng.IntN(1 + limits[rng.IntN(len(limits))]) }
	for len(data) < size {
		switch kind := rng.IntN(32); {
		case kind == 0:
			data = append(data, randomBytes(rng, upTo(8, 40), "")...)
		case kind == 1:
			data = append(data, randomBytes(rng, upTo(8, 70), `"":: 01./-`)...)
		case kind == 2:
			data = append(data, bytes.Repeat(randomBytes(rng, 1+upTo(4), `":1a`), upTo(20, 300))...)
		case kind < 8:
			data = fmt.Appendf(
				data,
				`,"%s":%s`,
				randomBytes(rng, upTo(2, 12), "ab"),
				randomBytes(rng, upTo(3, 40), "0123456789."),
			)
		case len(data) > 0:
			from := max(len(data)-1-upTo(50, 1000, window+10), 0)
			for i := range upTo(100, 300, 900) {
				data = append(data, data[from+i])
			}
			data = append(data, randomBytes(rng, upTo(0, 3), "0123456789")...)
		}
	}
	return data
}

// hardInputs calls test with seeded inputs that aim at the encoder's limits.
func hardInputs(t *testing.T, test func(*testing.T, []byte)) {
	rng := rand.New(rand.NewPCG(1, 2))
	run := func(name string, inputs ...[]byte) {
		t.Run(name, func(t *testing.T) {
			for _, data := range inputs {
				test(t, data)
			}
		})
	}
	size, rounds := inputSize+3000, 150
	if testing.Short() {
		size, rounds = 3*window, 10
	}
	run("nothing", nil, []byte("x"))
	run("a trace", trace()[:size])
	run("random bytes", randomBytes(rng, size, ""), randomBytes(rng, size, `":1`))
	for _, unit := range []string{"\x00", "1", `":`, `":1`, `":1,2`, `"a":1,`, `"a":` + strings.Repeat("7", 300), strings.Repeat("a", 9000) + `":1`} {
		run("runs", bytes.Repeat([]byte(unit), size/len(unit)))
	}
	for range rounds {
		run("odd fields", oddFields(rng, window+rng.IntN(3*window)))
	}
	run("a block of odd fields", oddFields(rng, size))

	long := fmt.Appendf(nil, `":1,"%s`, randomBytes(rng, 2*chunkSize+5000, "abcdefgh"))
	run("texts longer than a chunk", bytes.Repeat(long, 2*size/len(long)))

	// Two numbers after one key leave a text of one byte, and a match that reaches the second can be too short to write.
	var pairs []byte
	for len(pairs) < 2*window {
		pairs = fmt.Appendf(pairs, `{"a long key, and then a pair":%d,%d},`, rng.IntN(10), rng.IntN(10))
	}
	run("pairs", pairs)

	// A field recurs at just the longest distance, and just beyond it.
	for period := window - 2; period <= window+2; period++ {
		unit := fmt.Appendf(nil, `":1,"%s":12345678`, randomBytes(rng, 200, "abcdefgh"))
		unit = append(unit, bytes.Repeat([]byte(" "), period-len(unit))...)
		run("the window's limit", bytes.Repeat(unit, 4))
	}
}
