package codec

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	strictgzip "github.com/klauspost/compress/gzip"
	"go.uber.org/goleak"

	"github.com/aftertrace/aftertrace/internal/panics"
	"github.com/aftertrace/aftertrace/internal/testkit/synth"
)

var errBroken = errors.New("the disk is broken")

// sample spans many of the smallest blocks.
func sample() []byte {
	data, _ := synth.Bytes(synth.Options{Steps: 24, Layers: 24})
	return data
}

func compressed(t testing.TB, data []byte, s Settings) []byte {
	t.Helper()
	var out bytes.Buffer
	crc, err := Compress(&out, s, Copy(bytes.NewReader(data)))
	if err != nil || crc != crc32.ChecksumIEEE(data) {
		t.Fatalf("%+v: got CRC %x and %v", s, crc, err)
	}
	return out.Bytes()
}

// content reads packed, and then gets the error end. It does so with both decoders, which must agree.
func content(t *testing.T, packed []byte, end error) ([]byte, Codec, error) {
	t.Helper()
	source := func() io.Reader { return io.MultiReader(bytes.NewReader(packed), iotest.ErrReader(end)) }
	readAll := func(r io.ReadCloser) ([]byte, error) {
		defer r.Close()
		return io.ReadAll(io.LimitReader(r, 16<<20))
	}
	library, c, err := Open(source())
	if err != nil {
		t.Fatal(err)
	}
	want, wantErr := readAll(library)
	got, err := readAll(Decompress(source(), c))
	// Before an error, ours may deliver more.
	if (err == nil) != (wantErr == nil) || !bytes.HasPrefix(got, want) || err == nil && len(got) != len(want) {
		t.Fatalf("Decompress gave %d bytes and %v, and Open %d and %v", len(got), err, len(want), wantErr)
	}
	return got, c, err
}

// encoders has one setting for each way to compress.
var encoders = []Settings{{Codec: Gzip}, {Codec: Gzip, Trace: true}, {Codec: Zstd}, {Codec: None}}

func TestOpenUsesNoDecoderOfOurs(t *testing.T) {
	r, _, err := Open(bytes.NewReader(compressed(t, sample(), Settings{Trace: true})))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	member := r.(*decompressor).content.(*gzipReader).member
	if _, ok := member.(*libraryMember); !ok {
		t.Errorf("sources would be deleted on the word of %T", member)
	}
}

func TestOnlyTheHeadDecidesWhatSuitsTheTraceEncoder(t *testing.T) {
	late := "[" + strings.Repeat(" ", HeadSize) + `{"ts":1}]`
	if !SuitsTraceEncoder(sample()) || SuitsTraceEncoder([]byte(late)) {
		t.Error("the answer depends on more than the head")
	}
}

