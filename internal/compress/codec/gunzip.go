package codec

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/aftertrace/aftertrace/internal/compress/inflate"
)

// A gzipReader reads the members of a gzip file, one after the other.
type gzipReader struct {
	in      *bufio.Reader
	member  memberReader
	started bool
}

func (g *gzipReader) Read(p []byte) (int, error) {
	if !g.started {
		g.started = true
		return 0, g.nextMember()
	}
	n, err := g.member.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if err := g.skipZeros(); err != nil {
		return n, err
	}
	return n, g.nextMember()
}

func (g *gzipReader) Close() error { return nil }

// skipZeros skips the zeros that may follow a member, as they do on tape.
func (g *gzipReader) skipZeros() error {
	for {
		c, err := g.in.ReadByte()
		if err != nil {
			return err
		}
		if c != 0 {
			return g.in.UnreadByte()
		}
	}
}

func (g *gzipReader) nextMember() error {
	if head, _ := g.in.Peek(2); string(head) != gzipMagic[:len(head)] {
		return errors.New("other bytes follow its end")
	}
	return unexpectedEOF(g.member.start(g.in))
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A memberReader reads one member of a gzip file and verifies its checksum. It consumes no byte
// after the member.
type memberReader interface {
	io.Reader
	start(*bufio.Reader) error
}

// A libraryMember is decoded by the library alone.
type libraryMember struct{ gzip.Reader }

func (m *libraryMember) start(in *bufio.Reader) error {
	err := m.Reset(in)
	m.Multistream(false)
	return err
}

// A fastMember is decoded by package inflate. The library reads only its header.
type fastMember struct {
	in     *bufio.Reader
	header gzip.Reader
	body   *inflate.Reader
	sum    *checksum
	size   uint32
}

func (m *fastMember) start(in *bufio.Reader) error {
	if m.body == nil {
		m.body = new(inflate.Reader)
	}
	m.in, m.size = in, 0
	m.body.Reset(in)
	return m.header.Reset(in)
}

func (m *fastMember) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	m.sum.add(p[:n])
	m.size += uint32(n)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	var trailer [8]byte
	if _, err := io.ReadFull(m.in, trailer[:]); err != nil {
		return n, unexpectedEOF(err)
	}
	sum, size := binary.LittleEndian.Uint32(trailer[:]), binary.LittleEndian.Uint32(trailer[4:])
	if sum != m.sum.take() || size != m.size {
		return n, gzip.ErrChecksum
	}
	return n, io.EOF
}
