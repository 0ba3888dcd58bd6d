package xplane

import (
	"cmp"

	"github.com/aftertrace/aftertrace/formats/internal/read/assemble"
	"github.com/aftertrace/aftertrace/formats/internal/read/wire"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// Field numbers from xplane.proto, each named for its message and its field.
const (
	spacePlane, spaceWarning, spaceHostname = 1, 3, 4

	planeID, planeName, planeLine, planeEventMetadata, planeStatMetadata, planeStat = 1, 2, 3, 4, 5, 6

	lineName, lineTime, lineEvent, lineDisplayName = 2, 3, 4, 11
	eventMetadataID, eventOffset, eventDuration    = 1, 2, 3

	entryKey, entryValue                            = 1, 2
	metadataName, metadataDisplayName, metadataStat = 2, 4, 5
	statMetadataID, statText, statReference         = 1, 5, 7
)

// A plane is a host or a device. Its events refer to names that come after them.
type plane struct {
	in      *wire.Reader
	builder *assemble.Builder

	name  string
	lines []line
	// These records are not final. Name is the index of the event's line, Correlation is the id of
	// its metadata, and Dur may be negative.
	events    trace.List
	metadata  map[uint64]metadata // of events
	statNames map[uint64]string
	stats     []stat
	textBytes int
}

type line struct {
	name, displayName string
	time              int64
}

type metadata struct {
	name  string
	stats []stat
}

// A stat is a short text. It is either written out, or given as the name of another stat.
type stat struct {
	id, reference uint64
	text          string
}

// These limit what is kept of the stats. The stats that the reader needs are short, while others
// hold whole programs.
const mostStats, mostStatNames, longestStat = 64, 100_000, 128

func newPlane(in *wire.Reader, t *trace.Trace) *plane {
	return &plane{
		in: in, builder: assemble.New(t), metadata: map[uint64]metadata{},
		statNames: map[uint64]string{}, events: t.NewList(),
	}
}

// statText returns the text of the stat with this name, or "".
func (p *plane) statText(stats []stat, name string) string {
	for _, s := range stats {
		if p.statNames[s.id] == name {
			return cmp.Or(s.text, p.statNames[s.reference])
		}
	}
	return ""
}

func (p *plane) field(f wire.Field) (err error) {
	switch f.Number {
	case planeName:
		p.name, err = p.in.Text(f)
	case planeLine:
		err = p.readLine(f)
	case planeEventMetadata:
		err = p.readEntry(f, p.addMetadata)
	case planeStatMetadata:
		err = p.readEntry(f, p.addStatName)
	case planeStat:
		p.stats, err = p.appendStat(p.stats, f)
	}
	limits := p.builder.Trace.Limits
	if max(len(p.lines), len(p.metadata)) > limits.Names {
		return limits.NamesError()
	}
	return cmp.Or(err, p.builder.Hold(p.textBytes))
}

func (p *plane) addMetadata(id uint64, m metadata) {
	p.metadata[id] = m
	p.textBytes += len(m.name)
}

// addStatName keeps the names that the reader may need. The others are values of stats that are not
// read, and there can be millions of them.
func (p *plane) addStatName(id uint64, m metadata) {
	if len(m.name) <= longestStat && len(p.statNames) < mostStatNames {
		p.statNames[id] = m.name
	}
}

func (p *plane) readLine(f wire.Field) error {
	p.lines = append(p.lines, line{})
	index := len(p.lines) - 1
	l, t := &p.lines[index], p.builder.Trace
	var event trace.Record
	eventField := func(f wire.Field) error {
		switch f.Number {
		case eventMetadataID:
			event.Correlation = int64(f.Value)
		case eventOffset:
			event.Start = nanoseconds(f.Value)
		case eventDuration:
			event.Dur = nanoseconds(f.Value)
		}
		return nil
	}
	return p.in.Message(f, func(f wire.Field) (err error) {
		switch f.Number {
		case lineTime:
			l.time = int64(f.Value) % (trace.MaxTime - 1<<54) // leaves room for any offset
		case lineName:
			l.name, err = p.in.Text(f)
		case lineDisplayName:
			l.displayName, err = p.in.Text(f)
		case lineEvent:
			event = trace.Record{Name: uint32(index)}
			if err := p.in.Message(f, eventField); err != nil {
				return err
			}
			*p.events.Grow() = event // a negative duration is judged when the event joins the trace
			err = t.CheckEvents(t.Len() + p.events.Len())
		}
		return err
	})
}

// nanoseconds rounds picoseconds.
func nanoseconds(ps uint64) int64 { return int64(ps)/1000 + int64(ps)%1000/500 }

// readEntry reads an entry of a map of metadata. A stat's metadata has only a name, with the same
// field number as in an event's.
func (p *plane) readEntry(entry wire.Field, add func(uint64, metadata)) error {
	var id uint64
	var m metadata
	var displayName string
	metadataField := func(f wire.Field) (err error) {
		switch f.Number {
		case metadataName:
			m.name, err = p.in.Text(f)
		case metadataDisplayName:
			displayName, err = p.in.Text(f)
		case metadataStat:
			m.stats, err = p.appendStat(m.stats, f)
		}
		return err
	}
	err := p.in.Message(entry, func(f wire.Field) error {
		switch f.Number {
		case entryKey:
			id = f.Value
		case entryValue:
			return p.in.Message(f, metadataField)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// On a TPU the name is the whole HLO instruction, and viewers show the short one.
	m.name = cmp.Or(displayName, m.name)
	add(id, m)
	return nil
}

func (p *plane) appendStat(stats []stat, f wire.Field) ([]stat, error) {
	var s stat
	err := p.in.Message(f, func(f wire.Field) (err error) {
		switch f.Number {
		case statMetadataID:
			s.id = f.Value
		case statReference:
			s.reference = f.Value
		case statText:
			if p.in.Len(f) <= longestStat {
				s.text, err = p.in.Text(f)
			}
		}
		return err
	})
	isText := s.text != "" || s.reference != 0
	if !isText || len(stats) >= mostStats {
		return stats, err
	}
	const statBytes = 32
	p.textBytes += statBytes + len(s.text)
	return append(stats, s), err
}
