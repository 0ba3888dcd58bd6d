package codec

import (
	"cmp"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/aftertrace/aftertrace/internal/compress/tracegzip"
)

const copyBuffer = 256 << 10

// Compress calls fill, and writes what fill writes to dst in compressed form. It returns the CRC-32
// of the uncompressed bytes.
func Compress(dst io.Writer, s Settings, fill func(io.Writer) error) (crc uint32, err error) {
	s = s.OrDefaults()
	if err := s.Validate(); err != nil {
		return 0, err
	}
	switch {
	case s.usesTraceEncoder():
		return tracegzip.Compress(dst, s.Threads, fill)
	case s.Codec == Gzip:
		return compressGzip(dst, s, fill)
	case s.Codec == Zstd:
		return compressZstd(dst, s, fill)
	}
	return fillAndSum(dst, fill)
}

// CompressFile is like Compress for all of a file, which it may read from several goroutines.
func CompressFile(dst io.Writer, s Settings, file *io.SectionReader) (crc uint32, err error) {
	if s = s.OrDefaults(); s.usesTraceEncoder() {
		return tracegzip.CompressFile(dst, s.Threads, file)
	}
	return Compress(dst, s, Copy(io.NewSectionReader(file, 0, file.Size())))
}

func compressZstd(dst io.Writer, s Settings, fill func(io.Writer) error) (uint32, error) {
	z, err := zstd.NewWriter(dst, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(s.Level)),
		zstd.WithEncoderConcurrency(s.Threads), zstd.WithZeroFrames(true))
	if err != nil {
		return 0, err
	}
	crc, err := fillAndSum(z, fill)
	return crc, cmp.Or(err, z.Close())
}

func fillAndSum(dst io.Writer, fill func(io.Writer) error) (uint32, error) {
	sum := crc32.NewIEEE()
	err := fill(io.MultiWriter(dst, sum))
	return sum.Sum32(), err
}

// Copy returns a fill function for Compress that reads src.
func Copy(src io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		// Hiding src's WriteTo lets a w that is an io.ReaderFrom read straight into its blocks.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{src}, make([]byte, copyBuffer))
		return err
	}
}
