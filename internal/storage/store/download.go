package store

import (
	"context"
	"os"
	"slices"
	"sort"
	"sync"
)

// rangeSize is what one request fetches. AWS advises 8 or 16 MB. A reader that jumps ahead waits
// for about as long as two ranges take.
const rangeSize = 8 << 20

// A download is the copy of a source's objects in one scratch file, where they lie one after
// another. It can be read while it is being filled. This file keeps track of what has arrived, and
// fetch.go makes the requests.
type download struct {
	file    *os.File
	objects []*remoteObject
	ranges  []*byteRange // in the order of the file
	cancel  context.CancelFunc

	mu sync.Mutex
	// wanted has the ranges that readers have asked for before their turn, and next is the first
	// range that may not have been started.
	wanted []*byteRange
	next   int
	// moved is closed and replaced whenever bytes arrive, and when the download ends.
	moved chan struct{}
	ended bool
	err   error
}

// A span is the bytes from start up to, and not including, end.
type span struct{ start, end int64 }

// A remoteObject is one version of an object, and its place in the scratch file.
type remoteObject struct {
	object
	key   string
	place span
}

// A byteRange is the part of an object that one request fetches. Its offsets are those of the
// scratch file.
type byteRange struct {
	span
	object *remoteObject
	// filled is the offset up to which its bytes are in the file.
	filled          int64
	wanted, started bool
}

// add gives an object its place at the end of the file, and returns that place.
func (d *download) add(key string, o object) span {
	var start int64
	if n := len(d.objects); n > 0 {
		start = d.objects[n-1].place.end
	}
	added := &remoteObject{object: o, key: key, place: span{start, start + o.size}}
	d.objects = append(d.objects, added)
	for ; start < added.place.end; start += rangeSize {
		part := span{start, min(start+rangeSize, added.place.end)}
		d.ranges = append(d.ranges, &byteRange{span: part, object: added, filled: start})
	}
	return added.place
}

// overlapping returns the ranges that hold some of a span.
func (d *download) overlapping(s span) []*byteRange {
	first := sort.Search(len(d.ranges), func(i int) bool { return d.ranges[i].end > s.start })
	end := sort.Search(len(d.ranges), func(i int) bool { return d.ranges[i].start >= s.end })
	return d.ranges[first:max(first, end)]
}

// startNext returns the range to fetch next, or nil if all have been started. A range that a reader
// waits for comes first.
func (d *download) startNext() *byteRange {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = slices.DeleteFunc(d.wanted, func(r *byteRange) bool { return r.started })
	for d.next < len(d.ranges) && d.ranges[d.next].started {
		d.next++
	}
	if d.next == len(d.ranges) {
		return nil
	}
	r := d.ranges[d.next]
	if len(d.wanted) > 0 {
		r = d.wanted[0]
	}
	r.started = true
	return r
}

// markArrived records that a span is in the file. The bytes before it in its first range must be
// there already.
func (d *download) markArrived(s span) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.overlapping(s) {
		r.filled = max(r.filled, min(s.end, r.end))
	}
	d.wakeReaders()
}

func (d *download) end(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended, d.err = true, err
	d.wakeReaders()
}

func (d *download) wakeReaders() {
	close(d.moved)
	d.moved = make(chan struct{})
}

// await waits until ready, which is called under the lock, returns true. It fails if the download
// has failed. While any bytes arrive, waiting counts as progress under ctx.
func (d *download) await(ctx context.Context, ready func() bool) error {
	for {
		d.mu.Lock()
		isReady, moved, err := ready(), d.moved, d.err
		d.mu.Unlock()
		if isReady || err != nil {
			return err
		}
		select {
		case <-moved:
			Progress(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// wait waits for the download to end, and returns its error.
func (d *download) wait(ctx context.Context) error {
	return d.await(ctx, func() bool { return d.ended })
}

// failure returns the download's error, if it has failed by now.
func (d *download) failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.err
}

// requestMissing moves the ranges that a span still lacks to the front of the queue, and reports
// whether there are any. The lock must be held.
func (d *download) requestMissing(s span) (missing bool) {
	for _, r := range d.overlapping(s) {
		missing = missing || r.filled < min(s.end, r.end)
		if !r.started && !r.wanted {
			r.wanted = true
			d.wanted = append(d.wanted, r)
		}
	}
	return missing
}

// close stops the requests and frees the scratch file.
func (d *download) close() {
	d.cancel()
	_ = d.wait(context.Background())
	_ = d.file.Close()
}

// A downloadReader reads the scratch file, and waits for the bytes that are not there yet. Once the
// download has failed, so does every read.
type downloadReader struct {
	ctx      context.Context
	download *download
}

func (r downloadReader) ReadAt(p []byte, offset int64) (int, error) {
	d, needed := r.download, span{offset, offset + int64(len(p))}
	if err := d.await(r.ctx, func() bool { return !d.requestMissing(needed) }); err != nil {
		return 0, err
	}
	return d.file.ReadAt(p, offset)
}
