// Package tracegzip is a gzip encoder for traces, which are mostly fixed text with numbers in
// between. Package codec decides when to use it, and docs/compression.md explains the method.
//
// The encoder does not parse JSON. Every match is checked against the bytes, so a wrong guess makes
// the output larger, but never wrong.
package tracegzip

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/aftertrace/aftertrace/internal/compress/crc"
	"github.com/aftertrace/aftertrace/internal/panics"
)

const (
	// gzipHeader has no name, no date and an unknown operating system.
	gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
	// finalBlock is an empty DEFLATE block that is marked as the last.
	finalBlock = "\x03\x00"
)

// Compress calls fill, and writes what fill writes to dst as one gzip member. It returns the CRC-32
// of the uncompressed bytes. The output depends only on those bytes, and only the calling goroutine
// writes to dst.
//
// The writer that is passed to fill is also an io.ReaderFrom, which saves a copy.
func Compress(dst io.Writer, threads int, fill func(io.Writer) error) (uint32, error) {
	return compress(dst, threads, func(w *writer) error { return fill(w) })
}

// CompressFile is like Compress for all of a file, and writes the same bytes. Each block is read by
// the goroutine that encodes it, so one reader does not limit the speed of many cores.
func CompressFile(dst io.Writer, threads int, file *io.SectionReader) (uint32, error) {
	return compress(dst, threads, func(w *writer) error { return w.addFile(file) })
}

func compress(dst io.Writer, threads int, fill func(*writer) error) (uint32, error) {
	w := &writer{dst: dst, threads: max(threads, 1), filling: newBlock(nil)}
	w.queue = make(chan *block, w.threads+spareBlocks+1)
	defer w.release()
	if _, err := io.WriteString(dst, gzipHeader); err != nil {
		return 0, err
	}
	if err := fill(w); err != nil {
		return 0, err
	}
	if err := w.finish(); err != nil {
		return 0, err
	}
	return w.crc, nil
}

// Memory returns the most bytes of memory that Compress needs for an input of size bytes.
func Memory(threads int, size int64) int64 {
	blocks := min(int64(threads+spareBlocks+1), size/blockSize+2)
	// The heap rounds each buffer up, and goroutines and pools take a little memory too.
	const overhead = 1 << 20
	return blocks*blockMemory + min(int64(threads), blocks)*encoderMemory + overhead
}

// spareBlocks is the number of blocks that are queued for a core, so that no core is idle while the
// caller reads or writes.
const spareBlocks = 2

// A writer cuts its input into blocks, encodes them on several goroutines, and writes the results in order.
type writer struct {
	dst      io.Writer
	threads  int
	encoders int // how many have been started, which is at most threads
	encoding sync.WaitGroup
	queue    chan *block // for the encoders
	filling  *block
	started  []*block // oldest first
	crc      uint32
	size     uint32 // modulo 4 GiB, as gzip records it
	err      error
}

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		n := copy(w.filling.room(), p[written:])
		written += n
		w.filled(n)
	}
	return written, w.err
}

func (w *writer) ReadFrom(src io.Reader) (int64, error) {
	var total int64
	for w.err == nil {
		n, err := src.Read(w.filling.room())
		total += int64(n)
		w.filled(n)
		if err == io.EOF { // an error that only wraps it is a failure, as it is for io.Copy
			break
		}
		if err != nil {
			return total, err
		}
	}
	return total, w.err
}

// addFile cuts a file into blocks. It reads only the end of each, which is the history of the next.
// No byte is read twice, so the output is a valid gzip even if the file changes meanwhile.
func (w *writer) addFile(file *io.SectionReader) error {
	for offset := int64(0); offset < file.Size() && w.err == nil; {
		room := w.filling.room()
		n := min(int64(len(room)), file.Size()-offset)
		unread := max(n-history, 0)
		if err := readFull(file, room[unread:n], offset+unread); err != nil {
			return err
		}
		w.filling.unread = io.NewSectionReader(file, offset, unread)
		w.filled(int(n))
		offset += n
	}
	return w.err
}

// filled records that n bytes were added to the current block. If that block is now full, filled
// starts to encode it and begins the next.
func (w *writer) filled(n int) {
	full := w.filling
	full.end += n
	if len(full.room()) > 0 {
		return
	}
	w.filling = newBlock(full)
	w.start(full)
	if len(w.started) >= w.threads+spareBlocks {
		w.err = w.writeOldest()
	}
}

func (w *writer) start(b *block) {
	w.started = append(w.started, b)
	if w.encoders < w.threads {
		w.encoders++
		w.encoding.Go(w.encodeQueued)
	}
	b.encoded.Add(1)
	w.queue <- b
}

func (w *writer) encodeQueued() {
	e := idleEncoders.Get().(*encoder)
	defer idleEncoders.Put(e)
	for b := range w.queue {
		b.err = panics.Call(func() error { return e.encode(b) })
		b.encoded.Done()
	}
}

func (w *writer) writeOldest() error {
	b := w.started[0]
	w.started = w.started[1:]
	b.encoded.Wait()
	defer idleBlocks.Put(b)
	if b.err != nil {
		return b.err
	}
	w.crc = crc.Join(w.crc, b.crc, len(b.content()))
	w.size += uint32(len(b.content()))
	_, err := w.dst.Write(b.out)
	return err
}

func (w *writer) finish() error {
	if w.err != nil {
		return w.err
	}
	if len(w.filling.content()) > 0 {
		w.start(w.filling)
		w.filling = nil
	}
	for len(w.started) > 0 {
		if err := w.writeOldest(); err != nil {
			return err
		}
	}
	trailer := binary.LittleEndian.AppendUint32([]byte(finalBlock), w.crc)
	_, err := w.dst.Write(binary.LittleEndian.AppendUint32(trailer, w.size))
	return err
}

// release waits for the encoders to end, and frees the blocks.
func (w *writer) release() {
	close(w.queue)
	w.encoding.Wait()
	for _, b := range w.started {
		idleBlocks.Put(b)
	}
	if w.filling != nil {
		idleBlocks.Put(w.filling)
	}
}
