package inflate

import (
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

var levels = []int{flate.HuffmanOnly, flate.NoCompression, flate.BestSpeed, flate.BestCompression}

func deflate(t testing.TB, level int, pieces ...[]byte) []byte {
	var out bytes.Buffer
	z, err := flate.NewWriter(&out, level)
	for _, piece := range pieces {
		_, writeErr := z.Write(piece)
		err = errors.Join(err, writeErr, z.Flush())
	}
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// mixed returns bytes of very unequal counts, which need long codes, and copies from every distance.
func mixed(rng *rand.Rand, size int) []byte {
	data := []byte{0}
	for len(data) < size {
		for range rng.IntN(8) {
			data = append(data, byte(rng.ExpFloat64()*rng.ExpFloat64()*6))
		}
		from := max(len(data)-1-rng.IntN(window)>>rng.IntN(16), 0)
		for i := range rng.IntN(2*maxMatch) >> rng.IntN(8) {
			data = append(data, data[from+i])
		}
	}
	return data
}

func randomBytes(rng *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

var shared = new(Reader) // so that every test also checks Reset

// readSizes take turns, so that the output moves between the Reader's buffer and the caller's.
var readSizes = []int{minDirect, minDirect + 1, 1, 3 * minDirect, minDirect - 1, 5000, minDirect, minDirect}

var scratch = make([]byte, slices.Max(readSizes))

func inflate(src *bufio.Reader) (all []byte, err error) {
	shared.Reset(src)
	for i := 0; err == nil; i++ {
		size := readSizes[i%len(readSizes)]
		var n int
		n, err = shared.Read(scratch[:size:size])
		all = append(all, scratch[:n]...)
		clear(scratch[:n]) // the Reader must not count on what it has handed over
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

// checkAgreement fails unless we read from stream what compress/flate does, and stop where it does.
func checkAgreement(t *testing.T, stream []byte) {
	t.Helper()
	theirSource := bytes.NewReader(stream)
	want, wantErr := io.ReadAll(flate.NewReader(theirSource))
	for _, buffer := range []int{lookAhead, 4096} {
		src := bufio.NewReaderSize(bytes.NewReader(stream), buffer)
		got, err := inflate(src)
		// compress/flate waits for more bits than a symbol needs, so near a cut it misses symbols, and damage too.
		if errors.Is(wantErr, io.ErrUnexpectedEOF) && err != nil && bytes.HasPrefix(got, want) {
			continue
		}
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("%.200x: got %d bytes and %v, want %d and %v", stream, len(got), err, len(want), wantErr)
		}
		if rest, _ := io.ReadAll(src); err == nil && len(rest) != theirSource.Len() {
			t.Fatalf("%.200x: left %d bytes, want %d", stream, len(rest), theirSource.Len())
		}
	}
}

func TestWholeStreams(t *testing.T) {
	trace, _ := synth.Bytes(synth.Options{Steps: 12, Layers: 24})
	inputs := [][]byte{
		nil,
		[]byte("x"),
		trace,
		make([]byte, 6*outputSize),
		mixed(rand.New(rand.NewPCG(1, 2)), 6*outputSize),
	}
	if testing.Short() {
		inputs = [][]byte{nil, trace[:window]}
	}
	for _, data := range inputs {
		for _, level := range levels {
			stream := deflate(t, level, data)
			checkAgreement(t, append(stream, "what follows the stream"...))
			shared.Reset(bufio.NewReader(iotest.HalfReader(bytes.NewReader(stream))))
			if err := iotest.TestReader(shared, data); err != nil {
				t.Errorf("level %d: %.100v", level, err)
			}
		}
	}
}

// The longest match at the longest distance is the last thing that fits the output, and the first after it has moved.
func TestLongestMatchesAroundTheEndOfTheOutput(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	period := randomBytes(rng, window)
	for shift := 0; shift < maxMatch; shift += 43 {
		checkAgreement(
			t,
			deflate(t, flate.BestCompression, slices.Concat(make([]byte, shift), bytes.Repeat(period, 40))),
		)
	}
}

func TestPatternsOfEveryShortLength(t *testing.T) {
	rng := rand.New(rand.NewPCG(13, 14))
	for period := 1; period <= 130; period++ {
		var data []byte
		for _, length := range []int{3, 31, 33, 97, maxMatch, 3 * maxMatch} {
			data = append(data, randomBytes(rng, period)...)
			for range length {
				data = append(data, data[len(data)-period])
			}
		}
		checkAgreement(t, deflate(t, flate.BestCompression, data))
	}
}

func smallStreams(t testing.TB) (streams [][]byte) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, level := range levels {
		streams = append(streams, deflate(t, level, mixed(rng, 1500), []byte("a short piece gets the fixed code")))
	}
	return streams
}

func TestDamagedStreams(t *testing.T) {
	for _, stream := range smallStreams(t) {
		for bit := range min(8*len(stream), 4000) {
			if testing.Short() && bit%16 != 0 {
				continue
			}
			damaged := bytes.Clone(stream)
			damaged[bit/8] ^= 1 << (bit % 8)
			checkAgreement(t, damaged)
		}
	}
}

func TestLongStreamsThatAreCutOrDamaged(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	data, rounds := mixed(rng, 3*minDirect), 20
	if testing.Short() {
		rounds = 1
	}
	for _, level := range levels {
		stream := deflate(t, level, data)
		for range rounds {
			at := rng.IntN(len(stream))
			checkAgreement(t, stream[:at])
			damaged := bytes.Clone(stream)
			damaged[at] ^= 1 << rng.IntN(8)
			checkAgreement(t, damaged)
		}
	}
}

func TestCutAndFailingSources(t *testing.T) {
	errBroken := errors.New("the disk is broken")
	for _, stream := range smallStreams(t) {
		whole, _ := io.ReadAll(flate.NewReader(bytes.NewReader(stream)))
		for n := range stream {
			if testing.Short() && n%16 != 0 {
				continue
			}
			checkAgreement(t, stream[:n])
			for end, want := range map[error]error{io.EOF: io.ErrUnexpectedEOF, errBroken: errBroken} {
				got, err := inflate(bufio.NewReader(io.MultiReader(bytes.NewReader(stream[:n]), iotest.ErrReader(end))))
				if !errors.Is(err, want) || !bytes.HasPrefix(whole, got) {
					t.Fatalf("cut at %d of %d: got %d bytes and %v, want %v", n, len(stream), len(got), err, want)
				}
			}
		}
	}
}

func FuzzAgreesWithFlate(f *testing.F) {
	for _, stream := range smallStreams(f) {
		f.Add(stream)
	}
	f.Add(
		[]byte("\x24\x30\x00\x00"),
	) // ends with a code that is empty, and so is damaged whatever would follow
	f.Add(
		deflate(f, flate.BestCompression, bytes.Repeat(mixed(rand.New(rand.NewPCG(9, 10)), 300), minDirect/250)),
	) // fills more than one read
	f.Fuzz(checkAgreement)
}
