package codec

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

const gzipMagic = "\x1f\x8b"

// Detect returns the codec of a file, given at least its first four bytes.
func Detect(head []byte) Codec {
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		return Gzip
	case bytes.HasPrefix(head, []byte{0x28, 0xb5, 0x2f, 0xfd}),
		len(head) >= 4 && binary.LittleEndian.Uint32(head)>>4 == 0x184d2a5: // a skippable frame, as pzstd writes
		return Zstd
	}
	return None
}

// DetectAt is like Detect, but reads the first bytes itself.
func DetectAt(file io.ReaderAt) Codec {
	var head [4]byte
	n, _ := file.ReadAt(head[:], 0)
	return Detect(head[:n])
}

// A DataError says that the compressed bytes could be read, but are damaged. It wraps
// io.ErrUnexpectedEOF if their only fault is that they end early.
type DataError struct {
	Codec Codec
	Err   error
}

func (e *DataError) Error() string { return fmt.Sprintf("the %s data is damaged (%v)", e.Codec, e.Err) }
func (e *DataError) Unwrap() error { return e.Err }

// Decompress returns the content of src, which is compressed with c. Closing the result frees its
// memory, and leaves src open.
//
// Decompress reads gzip with our own decoder, which is faster than the library's. To verify a copy
// of a file, use Open instead.
func Decompress(src io.Reader, c Codec) io.ReadCloser {
	member := new(fastMember)
	content := decompress(src, c, member)
	if d, ok := content.(*decompressor); ok {
		member.sum = &d.sum
	}
	return content
}

// Open detects the codec of src, and returns its content, whether or not it is compressed.
//
// Open is used to compare a copy with its source before the source is deleted, so it must never use
// our own decoder. If our encoder and decoder misread the format in the same way, the comparison
// would not notice.
func Open(src io.Reader) (io.ReadCloser, Codec, error) {
	in := bufio.NewReader(&Source{R: src})
	head, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, None, err
	}
	c := Detect(head)
	return decompress(in, c, new(libraryMember)), c, nil
}

// decompress returns the content of src. It uses member only for gzip.
func decompress(src io.Reader, c Codec, member memberReader) io.ReadCloser {
	if c == None {
		return io.NopCloser(src)
	}
	d := &decompressor{codec: c, src: Source{R: src}}
	in := bufio.NewReaderSize(&d.src, 64<<10)
	if c == Gzip {
		d.content = &gzipReader{in: in, member: member}
		return d
	}
	const widestWindow = 128 << 20 // what zstd itself accepts unless told otherwise
	z, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(widestWindow))
	if err != nil {
		d.content, d.err = io.NopCloser(nil), err
		return d
	}
	d.content = z.IOReadCloser()
	return d
}

// A decompressor distinguishes damaged data from a source that fails to read. After an error, every
// Read returns that same error.
type decompressor struct {
	codec   Codec
	src     Source
	content io.ReadCloser
	sum     checksum // used only by a fastMember
	err     error
}

func (d *decompressor) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, d.err
	}
	for n == 0 && d.err == nil {
		n, err = d.content.Read(p)
		d.err = d.classify(err)
	}
	return n, d.err
}

func (d *decompressor) classify(err error) error {
	switch {
	case err == nil:
		return nil
	case d.src.Err != nil:
		return d.src.Err
	case errors.Is(err, io.EOF):
		return io.EOF
	}
	return &DataError{Codec: d.codec, Err: err}
}

func (d *decompressor) Close() error { return d.content.Close() }

// A Source is a reader that remembers its error. When a decoder fails, that shows whether the data
// was damaged or could not be read.
type Source struct {
	R   io.Reader
	Err error // other than io.EOF
}

func (s *Source) Read(p []byte) (int, error) {
	n, err := s.R.Read(p)
	if err == nil || err == io.EOF {
		return n, err
	}
	s.Err = err
	if errors.Is(err, io.EOF) {
		// The error of a lost connection may wrap io.EOF. Only its text is kept, so that no caller
		// mistakes it for the end of the data.
		s.Err = errors.New(err.Error())
	}
	return n, s.Err
}

// EstimateSize estimates the size of a file after decompression, from how well its start is
// compressed.
func EstimateSize(file *io.SectionReader) int64 {
	const sample = 128 << 10
	c := DetectAt(file)
	if c == None {
		return file.Size()
	}
	content := Decompress(io.NewSectionReader(file, 0, sample), c)
	defer content.Close()
	n, _ := io.CopyN(io.Discard, content, 64*sample)
	return int64(float64(n) * max(float64(file.Size())/sample, 1))
}