func TestHeadersWithEveryField(t *testing.T) {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	z.Name, z.Comment, z.Extra = "trace.json", "a comment", []byte("extra")
	_, err := z.Write([]byte("text"))
	if err := errors.Join(err, z.Close()); err != nil {
		t.Fatal(err)
	}
	if got, _, err := content(t, out.Bytes(), io.EOF); err != nil || string(got) != "text" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRoundTripIsTheSameOnAnyThreads(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, data := range [][]byte{nil, []byte("x"), sample()} {
		for _, s := range encoders {
			s.Block = 64 << 10
			packed := compressed(t, data, s)
			s.Threads = 4
			if !bytes.Equal(packed, compressed(t, data, s)) {
				t.Errorf("%+v of %d bytes depends on the threads", s, len(data))
			}
			if got, detected, err := content(
				t,
				packed,
				io.EOF,
			); err != nil || detected != s.Codec ||
				!bytes.Equal(got, data) {
				t.Errorf("%+v of %d bytes: got %d bytes of %s, %v", s, len(data), len(got), detected, err)
			}
		}
	}
}

func TestGzipIsOneUndatedMember(t *testing.T) {
	data := sample()
	packed := bytes.NewReader(compressed(t, data, Settings{Block: 64 << 10, Threads: 2}))
	z, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	z.Multistream(false)
	if got, err := io.ReadAll(z); err != nil || !bytes.Equal(got, data) || packed.Len() > 0 || !z.ModTime.IsZero() {
		t.Errorf("the first member has %d of %d bytes and the date %v (%v)", len(got), len(data), z.ModTime, err)
	}
}

// A fullDisk takes left bytes.
type fullDisk struct{ left int }

func (d *fullDisk) Write(p []byte) (int, error) {
	d.left -= len(p)
	if d.left < 0 {
		return 0, errBroken
	}
	return len(p), nil
}

func TestFailureIsReportedAndLeaksNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for _, s := range encoders {
		s.Level, s.Block, s.Threads = 1, 64<<10, 2
		data := sample()
		if s.Trace && !testing.Short() {
			data = bytes.Repeat(data, 5<<20/len(data)+1) // more than it holds at once
		}
		size := len(compressed(t, data, s))
		for _, room := range []int{0, 20, size / 2, size - 9, size - 1} {
			if _, err := Compress(&fullDisk{room}, s, Copy(bytes.NewReader(data))); !errors.Is(err, errBroken) {
				t.Errorf("%+v with room for %d of %d bytes: got %v", s, room, size, err)
			}
		}
		for _, n := range []int{0, len(data)} {
			if _, err := Compress(
				io.Discard,
				s,
				Copy(io.MultiReader(bytes.NewReader(data[:n]), iotest.ErrReader(errBroken))),
			); !errors.Is(
				err,
				errBroken,
			) {
				t.Errorf("%+v with a source that fails after %d bytes: got %v", s, n, err)
			}
		}
	}
}

// A writer that is still at work after Compress has returned would race with whoever aborts the output.
func TestNothingIsWrittenAfterAFailure(t *testing.T) {
	var out bytes.Buffer
	running := goleak.IgnoreCurrent()
	_, err := Compress(
		&out,
		Settings{Block: 64 << 10, Threads: 4},
		Copy(io.MultiReader(bytes.NewReader(sample()), iotest.ErrReader(errBroken))),
	)
	written := out.Len()
	goleak.VerifyNone(t, running)
	if !errors.Is(err, errBroken) || out.Len() != written {
		t.Errorf("got %v, then %d more bytes", err, out.Len()-written)
	}
}

func TestSettingsOutOfRange(t *testing.T) {
	for s, word := range map[Settings]string{
		{Codec: "xz"}: "unknown codec", {Level: 10}: "gzip level", {Level: -1}: "gzip level", {Block: 1000}: "block", {Codec: Zstd, Level: 23}: "zstd level",
	} {
		if _, err := Compress(
			io.Discard,
			s,
			Copy(strings.NewReader("")),
		); err == nil ||
			!strings.Contains(err.Error(), word) {
			t.Errorf("%+v: got %v", s, err)
		}
	}
}

func TestCutDamageAndReadErrorsAreToldApart(t *testing.T) {
	data := []byte(strings.Repeat("some text, ", 20))
	for _, c := range []Codec{Gzip, Zstd} {
		packed := compressed(t, data, Settings{Codec: c})
		for n := 4; n < len(packed); n++ {
			got, _, err := content(t, packed[:n], io.EOF)
			if _, ok := errors.AsType[*DataError](
				err,
			); !ok || !errors.Is(err, io.ErrUnexpectedEOF) ||
				!bytes.HasPrefix(data, got) {
				t.Errorf("%s cut at %d: got %q, %v", c, n, got, err)
			}
			_, _, err = content(t, packed[:n], errBroken)
			if _, ok := errors.AsType[*DataError](err); ok || !errors.Is(err, errBroken) {
				t.Errorf("%s failing at %d: got %v", c, n, err)
			}
		}
		flipped := func(fromEnd int) []byte {
			damaged := bytes.Clone(packed)
			damaged[len(damaged)-fromEnd] ^= 1
			return damaged
		}
		for _, damaged := range [][]byte{flipped(1), flipped(5), append(bytes.Clone(packed), "left over"...)} {
			_, _, err := content(t, damaged, io.EOF)
			if _, ok := errors.AsType[*DataError](err); !ok || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("damaged %s: got %v", c, err)
			}
		}
		if got, _, err := content(t, bytes.Repeat(packed, 3), io.EOF); err != nil || len(got) != 3*len(data) {
			t.Errorf("three members of %s: got %d bytes, %v", c, len(got), err)
		}
	}
}

