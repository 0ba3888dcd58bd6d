package attribute

import (
	"cmp"
	"math"
	"slices"

	"github.com/aftertrace/aftertrace/formats/internal/analysis/timeline"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
	"github.com/aftertrace/aftertrace/internal/combine/graphs"
	"github.com/aftertrace/aftertrace/internal/combine/ledger"
	"github.com/aftertrace/aftertrace/internal/combine/packed"
	"github.com/aftertrace/aftertrace/internal/ordered"
	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// These limit what a summary keeps of replays. The replays with the most device time are kept. A
// duration takes about four bytes in the summary.
const (
	mostReplays   = 2048
	mostDurations = 200_000
)

// A replayKey identifies the steps that are added up into one replay.
type replayKey struct {
	requests, tokens int64 // the sizes of the batch, divided by a width and rounded up
	stray            bool
	captures         int    // how many of the trace's own were complete by then
	patterns         string // packed indexes
}

type replay struct {
	key              replayKey
	requests, tokens graphs.Range
	count            int64
	durations        []int64
	lengths          steps.Lengths
	// steps has the launches of each step that it adds up.
	steps [][]*graphLaunch
	graphs.Amount
}

// size is roughly how many numbers the replay adds to a summary.
func (r replay) size() int { return len(r.durations) + len(r.key.patterns) }

// A pattern is a graphs.Pattern that still uses the trace's indexes. It enters the record only if
// one of its replays is kept.
type pattern struct {
	kernels        string // a packed name, kind and module for each
	branched, tied bool
	byNode         bool
	owner          siteKey
	owned          bool
}

// replays adds up the graph launches of a trace.
type replays struct {
	*recorder
	byKey          ordered.Map[replayKey, replay]
	patterns       []pattern
	patternIndexes map[pattern]int64
	storedIndexes  map[int64]int64 // from patterns to the record's
}

// recordReplays explains the replays that fit the trace's own captures. It records the others, so
// that the captures of other traces can explain them.
func (r *recorder) recordReplays(c *graphCalls, sum *ledger.Attribution, owners *Owners) {
	if len(c.launches) == 0 {
		return
	}
	r.record.Process = r.timeline.Tracks[r.timeline.Launches.At(c.launches[0].call).Track()].Process
	all := &replays{recorder: r, patternIndexes: map[pattern]int64{}, storedIndexes: map[int64]int64{}}
	// A capture holds the graphs of one pass through a model, so launches go by pass and not by step.
	byStep := make([][]*graphLaunch, len(r.timeline.Passes))
	passes := r.timeline.PassCalendar()
	for _, launch := range c.launches {
		call := r.timeline.Launches.At(launch.call)
		if step := passes.At(r.timeline.Rank(call), call.Start); step == timeline.Outside {
			all.add(replayKey{stray: true}, []*graphLaunch{launch})
		} else {
			byStep[step] = append(byStep[step], launch)
		}
	}
	for i, step := range r.timeline.Passes {
		if len(byStep[i]) > 0 {
			all.add(replayKey{requests: step.Requests, tokens: step.Tokens}, byStep[i])
		}
	}
	all.settle(sum, owners)
}

// add adds the launches of one step.
func (all *replays) add(key replayKey, launches []*graphLaunch) {
	var patterns packed.Numbers
	kernels := 0
	for _, launch := range launches {
		p := all.patternOf(launch)
		patterns = patterns.Append(indexOf(&all.patterns, all.patternIndexes, p,
			func() pattern { return p }))
		kernels += len(launch.work)
	}
	key.patterns = string(patterns)
	first := all.timeline.Launches.At(launches[0].call)
	key.captures, _ = slices.BinarySearch(all.captureEnds, first.Start+1)

	sum := all.byKey.At(key)
	if sum.count == 0 {
		sum.key, sum.durations = key, make([]int64, kernels)
		sum.requests = graphs.Range{Least: key.requests, Most: key.requests}
		sum.tokens = graphs.Range{Least: key.tokens, Most: key.tokens}
	}
	sum.count++
	sum.steps = append(sum.steps, launches)
	if !key.stray {
		sum.lengths.Add(all.sites.lengths.around(all.timeline, first))
	}
	sum.Launches += int64(len(launches))
	next := 0
	for _, launch := range launches {
		for _, position := range launch.work {
			ns := all.timeline.At(int(position)).Self()
			sum.durations[next] += ns
			sum.Device += ns
			next++
		}
	}
}

// patternOf returns the pattern of a launch, and puts the launch's work in the pattern's order.
func (all *replays) patternOf(launch *graphLaunch) (p pattern) {
	var previous timeline.Work
	for i, position := range launch.work {
		w := all.timeline.At(int(position))
		if i > 0 {
			p.branched = p.branched || w.Track() != previous.Track()
			p.tied = p.tied || w.Start == previous.Start
		}
		previous = w
	}
	if p.branched || p.tied {
		p.byNode = launch.sortByNode(all.timeline)
	}
	kernels := make(packed.Numbers, 0, 4*len(launch.work))
	for _, position := range launch.work {
		w := all.timeline.At(int(position))
		kernels = kernels.Append(int64(w.Name), int64(w.Kind()),
			int64(all.timeline.NodeOf(w.Ref).Module))
	}
	p.kernels = string(kernels)
	if launch.owner != timeline.None {
		p.owner, p.owned = all.sites.keyOf(launch.owner), true
	}
	return p
}

// joinUntilFew joins replays of neighbouring batch sizes, in ever wider groups, until a summary has
// room for them. Servers mostly capture multiples of 8, so the first round seldom loses anything.
// Later rounds lose the shapes, but keep operators and modules.
func joinUntilFew(list []replay) []replay {
	for _, width := range []int64{8, 64, math.MaxInt32} {
		size := 0
		for _, r := range list {
			size += r.size()
		}
		if len(list) <= mostReplays && size <= mostDurations {
			break
		}
		var joined ordered.Map[replayKey, replay]
		for _, r := range list {
			r.key.requests, r.key.tokens = (r.requests.Most+width-1)/width, (r.tokens.Most+width-1)/width
			joined.At(r.key).join(r)
		}
		list = joined.Values()
	}
	return list
}

func (r *replay) join(other replay) {
	if r.count == 0 {
		*r = other
		return
	}
	r.requests, r.tokens = r.requests.Union(other.requests), r.tokens.Union(other.tokens)
	r.count += other.count
	r.steps = append(r.steps, other.steps...)
	r.lengths.Add(other.lengths)
	r.Launches += other.Launches
	r.Device += other.Device
	for i, ns := range other.durations {
		r.durations[i] += ns
	}
}

// settle tries the trace's own captures on each replay. A replay that they do not explain at all
// stays in the record.
func (all *replays) settle(sum *ledger.Attribution, owners *Owners) {
	list := joinUntilFew(all.byKey.Values())
	slices.SortStableFunc(list, func(a, b replay) int { return cmp.Compare(b.Device, a.Device) })
	library := graphs.NewLibrary(&all.record)
	settled := graphs.Amounts{}
	room := mostDurations
	for i, r := range list {
		hasRoom := i < mostReplays && r.size() <= room
		if !hasRoom || all.tooManyCaptures {
			settled.Add(graphs.TooMany, r.Amount)
			continue
		}
		room -= r.size()
		stored := all.store(r)
		e := library.First(r.key.captures).Explain(&all.record, stored)
		if len(e.Shares) == 0 {
			all.record.Replays = append(all.record.Replays, stored)
			owners.noteUnexplained(r, stored)
			sum.AddGraphs(e.Amounts)
			continue
		}
		sum.Move(e.Shares)
		owners.noteExplained(r, e.Shares)
		sum.AddReplayedAttention(stored, e.Shares)
		settled.AddAll(e.Amounts)
	}
	sum.AddGraphs(settled)
	all.record.Settled = settled
}

func (all *replays) store(r replay) graphs.Replay {
	stored := graphs.Replay{
		Requests: r.requests, Tokens: r.tokens, Stray: r.key.stray, Count: r.count,
		Durations: packed.Numbers{}.Append(r.durations...),
		Lengths:   r.lengths,
	}
	for _, i := range packed.Numbers(r.key.patterns).Unpack() {
		index := indexOf(&all.record.Patterns, all.storedIndexes, i, func() graphs.Pattern {
			return all.storePattern(all.patterns[i])
		})
		stored.Patterns = stored.Patterns.Append(index)
	}
	return stored
}

func (all *replays) storePattern(p pattern) graphs.Pattern {
	stored := graphs.Pattern{
		Kernels: packed.Numbers{}, Branched: p.branched, Tied: p.tied, ByNode: p.byNode,
		Owner: graphs.None,
	}
	for n := range slices.Chunk(packed.Numbers(p.kernels).Unpack(), 3) {
		key := kernelKey{name: uint32(n[0]), kind: trace.Kind(n[1]), module: uint32(n[2])}
		stored.Kernels = stored.Kernels.Append(all.kernel(key))
	}
	if p.owned {
		stored.Owner = all.siteOf(p.owner)
	}
	return stored
}
