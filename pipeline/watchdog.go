package pipeline

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// A watchdog cancels a context once it has gone unfed for too long. A nil one does nothing.
type watchdog struct {
	mu     sync.Mutex
	timer  *time.Timer // nil once closed
	limit  time.Duration
	cancel context.CancelCauseFunc
}

func watch(ctx context.Context, limit time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &watchdog{limit: limit, cancel: cancel, timer: time.AfterFunc(limit, func() {
		cancel(fmt.Errorf("stalled, with no progress for %v (see --stall-timeout)", limit))
	})}
}

func (d *watchdog) feed() {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Reset(d.limit)
	}
}

// pause suspends the watch until the next feed.
func (d *watchdog) pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
}

// close ends the watch and its context.
func (d *watchdog) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	d.timer = nil
	d.cancel(nil)
}

// A watchedReader counts reading as progress, and fails once its context ends.
type watchedReader struct {
	ctx context.Context
	dog *watchdog
	r   io.ReaderAt
}

func (w watchedReader) ReadAt(p []byte, off int64) (int, error) {
	if err := context.Cause(w.ctx); err != nil {
		return 0, err
	}
	w.dog.feed()
	return w.r.ReadAt(p, off)
}