// An HTTP client reports a lost connection in this way. It is neither a cut nor an end.
func TestAFailureThatWrapsEOFIsNoEnd(t *testing.T) {
	lost := fmt.Errorf("the connection was lost: %w", io.EOF)
	isLost := func(err error) bool { return fmt.Sprint(err) == lost.Error() && !errors.Is(err, io.EOF) }
	for _, c := range []Codec{Gzip, Zstd} {
		packed := compressed(t, []byte("text"), Settings{Codec: c})
		for n := 4; n <= len(packed); n++ {
			if _, _, err := content(t, packed[:n], lost); !isLost(err) {
				t.Errorf("%s failing at %d of %d: got %v", c, n, len(packed), err)
			}
		}
	}
	if _, _, err := Open(iotest.ErrReader(lost)); !isLost(err) {
		t.Errorf("a source that fails at once: got %v", err)
	}
}

func TestEstimateSize(t *testing.T) {
	data, _ := synth.Bytes(synth.Options{Steps: 100, Layers: 24})
	for _, c := range []Codec{Gzip, Zstd, None} {
		packed := compressed(t, data, Settings{Codec: c, Level: 1})
		if got := EstimateSize(
			io.NewSectionReader(bytes.NewReader(packed), 0, int64(len(packed))),
		); got < int64(len(data))/2 ||
			got > 2*int64(len(data)) {
			t.Errorf("%s: got %d, want about %d", c, got, len(data))
		}
	}
}

type panicking struct{}

func (panicking) Read([]byte) (int, error) { panic("a bug") }

func TestReadAhead(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	data := bytes.Repeat(sample(), 4)
	whole := ReadAhead(io.MultiReader(iotest.HalfReader(bytes.NewReader(data)), iotest.ErrReader(errBroken)), nil)
	defer func() { _ = whole.Close() }()
	if got, err := io.ReadAll(whole); !errors.Is(err, errBroken) || !bytes.Equal(got, data) {
		t.Errorf("got %d of %d bytes, %v", len(got), len(data), err)
	}
	abandoned := ReadAhead(bytes.NewReader(data), nil)
	if _, err := abandoned.Read(make([]byte, 1)); errors.Join(err, abandoned.Close()) != nil {
		t.Errorf("got %v", err)
	}
	faulty := ReadAhead(panicking{}, nil)
	defer func() { _ = faulty.Close() }()
	if _, err := io.ReadAll(faulty); !errors.As(err, new(*panics.Error)) {
		t.Errorf("got %v", err)
	}
}

// The consumer spoils each block as soon as it has it, which shows a checksum that is computed too late.
func TestReadAheadVerifiesEveryMember(t *testing.T) {
	large := bytes.Repeat(sample(), 1+2*aheadBlocks*aheadBlockSize/len(sample()))
	members := slices.Concat([][]byte{large}, slices.Repeat([][]byte{[]byte("a small one")}, 50), [][]byte{large})
	var file []byte
	var ends []int
	for _, member := range members {
		file = append(file, compressed(t, member, Settings{Level: 1})...)
		ends = append(ends, len(file))
	}
	unzip := func(file []byte) (got []byte, err error) {
		content := Decompress(bytes.NewReader(file), Gzip)
		defer content.Close()
		got = make([]byte, 100) // as when the format is detected first
		if _, err := io.ReadFull(content, got); err != nil {
			return nil, err
		}
		ahead := ReadAhead(content, content)
		defer func() { _ = ahead.Close() }()
		for block := ahead.Lend(nil, 0); block != nil; block = ahead.Lend(nil, 0) {
			got = append(got, block...)
			clear(block)
		}
		_, err = ahead.Read(make([]byte, 1))
		return got, err
	}
	if got, err := unzip(file); !errors.Is(err, io.EOF) || !bytes.Equal(got, slices.Concat(members...)) {
		t.Errorf("the whole file: got %d bytes and %v", len(got), err)
	}
	for _, i := range []int{0, 30, len(members) - 1} {
		const trailerSize = 8
		damaged := bytes.Clone(file)
		damaged[ends[i]-trailerSize]++
		got, err := unzip(damaged)
		if !errors.Is(err, strictgzip.ErrChecksum) || !bytes.Equal(got, slices.Concat(members[:i+1]...)) {
			t.Errorf("a wrong checksum in member %d: got %d bytes and %v", i, len(got), err)
		}
	}
}

