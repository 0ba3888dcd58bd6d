package arena

import (
	"iter"
	"sync/atomic"
	"unsafe"
)

// Linux maps a file's pages in aligned blocks of 64 KiB, so that is the unit of counting.
const (
	blockBits = 16
	blockSize = 1 << blockBits
)

// A window counts the blocks that have been touched, and releases all mapped pages when they are
// too many.
type window struct {
	most    int64
	release func()

	count atomic.Int64
	// recent has the numbers of the blocks that are counted, each at the position of its low bits.
	// If two blocks share a position, they are merely counted more than once.
	recent [1 << 12]atomic.Uint32
}

func newWindow(bytes int64, release func()) *window {
	return &window{most: max(bytes/blockSize, 1), release: release}
}

func (w *window) touch(address uintptr) {
	block := uint32(address >> blockBits)
	if slot := &w.recent[block%uint32(len(w.recent))]; slot.Load() != block {
		w.countBlock()
		slot.Store(block)
	}
}

func (w *window) countBlock() {
	if w.count.Add(1)%w.most != 0 {
		return
	}
	for i := range w.recent {
		if w.recent[i].Load() != 0 {
			w.recent[i].Store(0)
		}
	}
	w.release()
}

// Touch notes that an element of one of the arena's arrays is in use.
//
// Records are touched by the lists that hold them. An index that is read along with the records
// needs no Touch of its own, since it is smaller than they are and is released with them.
func Touch[T any](a *Arena, element *T) {
	if a.Spilling() {
		a.window.touch(uintptr(unsafe.Pointer(element)))
	}
}

// TouchAll is Touch for all elements of a short array.
func TouchAll[T any](a *Arena, s []T) {
	if len(s) == 0 || !a.Spilling() {
		return
	}
	for i := 0; i < len(s); i += elementsInBlock[T]() {
		Touch(a, &s[i])
	}
	Touch(a, &s[len(s)-1])
}

func elementsInBlock[T any]() int { return max(blockSize/sizeOf[T](), 1) }

// TouchAt is Touch for an arena that is known to be spilling. It is for the hottest loops, where it
// leaves the caller small enough to be inlined.
//
//go:noinline
func (a *Arena) TouchAt(element unsafe.Pointer) { a.window.touch(uintptr(element)) }

// Pieces yields consecutive parts of s, and touches each. On the heap, the one part is s itself.
func Pieces[T any](a *Arena, s []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		length := len(s)
		if a.Spilling() {
			length = elementsInBlock[T]()
		}
		for start := 0; start < len(s); start += length {
			Touch(a, &s[start])
			if !yield(s[start:min(start+length, len(s))]) {
				return
			}
		}
	}
}

// Touching wraps the comparison for a sort of one of the arena's arrays. A sort does not say which
// elements it uses, so each comparison counts as the use of two new ones.
func Touching[T any](a *Arena, compare func(x, y T) int) func(x, y T) int {
	if !a.Spilling() {
		return compare
	}
	bytes := 0
	return func(x, y T) int {
		if bytes += 2 * sizeOf[T](); bytes >= blockSize {
			bytes = 0
			a.window.countBlock()
		}
		return compare(x, y)
	}
}
