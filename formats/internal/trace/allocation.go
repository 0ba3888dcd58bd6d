package trace

// An Allocation is what a HostMemory or DeviceMemory instant says beside its size.
type Allocation struct {
	// Address identifies the block. It is 0 if the trace does not say.
	Address int64
	// Allocated and Reserved are the allocator's totals for the device after this event.
	// They mean nothing unless HasTotals is set.
	Allocated, Reserved int64
	HasTotals           bool
	// Device is the index of the device.
	Device int32
}

// AllocationCost is the bytes that an Allocation takes while a trace is read and summarised.
const AllocationCost = 80

// SetAllocation describes the last record, which is a memory instant.
func (l *List) SetAllocation(a Allocation) { l.allocations.set(l, a) }

// Allocation returns what SetAllocation said about the record at ref, or the zero value.
func (l *List) Allocation(ref Ref) Allocation { return l.allocations.at(ref) }
