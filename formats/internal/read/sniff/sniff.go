// Package sniff opens a file through its compression and text encoding. It exposes the first bytes
// of the content, from which package read detects the format.
package sniff

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/compress/codec"
)

// HeadSize is the length of Content.Head, unless the content is shorter.
const HeadSize = 64 << 10

// Content is a file's bytes, decompressed and in UTF-8. Its errors are those of package trace where
// one fits.
type Content struct {
	io.Reader
	// Head is the first bytes that the Reader gives.
	Head       []byte
	Compressed bool
	// File is the same bytes for random access, if the input allowed that and needed no decoding.
	File *io.SectionReader
	// Skipped is the length of the byte-order mark and any long white space that precede offset 0.
	Skipped int64

	closers []io.Closer
	// direct is the decompressor that writes straight into the buffers of Read, if there is one.
	direct io.Reader
	source *guard
	size   int64 // of the source, or 0 if that is not known
}

// Progress returns how many bytes of the source have been read, and the source's size. Both are 0
// if that is not known.
func (c *Content) Progress() (done, all int64) { return min(c.source.read.Load(), c.size), c.size }

// Open looks at the start of src. Errors surface when the content is read.
// If src is an *io.SectionReader, its position is not used.
func Open(ctx context.Context, src io.Reader, limits trace.Limits) *Content {
	c := &Content{}
	if file, ok := src.(*io.SectionReader); ok {
		c.File = io.NewSectionReader(cancellableFile{ctx, file}, 0, file.Size())
		src, c.size = io.NewSectionReader(file, 0, file.Size()), file.Size()
	}
	limits = limits.OrDefaults()
	c.source = &guard{ctx: ctx, r: &codec.Source{R: src}}
	c.peek(c.source)
	c.decompress(ctx, limits.Unzipped)
	c.decode()
	c.skipLongWhiteSpace(int64(limits.StringBytes))
	if c.File != nil && c.Skipped > 0 {
		c.File = io.NewSectionReader(c.File, c.Skipped, c.File.Size()-c.Skipped)
	}
	return c
}

// peek makes r the content, and fills Head. An error within the head is returned later, when the
// content is read.
func (c *Content) peek(r io.Reader) {
	head, n := make([]byte, HeadSize), 0
	for n < len(head) {
		read, err := r.Read(head[n:])
		n += read
		if err != nil {
			r = failing{err}
			break
		}
	}
	c.Head = head[:n]
	c.Reader = io.MultiReader(bytes.NewReader(c.Head), r)
}

func (c *Content) decompress(ctx context.Context, limit int64) {
	const mostLayers = 2 // as when a server gzips a download that was gzip already
	for range mostLayers {
		compression := codec.Detect(c.Head)
		if compression == codec.None {
			return
		}
		content := codec.Decompress(c.Reader, compression)
		c.closers = append(c.closers, content)
		c.Compressed, c.File, c.direct = true, nil, content
		c.peek(&guard{ctx: ctx, r: content, limit: limit})
	}
}

// decode follows a byte-order mark. UTF-8 needs no decoder, and so keeps its random access.
func (c *Content) decode() {
	const utf8Mark = "\uFEFF"
	switch {
	case bytes.HasPrefix(c.Head, []byte(utf8Mark)):
		c.skip(len(utf8Mark))
	case bytes.HasPrefix(c.Head, []byte("\xff\xfe")), bytes.HasPrefix(c.Head, []byte("\xfe\xff")):
		c.File, c.direct = nil, nil
		c.peek(transform.NewReader(c.Reader, unicode.BOMOverride(transform.Nop)))
	}
}

// skipLongWhiteSpace skips a long run of leading white space, which would otherwise fill Head and
// hide the format.
func (c *Content) skipLongWhiteSpace(limit int64) {
	for c.Skipped < limit {
		blank := len(c.Head) - len(bytes.TrimLeft(c.Head, " \t\r\n"))
		if blank < HeadSize/2 {
			return
		}
		c.skip(blank)
	}
}

// skip drops the first n bytes of the head.
func (c *Content) skip(n int) {
	skipped, _ := io.CopyN(io.Discard, c.Reader, int64(n)) // they are in memory, so it cannot fail
	c.Skipped += skipped
	c.peek(c.Reader)
}

// Overlap moves decompression to another goroutine.
func (c *Content) Overlap() {
	if c.Compressed {
		ahead := codec.ReadAhead(c.Reader, c.direct)
		c.Reader, c.closers = ahead, append(c.closers, ahead)
	}
}

// Lend makes the content a jsonscan.Lender. It has something to lend only after Overlap.
func (c *Content) Lend(prefix []byte, spare int) []byte {
	if ahead, ok := c.Reader.(*codec.AheadReader); ok {
		return ahead.Lend(prefix, spare)
	}
	return nil
}

// Close frees the decompressors, and leaves the source open.
func (c *Content) Close() error {
	var err error
	for _, closer := range slices.Backward(c.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// A guard ends a stream when its context is done or when it passes the size limit. It also
// translates a decompressor's errors into those of package trace.
type guard struct {
	ctx   context.Context
	r     io.Reader
	read  atomic.Int64
	limit int64 // 0 is none
}

func (g *guard) Read(p []byte) (int, error) {
	if g.ctx.Err() != nil {
		return 0, context.Cause(g.ctx)
	}
	n, err := g.r.Read(p)
	read := g.read.Add(int64(n))
	if g.limit > 0 && read > g.limit {
		return 0, &trace.LimitError{Field: trace.UnzippedLimit, Limit: g.limit}
	}
	if damaged, ok := errors.AsType[*codec.DataError](err); ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return n, trace.ErrCut
		}
		return n, trace.Corrupt("%v", damaged)
	}
	return n, err
}

type cancellableFile struct {
	ctx  context.Context
	file io.ReaderAt
}

func (c cancellableFile) ReadAt(p []byte, offset int64) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.file.ReadAt(p, offset)
}
