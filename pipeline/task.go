package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// A task is one try at a request.
type task struct {
	runner  *Runner
	request *request
	source  *source
	// dest is the runner's destination. What the task writes there gets the access of its source.
	dest store.Store
}

// errReplaced says that the job is done, but another file has taken the source's name meanwhile.
var errReplaced = errors.New("the source was replaced")

// try makes one attempt at a request. It inspects the source, runs and commits the missing stages,
// and removes the source if the runner is set to.
func (r *Runner) try(ctx context.Context, req *request) (Result, error) {
	limit := r.config.StallTimeout
	source, err := watched(ctx, limit, func(ctx context.Context) (*source, error) {
		return r.inspectOrRestore(ctx, req)
	})
	t := &task{runner: r, request: req, source: source, dest: r.dest}
	if errors.Is(err, fs.ErrNotExist) {
		return watched(ctx, limit, func(ctx context.Context) (Result, error) {
			return t.answerWithoutSource(ctx, err)
		})
	}
	if err != nil {
		return Result{}, err
	}
	source.lifetime = ctx
	defer source.close()
	if !r.config.ShareOutputs {
		t.dest = r.dest.WithAccess(source.Access(r.dest.Location(), req.key))
	}

	p, err := watched(ctx, limit, t.prepare)
	if err != nil {
		return Result{}, err
	}
	result, err := t.runAndCommit(ctx, p)
	if err != nil {
		return result, err
	}
	return watched(ctx, limit, func(ctx context.Context) (Result, error) {
		return t.finishSource(ctx, result)
	})
}

// prepare finds the trace's place and what is missing there, and opens the source if anything is.
func (t *task) prepare(ctx context.Context) (*plan, error) {
	if t.isStillGrowing() {
		return nil, fmt.Errorf("%s has %d of the %d bytes that were announced, "+
			"so it is still being written", t.request.at, t.source.Size, t.request.event.Size)
	}
	at, err := t.findPlace(ctx)
	if err != nil {
		return nil, err
	}
	p, err := t.makePlan(ctx, at)
	if err != nil || len(p.todo) == 0 {
		return p, err
	}
	return p, t.source.open(ctx)
}

func (t *task) isStillGrowing() bool {
	return t.source.Size < t.request.event.Size && time.Since(t.source.ModTime).Abs() < time.Minute
}

// runAndCommit runs the missing stages, and commits what they made.
func (t *task) runAndCommit(ctx context.Context, p *plan) (Result, error) {
	x := t.newExecution(p)
	defer x.close()
	err := x.run(ctx)
	if errors.Is(err, errTaken) {
		t.request.taken[p.slot.key] = true
	}
	if err != nil {
		return Result{}, err
	}
	if err := t.source.wait(ctx); err != nil {
		return Result{}, err
	}
	c := &commit{task: t, plan: p, runs: x.runs}
	return c.run(ctx)
}

// finishSource checks that the source is unchanged once its trace is stored, and removes it if the
// runner is set to.
func (t *task) finishSource(ctx context.Context, result Result) (Result, error) {
	if len(result.Ran) > 0 && errors.Is(t.source.Check(ctx), store.ErrChanged) {
		return result, errReplaced
	}
	if !t.runner.config.DeleteSource || t.request.rescue {
		return result, nil
	}
	kept, err := t.deleteSource(ctx, result.Manifest)
	result.Kept = kept
	result.Deleted = kept == "" && err == nil
	return result, err
}

// isDone reports whether a try would have nothing to do. It reads no trace and writes nothing.
func (t *task) isDone(ctx context.Context) (bool, error) {
	at, known, err := t.recognise(ctx)
	if err != nil || !known || at.slot.manifest == nil {
		return false, err
	}
	p, err := t.makePlan(ctx, at)
	return err == nil && len(p.todo) == 0, err
}
