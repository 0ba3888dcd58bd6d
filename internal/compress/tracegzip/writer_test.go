package tracegzip

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/flate"
)

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func compressed(t testing.TB, threads int, fill func(io.Writer) error) []byte {
	t.Helper()
	var out bytes.Buffer
	if _, err := Compress(&out, threads, fill); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// checkRoundTrip fails unless the standard library reads data back from one member, with nothing after it.
func checkRoundTrip(t *testing.T, data []byte) {
	t.Helper()
	var out bytes.Buffer
	crc, err := Compress(&out, 2, writing(data))
	if err != nil || crc != crc32.ChecksumIEEE(data) {
		t.Fatalf("%d bytes: got CRC %x and %v", len(data), crc, err)
	}
	z, err := gzip.NewReader(&out)
	if err != nil {
		t.Fatal(err)
	}
	z.Multistream(false)
	got, err := io.ReadAll(z)
	if err != nil || !bytes.Equal(got, data) || out.Len() > 0 {
		t.Fatalf("%d bytes: read %d back, with %d left over (%v)", len(data), len(got), out.Len(), err)
	}
}

func TestRoundTrip(t *testing.T) { hardInputs(t, checkRoundTrip) }

// The round trip would pass as well if the general encoder did all the work.
func TestTracesAndOddFieldsStayWithOurEncoder(t *testing.T) {
	for _, data := range [][]byte{trace(), oddFields(rand.New(rand.NewPCG(3, 4)), 4*window)} {
		b := &block{in: new(input), start: history}
		b.end = copy(b.in[:inputSize], data)
		if !new(encoder).encodeAsTrace(b) {
			t.Errorf("%.40q went to the general encoder", data)
		}
	}
}

func TestEveryLengthNearAnEdge(t *testing.T) {
	near := map[int]int{0: 20, history: padding + 150, history + chunkSize + padding: 80, inputSize: 12}
	for edge, reach := range near {
		if testing.Short() {
			reach = 1
		}
		for n := max(edge-reach, 0); n <= edge+reach; n++ {
			checkRoundTrip(t, trace()[:n])
		}
	}
}

func TestTheBytesDependOnlyOnTheInput(t *testing.T) {
	data := trace()
	want := compressed(t, 1, writing(data))
	compressed(
		t,
		4,
		writing(oddFields(rand.New(rand.NewPCG(7, 8)), len(data))),
	) // leaves other bytes in the idle blocks
	fills := map[string]func(io.Writer) error{
		"one write": writing(data),
		"small writes": func(w io.Writer) (err error) {
			for piece := range slices.Chunk(data, 61) {
				err = errors.Join(err, writing(piece)(w))
			}
			return err
		},
		"reads": func(w io.Writer) error {
			_, err := w.(io.ReaderFrom).ReadFrom(iotest.DataErrReader(bytes.NewReader(data)))
			return err
		},
	}
	for name, fill := range fills {
		for _, threads := range []int{1, 7} {
			if !bytes.Equal(compressed(t, threads, fill), want) {
				t.Errorf("%s on %d threads gives other bytes", name, threads)
			}
		}
	}
}

func TestAFileGivesTheSameBytesAsAStream(t *testing.T) {
	for _, size := range []int{0, 1, history, history + 1, 2*history + 1, inputSize, len(trace())} {
		data := trace()[:size]
		var out bytes.Buffer
		crc, err := CompressFile(&out, 3, io.NewSectionReader(bytes.NewReader(data), 0, int64(size)))
		if err != nil || crc != crc32.ChecksumIEEE(data) {
			t.Errorf("%d bytes: got CRC %x and %v", size, crc, err)
		}
		if !bytes.Equal(out.Bytes(), compressed(t, 1, writing(data))) {
			t.Errorf("%d bytes: the outputs differ", size)
		}
	}
}

// A holedFile fails every read that includes one offset.
type holedFile struct {
	hole int64
	err  error
}

func (f holedFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset <= f.hole && f.hole < offset+int64(len(p)) {
		return int(f.hole - offset), f.err
	}
	return bytes.NewReader(trace()).ReadAt(p, offset)
}

func TestAFailedReadOfAFileIsAnError(t *testing.T) {
	size := int64(len(trace()))
	errorFor := map[error]error{io.EOF: io.ErrUnexpectedEOF, io.ErrClosedPipe: io.ErrClosedPipe}
	for _, hole := range []int64{0, history, inputSize - 1, inputSize, size - history - 1, size - 1} {
		for cause, want := range errorFor {
			_, err := CompressFile(io.Discard, 2, io.NewSectionReader(holedFile{hole, cause}, 0, size))
			if !errors.Is(err, want) {
				t.Errorf("%v at %d: got %v", cause, hole, err)
			}
		}
	}
}

func TestAFailureThatWrapsEOFIsNoEnd(t *testing.T) {
	lost := fmt.Errorf("the connection was lost: %w", io.EOF)
	_, err := Compress(io.Discard, 1, func(w io.Writer) error {
		_, err := io.Copy(w, iotest.ErrReader(lost))
		return err
	})
	if !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
}

func TestNoInputIsMuchLargerThanWithTheGeneralEncoder(t *testing.T) {
	check := func(t *testing.T, data []byte) {
		var general bytes.Buffer
		z, _ := flate.NewWriter(&general, 6)
		if err := errors.Join(writing(data)(z), z.Close()); err != nil {
			t.Fatal(err)
		}
		got := len(compressed(t, 2, writing(data)))
		if limit := general.Len()*5/4 + len(data)/100 + 30; got > limit {
			t.Errorf("%d bytes of %.30q: got %d, and the general encoder %d", len(data), data, got, general.Len())
		}
	}
	hardInputs(t, check)

	rng := rand.New(rand.NewPCG(9, 10))
	var words [][]byte
	for range 500 {
		words = append(words, randomBytes(rng, 3+rng.IntN(8), "abcdefghijklmnop "))
	}
	var prose []byte
	for len(prose) < 8*window {
		prose = append(prose, words[rng.IntN(1+rng.IntN(len(words)))]...)
	}
	check(t, prose)
}

func TestMemoryCoversWhatIsAllocated(t *testing.T) {
	data := slices.Concat(trace(), randomBytes(rand.New(rand.NewPCG(11, 12)), 6*blockSize, ""))
	for _, size := range []int{100, 2 * window, len(data)} {
		runtime.GC() // twice, to empty the pools
		runtime.GC()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		var held int64
		_, err := Compress(io.Discard, 2, func(w io.Writer) error {
			err := writing(data[:size])(w)
			for _, b := range w.(*writer).started {
				b.encoded.Wait()
			}
			runtime.GC()
			runtime.ReadMemStats(&after)
			held = int64(after.HeapAlloc) - int64(before.HeapAlloc)
			return err
		})
		if promised := Memory(2, int64(size)); err != nil || held > promised {
			t.Errorf("%d bytes: held %d, promised %d (%v)", size, held, promised, err)
		}
	}
	runtime.KeepAlive(data) // freeing it would hide as much growth
}

func TestSuits(t *testing.T) {
	events := strings.Repeat(`{"ph":"X","ts":"12.5"},`, 50)
	for head, want := range map[string]bool{
		string(trace()[:2*window]): true,
		"\uFEFF\n [" + events:      true,
		"":                         false,
		`{"world_size": 4096, "ranks": [` + strings.Repeat("1000, ", 4096): true,
		"name,start\n" + events:                  false,
		`["` + strings.Repeat("only text ", 500): false,
	} {
		if got := Suits([]byte(head)); got != want {
			t.Errorf("%.30q: got %v", head, got)
		}
	}
}
