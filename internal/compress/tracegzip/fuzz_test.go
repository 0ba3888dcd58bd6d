package tracegzip

import (
	"bytes"
	"compress/flate"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

// fuzzBlocks calls check with one block for each input. A whole stream would spend
// nearly all of its time on the first block, which is the general encoder's.
//
// The input is once in the window, and three times in the block: twice at its start, and at its end after some spaces.
func fuzzBlocks(f *testing.F, check func(*testing.T, *block)) {
	f.Add([]byte(`{"ts": 12.5, "dur":"1"},{"ts": 13.5, "dur":"1"}`), uint16(0), uint16(padding))
	f.Add([]byte(`{"a key":1,2},{"a key":3,4},{"a key":5,6}`), uint16(0), uint16(2*padding))
	f.Add(trace()[window:][:800], uint16(0), uint16(chunkSize/2))
	f.Add(oddFields(rand.New(rand.NewPCG(5, 6)), 500), uint16(window-1000), uint16(chunkSize/2))
	b := &block{in: new(input), start: history}
	spaces := bytes.Repeat([]byte(" "), chunkSize)
	earlier := trace()[:history]
	f.Fuzz(func(t *testing.T, piece []byte, inWindow, gap uint16) {
		copy(b.in[:], earlier)
		copy(b.in[inWindow%history:history], piece)
		b.end = history + copy(b.in[history:inputSize], slices.Concat(piece, piece, spaces[:gap%chunkSize], piece))
		clear(b.in[b.end:][:padding])
		check(t, b)
	})
}

func FuzzRoundTrip(f *testing.F) {
	e, decoder := new(encoder), flate.NewReader(nil)
	fuzzBlocks(f, func(t *testing.T, b *block) {
		if !e.encodeAsTrace(b) {
			return
		}
		stream := slices.Concat(b.out, []byte(finalBlock))
		if err := decoder.(flate.Resetter).Reset(bytes.NewReader(stream), b.in[:history]); err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(decoder)
		if err != nil || !bytes.Equal(got, b.content()) {
			t.Fatalf("read %d bytes that are not the %d written (%v)", len(got), len(b.content()), err)
		}
	})
}
