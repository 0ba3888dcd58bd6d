package timeline

import "github.com/aftertrace/aftertrace/formats/internal/trace"

const blockSize = 256

// A block is some records that follow one another in a list, and the time that they cover.
type block struct {
	first, end trace.Ref
	Window
}

// blocks lets a search by time pass over most of a list, whose records are nearly in order.
type blocks []block

func (b *blocks) add(ref trace.Ref, r *trace.Record) {
	last := len(*b) - 1
	if ref%blockSize == 0 || last < 0 {
		*b = append(*b, block{first: ref, Window: EmptyWindow()})
		last++
	}
	latest := &(*b)[last]
	latest.end = ref + 1
	latest.Include(r)
}

func (b blocks) window() Window {
	all := EmptyWindow()
	for _, block := range b {
		all = all.union(block.Window)
	}
	return all
}

func (b blocks) appendAt(found []*trace.Record, list *trace.List, time int64) []*trace.Record {
	for _, block := range b {
		if time < block.Start || time > block.End {
			continue
		}
		for ref := block.first; ref < block.end; ref++ {
			if r := list.At(ref); r.Start <= time && time <= r.End() {
				found = append(found, r)
			}
		}
	}
	return found
}

// HostEventsAt returns the operators and then the launches that are under way at a time.
func (l *Timeline) HostEventsAt(time int64) []*trace.Record {
	found := l.operatorBlocks.appendAt(nil, &l.Operators, time)
	return l.launchBlocks.appendAt(found, &l.Launches, time)
}
