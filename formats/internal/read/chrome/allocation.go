package chrome

import "github.com/aftertrace/aftertrace/formats/internal/trace"

// addAllocation records the current event, which is a [memory] instant.
func (c *collector) addAllocation() error {
	list := &c.part.Memory
	before := list.Len()
	if err := c.add(list); err != nil || list.Len() == before {
		return err
	}
	list.SetAllocation(trace.Allocation{
		Address:   c.Int(c.span(argAddress)),
		Allocated: c.Int(c.span(argAllocated)),
		Reserved:  c.Int(c.span(argReserved)),
		HasTotals: c.has(argAllocated),
		Device:    int32(c.Int(c.span(argDeviceID))),
	})
	return c.trace.Budget.TakeSpillable(trace.AllocationCost)
}
