package trace

// PairRanges turns each Unplaced Begin that has an End on its track into an Operator.
// The others have no duration, and are noted as unread.
func (t *Trace) PairRanges() {
	// A begin or an end has neither a duration nor an id, so those with equal times stay in file
	// order.
	isHalf := func(r *Record) bool { return r.Kind() != Operator }
	for _, refs := range t.Unplaced.ByTrack(len(t.Tracks), isHalf) {
		var open []*Record
		for _, ref := range refs {
			half := t.Unplaced.At(ref)
			if half.Kind() == Begin {
				open = append(open, half)
			} else if last := len(open) - 1; last >= 0 {
				open[last].Dur = min(half.Start-open[last].Start, MaxTime)
				open[last].Place(Operator, half.Track())
				open = open[:last]
			}
		}
		if len(open) > 0 {
			t.AddUnread(Unread{What: "ranges that never end", Events: int64(len(open))})
		}
	}
}

// PlaceBy empties Unplaced. Each range goes to Operators or Device, depending on the kind that
// place returns for it. If place returns false, the range is dropped. detail is the record's
// List.Detail.
func (t *Trace) PlaceBy(place func(r *Record, detail uint32) (Kind, bool)) {
	t.PairRanges()
	before, negative := t.Len()-t.Unplaced.Len(), t.Unplaced.negative
	for ref, r := range t.Unplaced.All() {
		if ref.index() == 0 && ref.chunk() > 0 {
			// Free each chunk, so that moving the records does not double their memory.
			t.Unplaced.chunks[ref.chunk()-1] = nil
		}
		if r.Kind() != Operator {
			continue
		}
		detail := t.Unplaced.Detail(ref)
		kind, counts := place(r, detail)
		r.Place(kind, r.Track())
		if counts && kind <= Annotation {
			t.Operators.Add(*r)
		} else if counts {
			t.Device.Add(*r)
			if t.Hints[detail] != "" {
				t.Device.SetDetail(detail)
			}
		}
	}
	t.Unplaced.clear()
	if t.Len() > before {
		t.Operators.negative += negative
	}
}
