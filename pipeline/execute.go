package pipeline

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aftertrace/aftertrace/internal/panics"
	"github.com/aftertrace/aftertrace/internal/stall"
	"github.com/aftertrace/aftertrace/internal/storage/store"
)

// A stageRun is a stage that has ended, with its outputs not yet committed.
type stageRun struct {
	stage    *Stage
	job      *Job // nil if the stage hangs, and so may still be using it
	duration time.Duration
	err      error
}

func (r *stageRun) succeeded() bool { return r.err == nil }

// outputs returns what a stage that succeeded has written.
func (r *stageRun) outputs() []Output {
	outputs := []Output{}
	if r.succeeded() {
		for _, o := range r.job.outputs {
			outputs = append(outputs, o.Output)
		}
	}
	return outputs
}

// An execution runs the stages of a plan, and holds their memory and their outputs until it is
// closed.
type execution struct {
	task   *task
	plan   *plan
	memory reservation
	runs   []*stageRun // in the order of plan.todo
	cancel context.CancelCauseFunc
}

func (t *task) newExecution(p *plan) *execution {
	return &execution{
		task: t, plan: p, runs: make([]*stageRun, len(p.todo)),
		memory: reservation{budget: t.runner.budget, limit: t.runner.config.Memory},
	}
}

// run returns once every stage has ended. Its error concerns the whole job. The error of a single
// stage is in its stageRun.
func (x *execution) run(ctx context.Context) error {
	ctx, x.cancel = context.WithCancelCause(ctx)
	shares := groupByShare(x.plan.todo)
	// Every job takes scratch space before memory, so that no two wait for each other.
	if err := x.task.source.space.Grow(ctx, x.task.scratchNeed(ctx, shares)); err != nil {
		return err
	}
	if err := x.memory.resize(ctx, x.task.divideMemory(ctx, shares)); err != nil {
		return err
	}
	var running sync.WaitGroup
	for _, s := range shares {
		running.Go(func() { x.runShare(ctx, s) })
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := x.rerunWithAllMemory(ctx); err != nil {
		return err
	}
	rejectClashes(x.plan.draft, x.runs)
	return context.Cause(ctx)
}

// rerunWithAllMemory gives the stages that asked for more memory all of it, one share at a time.
func (x *execution) rerunWithAllMemory(ctx context.Context) error {
	var needy stageList
	for _, run := range x.runs {
		if errors.Is(run.err, ErrNeedsMemory) {
			needy = append(needy, run.stage)
		}
	}
	if len(needy) == 0 {
		return nil
	}
	if err := x.memory.resize(ctx, x.memory.limit); err != nil {
		return err
	}
	for _, s := range groupByShare(needy) {
		s.memory, s.allMemory = x.memory.limit, true
		for _, stage := range x.plan.todo { // Uploads hold their buffers until they are committed.
			s.memory = max(s.memory-x.task.uploadMemory(stage), x.memory.limit/2)
		}
		x.runShare(ctx, s)
	}
	return nil
}

func (x *execution) runShare(ctx context.Context, s *share) {
	var running sync.WaitGroup
	var hangs atomic.Bool
	for _, stage := range s.stages {
		running.Go(func() {
			run := x.runStage(ctx, stage, s)
			x.runs[slices.Index(x.plan.todo, stage)] = run
			if run.job == nil {
				hangs.Store(true)
			}
			// This is the only failure that cancels the other stages, since their outputs would go
			// under the wrong key.
			if errors.Is(run.err, errTaken) {
				x.cancel(errTaken)
			}
		})
	}
	running.Wait()
	if !hangs.Load() {
		s.free()
	}
}

func (x *execution) runStage(ctx context.Context, stage *Stage, s *share) *stageRun {
	job := &Job{
		stage: stage.Name, task: x.task, plan: x.plan.snapshot(), share: s, memory: &x.memory,
		settings: map[string]string{},
	}
	ctx, timer := stall.Watch(ctx, x.task.runner.config.StallTimeout)
	job.ctx = store.WithProgress(ctx, job.relay.progress)
	job.relay.handTo(timer)
	defer job.relay.handTo(nil) // the timer is not closed, since the uploads live in its context

	start := time.Now()
	returned, err := job.await(stage, x.task.runner.patience)
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	run := &stageRun{stage: stage, duration: time.Since(start), err: err}
	if returned {
		run.job = job
	}
	return run
}

// await runs the stage. After the stage's context has ended, it waits no longer than patience,
// since a stage that hangs in a system call never returns.
func (j *Job) await(stage *Stage, patience time.Duration) (returned bool, err error) {
	ended, abandoned := make(chan error), make(chan struct{})
	go func() {
		err := panics.Call(func() error { return stage.Run(j.ctx, j) })
		if err != nil {
			j.discard()
		}
		select {
		case ended <- err:
		case <-abandoned:
			j.discard()
		}
	}()
	select {
	case err := <-ended:
		return true, err
	case <-j.ctx.Done():
	}
	select {
	case err := <-ended:
		return true, err
	case <-time.After(patience):
		close(abandoned)
		return false, context.Canceled
	}
}

// close discards what has not been committed, and frees the memory.
func (x *execution) close() {
	for _, run := range x.runs {
		if run != nil && run.job != nil {
			run.job.discard()
		}
	}
	x.cancel(nil)
	x.memory.release()
}
