package trace

import (
	"strings"

	"github.com/aftertrace/aftertrace/internal/producer/steps"
)

// These are the bytes that holding something costs, including its share of the table, the summary
// and the report.
const (
	// EventCost is a Record, its place in the sorted order of its track, and its entries in the
	// maps of ids.
	EventCost = 56
	// AnnotationCost is an annotation's or a module's part of the calendars, on top of EventCost.
	AnnotationCost = 144
	// LevelCost is what the table takes for each level of nesting beyond the first FreeLevels.
	LevelCost = 112
	// FreeLevels is how many levels the cost of the events covers.
	FreeLevels = 1024

	// A name has a row in several lists of the table, the summary and the page. They share its
	// text, except where they shorten it.
	nameCost   = 1300
	nameCopies = 2
	// Outputs are streamed, so only one name at a time is held in its escaped forms.
	longestNameCopies = 24
	// Tracks and inputs cost less, since few of them appear in those outputs.
	entryCost   = 700
	inputCopies = 4
)

// A Cost is the bytes that a part of the analysis takes.
type Cost struct {
	// Indexes can spill, and in memory they are part of EventCost.
	Indexes int64
	// Spillable and Others come on top of that, and only the first can spill.
	Spillable, Others int64
}

// TableCost returns what building and checking the table takes.
func (t *Trace) TableCost() Cost {
	const perRecord, perLaunch, perAllocation = 16, 32, 24
	return Cost{Indexes: int64(perRecord*t.Len() + perLaunch*t.Launches.Len() + perAllocation*t.Memory.Len())}
}

// SummaryCost returns what the summary keeps for one event of the host, beyond EventCost.
func SummaryCost(name string, isAnnotation bool) (c Cost) {
	const stepCost, graphLaunchCost = 1024, 192
	if isAnnotation {
		c.Spillable = AnnotationCost
	}
	// The table has one row for all of PyTorch's steps, with a star in place of their numbers.
	if _, isStep := steps.Parse(strings.Replace(name, "*", "#0", 1)); isStep {
		c.Others = stepCost
	} else if callKindOf(name) == GraphLaunch {
		c.Others = graphLaunchCost
	}
	return c
}
