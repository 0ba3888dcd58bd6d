package store

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/aftertrace/aftertrace/internal/setting"
	"github.com/aftertrace/aftertrace/internal/unnamed"
)

// A Scratch shares the free space of a scratch folder among the jobs of one process.
type Scratch struct {
	// Folder is the temporary folder if it is empty.
	Folder string
	// FreeSpace stands in for the file system's answer in tests.
	FreeSpace func() int64

	mu sync.Mutex
	// capacity is the space that was free when nothing was reserved.
	capacity, reserved int64
	// working counts the reservations that hold space and do not wait for more.
	working int
	// next is the first of the jobs that wait and hold nothing. Smaller ones may not overtake it.
	next *Reservation
}

// A Reservation is the scratch space of one job.
type Reservation struct {
	scratch *Scratch
	bytes   int64
	working bool
}

// NewReservation returns a reservation of no space yet.
func (s *Scratch) NewReservation() *Reservation { return &Reservation{scratch: s} }

func (s *Scratch) free() int64 {
	if s.FreeSpace != nil {
		return s.FreeSpace()
	}
	return freeSpace(s.Folder)
}

func freeSpace(scratch string) int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs(cmp.Or(scratch, os.TempDir()), &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64 // Writing the file will tell what is wrong, if anything is.
	}
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // The types differ by system.
}

// Grow waits until there is room for this many more bytes. If no other job is about to free any, it
// goes ahead without that room, so that jobs never wait for each other. Waiting counts as progress.
func (r *Reservation) Grow(ctx context.Context, bytes int64) error {
	if bytes <= 0 {
		return nil
	}
	r.pause()
	ticker := time.NewTicker(50 * time.Millisecond)
	defer ticker.Stop()
	for !r.tryGrow(bytes) {
		Progress(ctx)
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// pause records that the job is not on its way to release its space.
func (r *Reservation) pause() {
	r.scratch.mu.Lock()
	defer r.scratch.mu.Unlock()
	if r.working {
		r.working = false
		r.scratch.working--
	}
}

func (r *Reservation) tryGrow(bytes int64) bool {
	s := r.scratch
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reserved == 0 {
		s.capacity = s.free()
	}
	fits := bytes <= s.capacity-s.reserved
	if r.bytes > 0 && !fits && s.working > 0 {
		return false
	}
	if r.bytes == 0 {
		s.next = cmp.Or(s.next, r)
		if s.next != r || !fits && s.reserved > 0 {
			return false
		}
		s.next = nil
	}
	r.bytes += bytes
	r.working = true
	s.reserved += bytes
	s.working++
	return true
}

// Release gives the space back, once the job's scratch files are closed.
// It must also be called after a Grow that failed.
func (r *Reservation) Release() {
	r.scratch.mu.Lock()
	r.scratch.reserved -= r.bytes
	r.bytes = 0
	if r.scratch.next == r {
		r.scratch.next = nil
	}
	r.scratch.mu.Unlock()
	r.pause()
}

// checkRoom refuses a copy of this size before it is fetched, if the scratch disk cannot hold it.
func checkRoom(scratch string, bytes int64) error {
	free := freeSpace(scratch)
	if bytes <= free {
		return nil
	}
	cause := fmt.Errorf("the copy needs %s, and %s are free: %w",
		humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(free)), syscall.ENOSPC)
	return setting.ScratchError(scratch, cause)
}

// Spool copies a stream to a scratch file.
func Spool(r io.Reader, scratch string) (*Files, error) {
	f, err := unnamed.Create(scratch)
	if err != nil {
		return nil, setting.ScratchError(scratch, err)
	}
	// The wrapper hides the file's ReadFrom, which would not use the larger buffer.
	size, err := io.CopyBuffer(struct{ io.Writer }{f}, r, make([]byte, 256<<10))
	if err != nil {
		_ = f.Close()
		return nil, setting.ScratchError(scratch, err)
	}
	return &Files{List: []File{{SectionReader: io.NewSectionReader(f, 0, size), os: f}}}, nil
}