func TestLendingAndReadingInTurns(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	data := make([]byte, 3*aheadBlocks*aheadBlockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	ahead := ReadAhead(io.MultiReader(bytes.NewReader(data), iotest.ErrReader(errBroken)), nil)
	defer func() { _ = ahead.Close() }()
	const spare = 64
	var window []byte // the latest bytes, which end at data[consumed]
	consumed, loans := 0, 0
	for consumed < len(data) {
		prefix := window[len(window)-min(len(window), rng.IntN(2*aheadMargin)):]
		start := consumed - len(prefix)
		if window = ahead.Lend(prefix, spare); window != nil {
			clear(window[len(window) : len(window)+spare])
			loans++
		} else {
			window, start = make([]byte, 1+rng.IntN(aheadBlockSize)), consumed
			n, err := ahead.Read(window)
			if err != nil {
				t.Fatalf("at byte %d: %v", consumed, err)
			}
			window = window[:n]
		}
		consumed = start + len(window)
		if !bytes.Equal(window, data[start:consumed]) {
			t.Fatalf("the bytes from %d to %d are wrong", start, consumed)
		}
	}
	if loans == 0 {
		t.Error("nothing was lent")
	}
	if lent := ahead.Lend(nil, spare); lent != nil {
		t.Errorf("%d bytes were lent after the end", len(lent))
	}
	if _, err := ahead.Read(make([]byte, 1)); !errors.Is(err, errBroken) {
		t.Errorf("got %v, want the source's error", err)
	}
}

func FuzzDecompress(f *testing.F) {
	for _, c := range []Codec{Gzip, Zstd} {
		packed := compressed(f, []byte("text text text"), Settings{Codec: c})
		f.Add(packed)
		f.Add(append(append(bytes.Clone(packed), 0, 0), packed...))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		got, c, err := content(t, packed, io.EOF)
		if _, ok := errors.AsType[*DataError](err); err != nil && !ok {
			t.Fatalf("got %v, which does not blame the data", err)
		}
		// The standard library would not do as a reference: it ignores the header's reserved bits.
		if z, zerr := strictgzip.NewReader(bytes.NewReader(packed)); c == Gzip && zerr == nil {
			if want, zerr := io.ReadAll(
				io.LimitReader(z, 16<<20),
			); zerr == nil &&
				(err != nil || !bytes.Equal(got, want)) {
				t.Fatalf("got %q, %v, want %q", got, err, want)
			}
		}
	})
}

func TestAReusedWriterWritesTheSameBytes(t *testing.T) {
	compress := func(data []byte) string {
		var out bytes.Buffer
		if _, err := Compress(&out, Settings{Block: 64 << 10, Threads: 2}, Copy(bytes.NewReader(data))); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	first := map[int]string{}
	for _, size := range []int{10, 50_000, 0, 10, 20_000, 50_000, 0, 20_000} {
		got := compress(bytes.Repeat([]byte("an event, "), size))
		if want, ok := first[size]; ok && got != want {
			t.Errorf("%d events are written differently the second time", size)
		}
		first[size] = got
	}
}
