//go:build linux && !purego

package inflate

import (
	"bufio"
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/aftertrace/aftertrace/internal/testkit/fence"
)

func needAssembly(t testing.TB) {
	if !useAssembly {
		t.Skip("this processor lacks what the assembly needs")
	}
}

// checkSameResult fails unless the assembly and the Go give the same bytes and the same error.
func checkSameResult(t *testing.T, stream []byte) {
	t.Helper()
	got, gotErr := inflate(bufio.NewReader(bytes.NewReader(stream)))
	useAssembly = false
	defer func() { useAssembly = true }()
	want, wantErr := inflate(bufio.NewReader(bytes.NewReader(stream)))
	if !bytes.Equal(got, want) || fmt.Sprint(gotErr) != fmt.Sprint(wantErr) {
		t.Fatalf("%.200x: the assembly gives %d bytes and %v, and the Go %d and %v",
			stream, len(got), gotErr, len(want), wantErr)
	}
}

func TestAssemblyGivesTheSameResult(t *testing.T) {
	needAssembly(t)
	rng := rand.New(rand.NewPCG(11, 12))
	data := mixed(rng, 2*minDirect)
	for _, level := range levels {
		stream := deflate(t, level, data)
		checkSameResult(t, stream)
		for range 10 {
			at := rng.IntN(len(stream))
			checkSameResult(t, stream[:at])
			damaged := bytes.Clone(stream)
			damaged[at] ^= 1 << rng.IntN(8)
			checkSameResult(t, damaged)
		}
	}
}

// Random input is a series of valid symbols, with matches of every length and distance.
func TestAssemblyStaysWithinItsBuffers(t *testing.T) {
	needAssembly(t)
	rng := rand.New(rand.NewPCG(15, 16))
	inMemory, outMemory := fence.Memory(t, 256), fence.Memory(t, window+overrun)
	atEitherEnd := func(memory []byte, size int) []byte {
		if rng.IntN(2) == 0 {
			return memory[:size]
		}
		return memory[len(memory)-size:]
	}
	progress := 0
	for range 50_000 {
		in := atEitherEnd(inMemory, lookAhead+rng.IntN(200))
		copy(in, randomBytes(rng, len(in)))
		full := 1 + rng.IntN(window)>>rng.IntN(10)
		out := atEitherEnd(outMemory, full+overrun)
		start := max(full-rng.IntN(2*maxMatch), 0)
		at, written := decodeMatchesAVX2(&fixedCodes().tables, in, rng.IntN(8), out, start)
		if at > 8*len(in) || written > full+1+maxMatch {
			t.Fatalf("%x: it stopped at bit %d, and at byte %d of %d", in, at, written, full)
		}
		progress += written - start
	}
	if progress == 0 {
		t.Error("nothing was decoded")
	}
}

func FuzzAssembly(f *testing.F) {
	needAssembly(f)
	for _, stream := range smallStreams(f) {
		f.Add(stream)
	}
	f.Fuzz(checkSameResult)
}
