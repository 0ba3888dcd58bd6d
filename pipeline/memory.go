package pipeline

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/aftertrace/aftertrace/internal/panics"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// A reservation is the part of the runner's memory that one job holds.
type reservation struct {
	budget *semaphore.Weighted // nil without a limit
	limit  int64

	mu     sync.Mutex
	held   int64
	isOpen bool // A stage that has been abandoned must not take memory that no one would release.
}

// resize waits until the job holds this many bytes, or all that there are.
func (r *reservation) resize(ctx context.Context, bytes int64) error {
	if r.budget == nil {
		return nil
	}
	r.release() // Otherwise two jobs could each wait for the other's memory.
	bytes = min(bytes, r.limit)
	if bytes > 0 && r.budget.Acquire(ctx, bytes) != nil {
		return context.Cause(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held, r.isOpen = bytes, true
	return nil
}

// grow takes more memory if that is free now, and no other job waits for it.
func (r *reservation) grow(bytes int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isOpen || !r.budget.TryAcquire(bytes) {
		return false
	}
	r.held += bytes
	return true
}

func (r *reservation) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isOpen = false
	if r.held > 0 {
		r.budget.Release(r.held)
		r.held = 0
	}
}

// A share is a group of stages that have one allowance of memory and one shared value between them.
// A stage that shares nothing has a share of its own.
type share struct {
	stages    stageList
	memory    int64 // 0 if there is no limit
	allMemory bool
	// grown is what has been added to memory since the stages started, and wantedMore says that they
	// were refused some.
	grown      atomic.Int64
	wantedMore atomic.Bool

	once    sync.Once
	builder context.Context // of the stage that was the first to ask
	built   chan struct{}
	value   any
	err     error
}

// get builds the value for the first stage that asks, and the others wait for it. They stop waiting
// if that stage is cancelled, since it may hang.
func (s *share) get(ctx context.Context, build func() (any, error)) (any, error) {
	isFirst := false
	s.once.Do(func() { isFirst, s.builder, s.built = true, ctx, make(chan struct{}) })
	if isFirst {
		s.err = panics.Call(func() (err error) {
			s.value, err = build()
			return err
		})
		close(s.built)
	}
	select {
	case <-s.built:
	case <-s.builder.Done():
	}
	select {
	case <-s.built:
		return s.value, s.err
	default:
		return nil, context.Cause(s.builder)
	}
}

// grow adds to the share from the job's reservation.
func (s *share) grow(from *reservation, bytes int64) bool {
	if s.memory == 0 || bytes <= 0 {
		return true
	}
	if !from.grow(bytes) {
		s.wantedMore.Store(true)
		return false
	}
	s.grown.Add(bytes)
	return true
}

func (s *share) size() int64 { return s.memory + s.grown.Load() }

// free drops the value, once the share's stages have all returned.
func (s *share) free() {
	const worthCollecting = 64 << 20
	hadValue := s.value != nil
	s.value = nil
	// The next job is promised this memory, and any scratch space that the value took in its place.
	if hadValue && (s.size() > worthCollecting || s.wantedMore.Load()) {
		runtime.GC()
	}
}

// groupByShare puts the stages that name the same value into one share, and each other stage into
// its own.
func groupByShare(stages stageList) []*share {
	var shares []*share
	named := map[any]*share{}
	for _, stage := range stages {
		s := named[stage.Shares]
		if s == nil || stage.Shares == nil {
			s = &share{}
			named[stage.Shares] = s
			shares = append(shares, s)
		}
		s.stages = append(s.stages, stage)
	}
	return shares
}

// divideMemory sets the memory of each share. It returns the total for the job, including its
// uploads.
func (t *task) divideMemory(ctx context.Context, shares []*share) (total int64) {
	for _, s := range shares {
		s.allMemory = t.runner.budget == nil
		if s.allMemory {
			continue
		}
		for _, stage := range s.stages {
			s.memory = max(s.memory, t.estimate(ctx, stage.Memory), 1)
			total += t.uploadMemory(stage)
		}
		total += s.memory
	}
	// If the total exceeds the limit, the stages that do not store the trace get less. They can ask
	// for more with Job.GrowMemory or ErrNeedsMemory.
	for _, s := range shares {
		if excess := total - t.runner.config.Memory; excess > 0 && !s.stages.stores() {
			cut := min(excess, s.memory-1)
			s.memory -= cut
			total -= cut
		}
	}
	return total
}

// scratchNeed returns the scratch space that the stages ask for. Those of one share use the same.
func (t *task) scratchNeed(ctx context.Context, shares []*share) (total int64) {
	for _, s := range shares {
		var largest int64
		for _, stage := range s.stages {
			largest = max(largest, t.estimate(ctx, stage.Scratch))
		}
		total += largest
	}
	return total
}

// estimate calls a stage's Memory or Scratch, which may be nil.
func (t *task) estimate(ctx context.Context, need func([]File) int64) (bytes int64) {
	if need == nil {
		return 0
	}
	// If it panics, so will Run, where that is reported.
	_ = panics.Call(func() error {
		bytes = need(t.source.readers(ctx))
		return nil
	})
	return bytes
}

func (t *task) uploadMemory(stage *Stage) (bytes int64) {
	if !stage.Stores {
		// Side files are small beside their trace.
		return store.WriterMemory(t.dest, t.source.Size/32)
	}
	for _, f := range t.source.files.List {
		bytes += store.WriterMemory(t.dest, f.Size())
	}
	return bytes
}
