package sniff

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
)

func pack(t *testing.T, text string, c codec.Codec) string {
	t.Helper()
	var out bytes.Buffer
	if _, err := codec.Compress(&out, codec.Settings{Codec: c}, codec.Copy(strings.NewReader(text))); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOpen(t *testing.T) {
	text := `{"traceEvents": []` + strings.Repeat(" ", HeadSize) + "}"
	for name, c := range map[string]struct {
		stored               string
		compressed, seekable bool
		skipped              int64
	}{
		"plain":           {stored: text, seekable: true},
		"byte-order mark": {stored: "\uFEFF" + text, seekable: true, skipped: 3},
		"UTF-16":          {stored: "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"},
		"zstd in gzip":    {stored: pack(t, pack(t, "\uFEFF"+text, codec.Zstd), codec.Gzip), compressed: true, skipped: 3},
	} {
		file := io.NewSectionReader(strings.NewReader(c.stored), 0, int64(len(c.stored)))
		stream := Open(t.Context(), iotest.OneByteReader(file), trace.Limits{})
		if err := stream.Close(); err != nil || string(stream.Head) != text[:HeadSize] {
			t.Errorf("%s: a stream starts with %.20q, %v", name, stream.Head, err)
		}
		content := Open(t.Context(), file, trace.Limits{}) // from the start, wherever the stream left off
		content.Overlap()
		got, err := io.ReadAll(content)
		if errors.Join(err, content.Close()) != nil || string(got) != text ||
			content.Compressed != c.compressed || (content.File != nil) != c.seekable || content.Skipped != c.skipped {
			t.Errorf("%s: got %d bytes of %+v, %v", name, len(got), content.File, err)
		}
		if content.File != nil {
			if got, err := io.ReadAll(content.File); err != nil || string(got) != text {
				t.Errorf("%s: the file has %d bytes, %v", name, len(got), err)
			}
		}
	}
}

func TestNestedCompressionEnds(t *testing.T) {
	inner := pack(t, "[]", codec.Gzip)
	content := Open(t.Context(), strings.NewReader(pack(t, pack(t, inner, codec.Gzip), codec.Gzip)), trace.Limits{})
	defer content.Close()
	if string(content.Head) != inner {
		t.Errorf("got %q", content.Head)
	}
}

// Text that is converted passes through another buffer, so its checksum cannot be postponed.
func TestOverlapKeepsTheChecksumOfConvertedText(t *testing.T) {
	const letters, repeats = "abcdefg", 100_000
	wide := strings.Join(strings.Split(letters, ""), "\x00") + "\x00"
	packed := pack(t, "\xff\xfe"+strings.Repeat(wide, repeats), codec.Gzip)
	content := Open(t.Context(), strings.NewReader(packed), trace.Limits{})
	defer content.Close()
	content.Overlap()
	if got, err := io.ReadAll(content); err != nil || string(got) != strings.Repeat(letters, repeats) {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}

func TestScannerBorrowsUnzippedBlocks(t *testing.T) {
	text := "[" + strings.Repeat("1,", jsonscan.DefaultWindow) + "1]"
	content := Open(t.Context(), strings.NewReader(pack(t, text, codec.Gzip)), trace.Limits{})
	defer content.Close()
	content.Overlap()
	const ownWindow = 16
	scanner := jsonscan.New(content, ownWindow, trace.Limits{})
	if _, err := scanner.Next(); err != nil {
		t.Fatal(err)
	}
	if window, _ := scanner.Window(); len(window) <= ownWindow || !strings.HasPrefix(text, string(window)) {
		t.Errorf("the window has %d bytes, and starts with %.20q", len(window), window)
	}
}
