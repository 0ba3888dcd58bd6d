// Package arena holds the arrays whose size grows with a trace: its records, and the indexes that
// the analysis builds over them.
//
// An arena starts on the heap, where it adds nothing to the cost of an array. Once it has been told
// to spill, new arrays lie in a scratch file that is mapped into memory. They are still ordinary
// slices, so the code that uses them is the same either way, and so are its results.
//
// Mapped pages count as the process's memory from their first use. So code that walks through
// spilled arrays calls Touch as it goes, and the arena hands the pages back to the kernel whenever
// a window's worth has been touched. That loses nothing: a page is mapped again when it is next
// used. A missing Touch can only raise the resident memory, and never changes a result.
package arena

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/aftertrace/aftertrace/internal/setting"
)

// An Arena holds the arrays of one trace. It is safe for concurrent use, and a nil Arena is the
// heap.
//
// The scratch file is freed some time after the Arena becomes unreachable. A slice does not keep
// its Arena alive, so whoever uses the slices must, with runtime.KeepAlive.
type Arena struct {
	// Progress, if set before Spill, is called whenever the arena has been through a window.
	Progress func()

	folder   string
	spilling atomic.Bool
	file     *scratchFile // nil until the arena spills
	window   *window

	mu  sync.Mutex
	err error
}

// New returns an arena that may spill to a folder. An empty name means the temporary folder.
func New(folder string) *Arena { return &Arena{folder: folder} }

// ErrNoDisk says that the arena has no place to spill to, so that spilling would free no memory.
var ErrNoDisk = errors.New("there is no disk to spill to")

// Spill makes the arena put new arrays into its scratch file. About window bytes of those that are
// touched then stay resident. Only one goroutine may call Spill, and not again once it has
// succeeded.
func (a *Arena) Spill(window int64) error {
	if !a.CanSpill() {
		return ErrNoDisk
	}
	file, err := createScratchFile(a.folder)
	if err != nil {
		return setting.ScratchError(a.folder, err)
	}
	a.file, a.window = file, newWindow(window, a.release)
	runtime.AddCleanup(a, (*scratchFile).close, file)
	a.spilling.Store(true)
	return nil
}

func (a *Arena) release() {
	a.file.releasePages()
	if a.Progress != nil {
		a.Progress()
	}
}

// CanSpill reports whether the arena has a place to spill to. The temporary folder is none if it is
// itself in memory, since a container would then be killed for what was spilled. A folder that was
// named is always used.
func (a *Arena) CanSpill() bool { return a != nil && canMap && (a.folder != "" || !tempIsInMemory()) }

// Spilling reports whether new arrays go to the scratch file.
func (a *Arena) Spilling() bool { return a != nil && a.spilling.Load() }

// Reserve makes sure that the scratch file has room for this many more bytes of arrays. It returns
// the first error that the arena has met.
func (a *Arena) Reserve(bytes int) error {
	if a.Spilling() {
		a.fail(a.file.reserve(bytes))
	}
	return a.Err()
}

// Err returns the first error of the scratch file, such as a full disk. An array that finds no room
// in the file is put on the heap, so results are right all the same.
func (a *Arena) Err() error {
	if !a.Spilling() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

func (a *Arena) fail(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && a.err == nil {
		a.err = setting.ScratchError(a.folder, err)
	}
}

// Close frees the scratch file at once. No array of the arena may be used afterwards.
func (a *Arena) Close() {
	if a.Spilling() {
		a.file.close()
	}
}
