package tracegzip

import (
	"fmt"
	"io"
	"sync"

	"github.com/aftertrace/aftertrace/internal/compress/crc"
)

// A block is a piece of the input that is encoded on its own, given only the history of input before
// it. Its output ends on a byte boundary, so that the outputs of all blocks can be concatenated.
type block struct {
	in *input
	// The content is in[start:end]. The first block of a stream starts at 0, and is only as long as
	// the history. Every later block therefore has a whole window before it, and no distance can
	// reach back past the start of the stream.
	start, end int
	// unread is the start of the content if that is still to be read from a file, and otherwise nil.
	unread *io.SectionReader

	encoded sync.WaitGroup // The fields below are valid once this is done.
	out     []byte
	crc     uint32
	err     error
}

// blockMemory is the size of a block's input and output. The output is a little larger than the
// input if nothing could be compressed.
const blockMemory = 2*inputSize + history

var idleBlocks = sync.Pool{New: func() any { return &block{in: new(input)} }}

// newBlock returns an empty block to follow previous, which must be full. For the first block of a
// stream, previous is nil.
func newBlock(previous *block) *block {
	b := idleBlocks.Get().(*block)
	b.start, b.unread = 0, nil
	if previous != nil {
		b.start = copy(b.in[:history], previous.in[previous.end-history:])
	}
	b.end = b.start
	return b
}

func (b *block) isFirst() bool   { return b.start == 0 }
func (b *block) content() []byte { return b.in[b.start:b.end] }

// room returns the part of the block that is still to be filled.
func (b *block) room() []byte {
	if b.isFirst() {
		return b.in[b.end:history]
	}
	return b.in[b.end:inputSize]
}

// moveTo makes another input the block's. It copies what lies before and after the unread part.
func (b *block) moveTo(in *input) {
	afterUnread := b.start + int(b.unread.Size())
	copy(in[:b.start], b.in[:b.start])
	copy(in[afterUnread:b.end], b.in[afterUnread:b.end])
	b.in = in
}

// pieceSize is how much load reads at a time. Such a piece is still in the cache for its checksum.
// Its read is also too short for Go's scheduler to notice and to wake another thread.
const pieceSize = 128 << 10

// load reads the part of the content that was left unread, and computes the checksum.
func (b *block) load() error {
	b.crc = 0
	rest := b.content()
	for offset := int64(0); b.unread != nil && offset < b.unread.Size(); offset += pieceSize {
		piece := rest[:min(pieceSize, b.unread.Size()-offset)]
		if err := readFull(b.unread, piece, offset); err != nil {
			return err
		}
		b.crc, rest = crc.Update(b.crc, piece), rest[len(piece):]
	}
	b.crc = crc.Update(b.crc, rest)
	return nil
}

// readFull fills p from the file at offset. It fails if the file has shrunk.
func readFull(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF:
		return fmt.Errorf("the file is shorter than it was: %w", io.ErrUnexpectedEOF)
	}
	return err
}
