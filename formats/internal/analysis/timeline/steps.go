package timeline

import (
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// stepNames has, by the index of a name, the step that the name marks, or nil.
type stepNames []*steps.Step

func newStepNames(t *trace.Trace) stepNames {
	names := make(stepNames, len(t.Names))
	for i, name := range t.Names {
		if step, ok := steps.Parse(name); ok {
			names[i] = new(step)
		}
	}
	return names
}

// locate gives a step the times and the place of its annotation.
func (l *Timeline) locate(step steps.Step, r *trace.Record) steps.Step {
	step.Start, step.End = r.Start, r.End()
	step.Rank, step.Track = l.Rank(r), r.Track()
	return step
}

// findSteps chooses the steps of the trace from the annotations of its host and of its devices.
// Those of the host say more, so they are preferred.
func (l *Timeline) findSteps(onHost, onDevice []steps.Step) {
	l.Passes = steps.Select(onHost)
	if steps.MayBeOutranked(l.Passes) {
		l.Passes = steps.Select(slices.Concat(onHost, l.numberedSteps()))
	}
	l.Steps = steps.Rounds(l.Passes)
	l.hostSteps = untilNext(l.Steps)
	l.deviceSteps = l.hostSteps
	if len(l.Steps) > 0 && l.anyLaunched {
		return
	}

	// Without launches, work goes to a step by its own time. The host may run ahead of the
	// device, so the device's annotations are the better guide if they are complete.
	device := steps.Rounds(steps.Select(onDevice))
	if len(l.Steps) == 0 {
		l.Steps, l.hostSteps, l.stepsAreOnDevice = device, untilNext(device), true
	}
	if len(device) == len(l.Steps) {
		l.deviceSteps = untilNext(device)
	}
}

// untilNext returns the time that each step owns: from its start to the start of its rank's next.
func untilNext(list []steps.Step) []Range {
	ranges := make([]Range, len(list))
	for i, step := range list {
		ranges[i] = Range{step.Start, math.MaxInt64, step.Rank, int32(i)}
	}
	slices.SortStableFunc(ranges, compareRanges)
	for i := 1; i < len(ranges); i++ {
		if ranges[i].Lane == ranges[i-1].Lane {
			ranges[i-1].End = ranges[i].Start
		}
	}
	return slices.DeleteFunc(ranges, func(s Range) bool { return s.Start == s.End })
}

// assignSteps gives each piece of work to the step that launched it.
func (l *Timeline) assignSteps() {
	if len(l.Steps) == 0 {
		return
	}
	host, device := Calendar{stretches: l.hostSteps}, Calendar{stretches: l.deviceSteps}
	latest := slices.Repeat([]int32{Outside}, len(l.Tracks)) // the step of each stream's last work
	for i := range l.work {
		w := l.At(i)
		launchTime, isKnown := l.LaunchTime(w)
		switch {
		case isKnown && !l.stepsAreOnDevice:
			w.Step = host.At(l.Rank(w.Record), launchTime)
		case l.BeforeProfile(w):
			w.Step = Outside
		case l.anyLaunched && !l.stepsAreOnDevice:
			// The launch was lost, or came before the profile. A stream runs its work in order,
			// so the work before it is the best guide.
			w.Step = latest[w.Track()]
		default:
			w.Step = device.At(l.Rank(w.Record), w.Start)
		}
		latest[w.Track()], l.work[i].Step = w.Step, w.Step
	}
}

// LaunchTime returns when the host asked for the work: the start of its launch, or else that
// of its operator. It reports false if the trace has neither.
func (l *Timeline) LaunchTime(w Work) (int64, bool) {
	switch {
	case w.Launch != None:
		return l.Launches.At(w.Launch).Start, true
	case w.Operator != None:
		return l.Operators.At(w.Operator).Start, true
	}
	return 0, false
}

// PassCalendar returns a calendar of the times at which a step's annotation is open on the host.
// Its lanes are ranks, and its values index Passes.
func (l *Timeline) PassCalendar() Calendar { return whileOpen(l.Passes) }

// whileOpen returns a calendar of annotations, whose lanes are ranks.
func whileOpen(annotations []steps.Step) Calendar {
	ranges := make([]Range, len(annotations))
	for i, a := range annotations {
		ranges[i] = Range{a.Start, a.End, a.Rank, int32(i)}
	}
	return NewCalendar(nil, ranges)
}

// A StepRange is the time that some consecutive steps of one rank own.
type StepRange struct {
	// Host holds their host events and launches. Device holds their work, if the trace does
	// not say which launch that work came from.
	Host, Device Window
}

// StepRanges returns, by rank, the time of the steps from first to last, which each rank counts
// from 0. A rank with too few steps has no entry. most is the number of steps that the rank with
// the most has.
func (l *Timeline) StepRanges(first, last int) (ranges map[uint32]StepRange, most int) {
	counts := map[uint32]int{}
	chosen := make([]bool, len(l.Steps))
	for i, step := range l.Steps {
		chosen[i] = first <= counts[step.Rank] && counts[step.Rank] <= last
		counts[step.Rank]++
		most = max(most, counts[step.Rank])
	}
	windowOf := func(stretches []Range, rank uint32) Window {
		window := EmptyWindow()
		for _, s := range stretches {
			if s.Lane == rank && chosen[s.Value] {
				window = window.union(Window{s.Start, s.End})
			}
		}
		return window
	}
	ranges = map[uint32]StepRange{}
	for rank, count := range counts {
		if first < count {
			ranges[rank] = StepRange{windowOf(l.hostSteps, rank), windowOf(l.deviceSteps, rank)}
		}
	}
	return ranges, most
}
