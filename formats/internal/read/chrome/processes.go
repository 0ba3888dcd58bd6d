package chrome

import (
	"slices"
	"sort"

	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Scripts merge the traces of several processes by joining their lists of events, and mark no
// ranks. Each process counts its ids from 1, so the ids collide, and device work carries the
// device's number in place of the process's. This file gives each process a rank, and finds out
// whose device work is whose.

// An arrival is the place in the file at which a host process has its first event.
type arrival struct {
	process string
	// deviceRecords is the number of records of Trace.Device that come before it.
	deviceRecords int
}

// noteArrival is called for the first event that a collector sees of a track.
func (c *collector) noteArrival(process string) {
	if c.role != device && c.role != unplaced && c.role != ownerArrow && c.kind != trace.Overhead {
		c.part.arrivals = append(c.part.arrivals, arrival{process, c.part.Device.Len()})
	}
}

// A processSet is the host processes of a file. Their ranks count from 1, in order of arrival.
type processSet struct {
	trace    *trace.Trace
	arrivals []arrival // by rank less 1
	rankOf   []uint32  // by track; 0 for the tracks of other processes

	launches trace.IDMap[trace.Ref] // by rank and correlation; each is the Ref plus 1
}

// mostProcesses bounds the time that finding the owners of device work takes.
const mostProcesses = 1024

// separateProcesses makes a rank of each host process, if the file holds the traces of several.
func separateProcesses(t *trace.Trace, arrivals []arrival) error {
	set := newProcessSet(t, arrivals)
	hasRanks := slices.ContainsFunc(t.Tracks, func(track trace.Track) bool { return track.Rank > 0 })
	if hasRanks || len(set.arrivals) < 2 || len(set.arrivals) > mostProcesses || !set.index() {
		return nil
	}
	owners := set.ownersByPosition()
	if byDevice := set.ownersByDevice(); set.explained(byDevice) > set.explained(owners) {
		owners = byDevice
	}
	for track, rank := range set.rankOf {
		t.Tracks[track].Rank = rank
	}
	return set.moveWork(owners)
}

func newProcessSet(t *trace.Trace, arrivals []arrival) *processSet {
	set, ranks := &processSet{trace: t}, map[string]uint32{}
	set.launches.Arena = t.Arena
	for _, a := range arrivals {
		if ranks[a.process] == 0 {
			set.arrivals = append(set.arrivals, a)
			ranks[a.process] = uint32(len(set.arrivals))
		}
	}
	for _, track := range t.Tracks {
		set.rankOf = append(set.rankOf, ranks[track.Process])
	}
	return set
}

// index indexes the launches, and reports whether the processes have to be kept apart. That is so
// if their ids collide, or if several run operators that launch work. A second process without
// operators means little: MTIA records some runtime calls under the device's number.
func (s *processSet) index() (several bool) {
	// claim notes that a rank uses an id, which is a collision if another rank has used it.
	claim := func(user *uint32, rank uint32) {
		several = several || *user != 0 && *user != rank
		*user = rank
	}
	operators := trace.IDMap[uint32]{Arena: s.trace.Arena}
	correlations := trace.IDMap[uint32]{Arena: s.trace.Arena}
	hasOperators := make([]bool, len(s.arrivals)+1)
	for _, r := range s.trace.Operators.All() {
		if rank := s.rankOf[r.Track()]; r.ExternalID() != 0 {
			claim(operators.Slot(0, r.ExternalID()), rank)
			hasOperators[rank] = true
		}
	}
	var launcher uint32
	for ref, r := range s.trace.Launches.All() {
		rank := s.rankOf[r.Track()]
		if r.Kind() != trace.Launch || r.Correlation == 0 || rank == 0 {
			continue
		}
		*s.launches.Slot(rank, r.Correlation) = ref + 1
		switch {
		case hasOperators[rank]:
			claim(&launcher, rank)
		case s.trace.Operators.Len() == 0:
			claim(correlations.Slot(0, r.Correlation), rank)
		}
	}
	return several
}

// launchOf returns the launch of a rank that may have caused the work, or nil.
func (s *processSet) launchOf(rank uint32, work *trace.Record) *trace.Record {
	found := s.launches.Find(rank, work.Correlation)
	if found == 0 {
		return nil
	}
	launch := s.trace.Launches.At(found - 1)
	if launch.Start > work.End() {
		return nil
	}
	if id := work.ExternalID(); id != 0 && id != launch.ExternalID() {
		return nil
	}
	return launch
}

// An ownership gives the rank of a record of Trace.Device, from its position in the list.
type ownership func(position int, work *trace.Record) uint32

// ownersByPosition assumes that the file has one trace after the other. A profiler writes device
// work after the host's events, so the work belongs to the process that arrived last.
func (s *processSet) ownersByPosition() ownership {
	return func(position int, _ *trace.Record) uint32 {
		arrived := sort.Search(len(s.arrivals), func(i int) bool {
			return s.arrivals[i].deviceRecords > position
		})
		return uint32(max(arrived, 1))
	}
}

// ownersByDevice assumes that the events were sorted or shuffled, and that each device serves one
// process. That is the process with a launch for most of the device's work. Of several such, it is
// the first to arrive that has no device yet.
func (s *processSet) ownersByDevice() ownership {
	deviceOf := func(work *trace.Record) string { return s.trace.Tracks[work.Track()].Process }
	var devices []string
	byDevice := map[string][]int{} // the matching launches of each process, by rank less 1
	for _, work := range s.trace.Device.All() {
		device := deviceOf(work)
		if byDevice[device] == nil && len(devices) < mostProcesses {
			devices = append(devices, device)
			byDevice[device] = make([]int, len(s.arrivals))
		}
		matches := byDevice[device]
		for i := range matches {
			if s.launchOf(uint32(i+1), work) != nil {
				matches[i]++
			}
		}
	}
	owners, taken := map[string]int{}, make([]bool, len(s.arrivals))
	for _, device := range devices {
		matches, best := byDevice[device], 0
		for i, count := range matches {
			isFreer := count == matches[best] && taken[best] && !taken[i]
			if count > matches[best] || isFreer {
				best = i
			}
		}
		owners[device], taken[best] = best, true
	}
	return func(_ int, work *trace.Record) uint32 { return uint32(owners[deviceOf(work)] + 1) }
}

// explained returns the number of launches that have device work under an ownership.
func (s *processSet) explained(owner ownership) (launches int) {
	seen := trace.IDMap[bool]{Arena: s.trace.Arena}
	position := 0
	for _, work := range s.trace.Device.All() {
		rank := owner(position, work)
		position++
		if s.launchOf(rank, work) != nil && !seen.Find(rank, work.Correlation) {
			*seen.Slot(rank, work.Correlation) = true
			launches++
		}
	}
	return launches
}

// moveWork puts each record of Trace.Device on a track of its rank. The device gets a prefix, as
// in any file of several ranks, since two processes can have the same number for different devices.
func (s *processSet) moveWork(owner ownership) error {
	t := s.trace
	type trackKey struct{ old, rank uint32 }
	tracks := map[trackKey]uint32{}
	position := 0
	for _, work := range t.Device.All() {
		key := trackKey{work.Track(), owner(position, work)}
		position++
		track, known := tracks[key]
		if !known {
			moved := t.Tracks[key.old]
			moved.Process = "[pid " + s.arrivals[key.rank-1].process + "] " + moved.Process
			moved.Rank = key.rank
			var err error
			if track, err = t.InternTrack(moved.Process, moved.Thread); err != nil {
				return err
			}
			t.Tracks[track], tracks[key] = moved, track
		}
		work.Place(work.Kind(), track)
	}
	return nil
}
