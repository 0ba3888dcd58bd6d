package chrome

// A field identifies a value of an event that the reader uses.
type field uint8

const (
	unread field = iota
	fieldName
	fieldPid
	fieldTid
	fieldTs
	fieldDur
	fieldID
	fieldPh
	fieldCat
	fieldArgs
	fieldOther // a standard key that nothing reads

	argExternalID
	argCorrelation
	argBytes
	argDeviceType
	argName
	argShapes
	argTypes
	argKernel
	argHint
	argRank
	argRawPid
	argCollective
	argInCount
	argElementType
	argGroupSize
	argGroup
	argAllocated
	argDeviceID
	argGraph
	argNode
	argModule

	// fieldCount is a power of two, so that a mask can stand in for a bounds check.
	fieldCount = 32
)

// These args share the places of others, which events of their kinds never have. A larger event
// would slow the reading of every trace.
const (
	// Some of a [memory] instant take the places of a collective's.
	argAddress  = argInCount
	argReserved = argGroupSize
	// The values of an operator's scalars take the place of a kernel's graph node.
	argValues = argNode
)

// This fails to compile if the last field has no place in an event or no bit in a fieldSet.
const _ fieldSet = 1 << argModule

func (f field) givesClass() bool { return f == fieldPh || f == fieldCat }

func (f field) isTime() bool { return f == fieldTs || f == fieldDur }

// A fieldSet has a bit for each field.
type fieldSet uint32

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

func eventField(key []byte) field {
	switch string(key) {
	case "name":
		return fieldName
	case "pid":
		return fieldPid
	case "tid":
		return fieldTid
	case "ts":
		return fieldTs
	case "dur":
		return fieldDur
	case "id":
		return fieldID
	case "ph":
		return fieldPh
	case "cat":
		return fieldCat
	case "args":
		return fieldArgs
	case "s", "bp", "tts", "tdur", "cname":
		return fieldOther
	}
	return unread
}

// argFields has the keys of args that the reader uses.
var argFields = map[string]field{
	"External id": argExternalID, "external id": argExternalID, "correlation": argCorrelation,
	"Bytes": argBytes, "Device Type": argDeviceType, // of a [memory] instant
	"bytes":      argBytes, // of a copy or a memset
	"name":       argName,  // of a process or thread
	"Input Dims": argShapes, "Input dims": argShapes, "Input type": argTypes,
	"kernel":       argKernel, // of a launch on ROCm
	"hlo_category": argHint,
	"rank":         argRank, "pid_raw": argRawPid, // in a file that TraceLens merged

	"Collective name": argCollective, "In msg nelems": argInCount,
	"dtype": argElementType, "Group size": argGroupSize, "Process Group Name": argGroup,

	"Addr": argAddress, "Device Id": argDeviceID,
	"Total Allocated": argAllocated, "Total Reserved": argReserved,
	"Concrete Inputs": argValues,

	"graph id": argGraph, "graph node id": argNode, "module_fqn": argModule,
}
