package trace

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Inputs are the shapes and types of an operator's arguments. The zero value says that none were
// recorded.
type Inputs struct {
	// Shapes has one list for each argument, as PyTorch prints them:
	// "[[32, 4096], [4096, 512], []]". A scalar or a list of tensors is "[]". It is valid JSON.
	Shapes string
	// Types are as the trace spells them: "c10::BFloat16", "float", "Scalar", "TensorList" or "".
	// An operator of PyTorch's own attention has the value of each scalar too, as in "Scalar=True",
	// because a mask halves its work.
	Types []string
}

// Dims returns Shapes as numbers.
func (in Inputs) Dims() (dims [][]int64) {
	_ = json.Unmarshal([]byte(in.Shapes), &dims) // only the zero value fails
	return dims
}

// ParseShapes returns the value of Inputs.Shapes for a JSON list with the dimensions of each
// argument, and the number of arguments. It returns "" if the text is not a list.
func ParseShapes(text []byte) (shapes string, arguments int) {
	var list []json.RawMessage
	if json.Unmarshal(text, &list) != nil {
		return "", 0
	}
	dims := make([][]int64, len(list))
	for i, argument := range list {
		if json.Unmarshal(argument, &dims[i]) != nil {
			dims[i] = nil // A list of tensors has no shape. PyTorch groups it in the same way.
		}
	}
	return FormatShapes(dims), len(list)
}

// FormatShapes is the reverse of Inputs.Dims.
func FormatShapes(dims [][]int64) string { return strings.ReplaceAll(fmt.Sprint(dims), " ", ", ") }

type inputsKey struct{ shapes, types string }

// InternInputs returns a number that stands for the inputs, for List.SetDetail. The number is never
// 0. It is safe for concurrent use.
func (t *Trace) InternInputs(in Inputs) (uint32, error) {
	key := inputsKey{in.Shapes, strings.Join(in.Types, "\x00")}
	t.mu.Lock()
	defer t.mu.Unlock()
	id, ok := t.inputIDs[key]
	if ok {
		return id, nil
	}
	id = uint32(len(t.inputs))
	t.inputIDs[key] = id
	t.inputs = append(t.inputs, in)
	return id, t.Budget.Take(entryCost + inputCopies*int64(len(key.shapes)+len(key.types)))
}

// Inputs returns the inputs of a number from InternInputs. Operators.Detail gives an
// operator's number, which is the same for equal inputs and thus serves as a key.
func (t *Trace) Inputs(id uint32) Inputs { return t.inputs[id] }

// InputsCount returns the first number that is not in use for inputs.
func (t *Trace) InputsCount() int { return len(t.inputs) }

// InputsOf returns the inputs of a record of Operators.
func (t *Trace) InputsOf(operator Ref) Inputs { return t.inputs[t.Operators.Detail(operator)] }

// KernelOf returns the index in Names of the kernel that a record of Launches names. Only ROCm's
// launches name their kernel.
func (t *Trace) KernelOf(launch Ref) (name uint32, ok bool) {
	detail := t.Launches.Detail(launch)
	return detail - 1, detail != 0
}

// A Collective is what an event says about the communication that it asks for or carries out.
//
// PyTorch describes one collective twice: on the Operator record_param_comms, and, in newer
// versions, on the Kernel with that operator's ID. Operators also describe calls that move nothing,
// such as "wait".
type Collective struct {
	Name      string // as the trace spells it: "allreduce", "_allgather_base"
	Bytes     int64  // of input; 0 if the type or the count is not known
	GroupSize int
	// Group names the process group, the same on each of its ranks. They all run its collectives in
	// one order.
	Group string
}

// DescribeCollective says what the last record of a list communicates. It is safe for concurrent
// use with different lists.
func (t *Trace) DescribeCollective(list *List, c Collective) error {
	const cost = 256 // the value, in a slice and in a map that both have room to grow
	t.mu.Lock()
	defer t.mu.Unlock()
	id, isKnown := t.collectiveIDs[c]
	if isKnown {
		list.collectives.set(list, id)
		return nil
	}
	id = uint32(len(t.collectives))
	t.collectives, t.collectiveIDs[c] = append(t.collectives, c), id
	list.collectives.set(list, id)
	return t.Budget.Take(cost + int64(len(c.Name)+len(c.Group)))
}

// CollectiveOf returns what a record of a list communicates, or nil if it does not say.
func (t *Trace) CollectiveOf(list *List, ref Ref) *Collective {
	if id := list.collectives.at(ref); id != 0 {
		return &t.collectives[id]
	}
	return nil
}

// HintOf returns the trace's own category for a record of Device, such as a TPU's
// "convolution fusion", or "". Hints belong to records and not to names, because XLA's programs
// reuse names such as fusion.3.
func (t *Trace) HintOf(work Ref) string { return t.Hints[t.Device.Detail(work)] }
