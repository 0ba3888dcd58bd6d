package codec

import (
	"io"

	"github.com/aftertrace/aftertrace/internal/panics"
)

const (
	aheadBlocks    = 6
	aheadBlockSize = 768 << 10
	// aheadMargin is the free room before and after the data of a block, for Lend.
	aheadMargin = 16 << 10
)

// An AheadReader reads its source on another goroutine, so that decompression runs in parallel with
// the code that consumes its output. That goroutine passes on full blocks, and gets empty ones back.
type AheadReader struct {
	full    chan aheadBlock
	free    chan []byte
	stop    chan struct{}
	err     error // valid once full is closed
	current aheadBlock
	// sum has the data of the blocks in its queue, so it must catch up before a block is handed out.
	sum *checksum
}

// An aheadBlock holds data that is yet to be consumed in memory[start:end].
type aheadBlock struct {
	memory     []byte
	start, end int
}

// ReadAhead starts to read src.
//
// direct may be nil. Otherwise it is a result of Decompress to which src passes its callers' buffers,
// and whose output src leaves unchanged. Its checksum is then computed on whichever goroutine has time.
func ReadAhead(src, direct io.Reader) *AheadReader {
	a := &AheadReader{
		full: make(chan aheadBlock, aheadBlocks),
		free: make(chan []byte, aheadBlocks),
		stop: make(chan struct{}),
		sum:  new(checksum),
	}
	if d, ok := direct.(*decompressor); ok {
		a.sum = &d.sum
		a.sum.postpone()
	}
	for range aheadBlocks {
		a.free <- nil // allocated on first use, since most inputs are small
	}
	go func() {
		defer close(a.full)
		a.err = panics.Call(func() error { return a.produce(src) })
	}()
	return a
}

// produce fills blocks until src fails or ends, or the reader is closed.
func (a *AheadReader) produce(src io.Reader) (err error) {
	for err == nil {
		if len(a.free) == 0 {
			a.sum.catchUp() // the consumer is behind, so this goroutine would only wait
		}
		var memory []byte
		select {
		case <-a.stop:
			return io.ErrClosedPipe
		case memory = <-a.free:
		}
		if memory == nil {
			memory = make([]byte, aheadMargin+aheadBlockSize+aheadMargin)
		}
		data, n := memory[aheadMargin:aheadMargin+aheadBlockSize], 0
		// Half a block is enough. Filling it to the end would take a small read, and for small
		// reads the decoder must copy its output once more.
		for n < len(data)/2 && err == nil {
			var read int
			read, err = src.Read(data[n:])
			n += read
		}
		if n > 0 {
			a.full <- aheadBlock{memory, aheadMargin, aheadMargin + n}
		}
	}
	return err
}

// unread returns the current block if it has data left, and otherwise waits for the next. ok is
// false if the source has no more.
func (a *AheadReader) unread() (block aheadBlock, ok bool) {
	if a.current.start < a.current.end {
		return a.current, true
	}
	block, ok = <-a.full
	a.sum.catchUp()
	return block, ok
}

// moveTo makes block the current one. If the block before it was used up, its memory is reused.
func (a *AheadReader) moveTo(block aheadBlock) {
	if a.current.memory != nil && a.current.start == a.current.end {
		a.free <- a.current.memory
	}
	a.current = block
}

func (a *AheadReader) Read(p []byte) (int, error) {
	block, ok := a.unread()
	if !ok {
		return 0, a.err
	}
	n := copy(p, block.memory[block.start:block.end])
	block.start += n
	a.moveTo(block)
	return n, nil
}

// Lend consumes the rest of a block without copying it. It returns prefix followed by that data, with
// at least spare bytes of capacity after them. The caller may use this memory until its next Read,
// or its next Lend that succeeds, whose prefix may be part of it.
//
// Lend returns nil if prefix or spare is too large, or if the source has no more. Read then gives
// the data or the error.
func (a *AheadReader) Lend(prefix []byte, spare int) []byte {
	if len(prefix) > aheadMargin || spare > aheadMargin {
		return nil
	}
	block, ok := a.unread()
	if !ok {
		return nil
	}
	lent := block.memory[block.start-len(prefix) : block.end]
	copy(lent, prefix)
	block.start = block.end
	a.moveTo(block)
	return lent
}

// Close waits for the reader's goroutine, and leaves the source open.
func (a *AheadReader) Close() error {
	close(a.stop)
	for range a.full { //nolint:revive // draining is the point
	}
	return nil
}
