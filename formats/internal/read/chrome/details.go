package chrome

import (
	"bytes"
	"encoding/json"

	"github.com/aftertrace/aftertrace/formats/internal/read/jsonscan"
	"github.com/aftertrace/aftertrace/formats/internal/trace"
)

// describe stores what the current event says beyond its record, which is the last of list.
func (c *collector) describe(list *trace.List) (err error) {
	if c.has(argRawPid) {
		if err := c.noteRank(); err != nil {
			return err
		}
	}
	if c.has(argCollective) && c.describesCollectives() {
		if err := c.trace.DescribeCollective(list, c.collective()); err != nil {
			return err
		}
	}
	if c.hasSize() {
		list.SetSize(max(c.Int(c.span(argBytes)), 0))
	}
	if c.hasNode() {
		if c.lastNode, err = c.node(); err != nil {
			return err
		}
		list.SetNode(c.lastNode)
	}
	c.lastDetail, err = c.detail()
	if c.lastDetail != 0 {
		list.SetDetail(c.lastDetail)
	}
	return err
}

// hasSize reports whether the current event is a copy or a memset that states its size.
func (c *collector) hasSize() bool { return c.role == device && c.has(argBytes) }

// detail returns the current event's number for trace.List.SetDetail.
func (c *collector) detail() (uint32, error) {
	switch {
	case c.role == operator && c.has(argShapes):
		return c.inputs()
	case c.role == launch && c.has(argKernel):
		name, err := c.name(c.span(argKernel))
		return name + 1, err
	case c.role == unplaced:
		return c.tag(), nil
	}
	return 0, nil
}

// inputs returns the number of the current operator's inputs.
func (c *collector) inputs() (uint32, error) {
	shapes, types := c.text(argShapes), c.text(argTypes)
	if c.needsValues() {
		types = withValues(types, c.text(argValues))
	}
	key := c.pairKey(shapes, types)
	if id, ok := c.inputIDs[string(key)]; ok {
		return id, nil
	}
	var id uint32
	if in := parseInputs(shapes, types); in.Shapes != "" {
		var err error
		if id, err = c.trace.InternInputs(in); err != nil {
			return 0, err
		}
	}
	return id, remember(c, c.inputIDs, string(key), id)
}

// needsValues reports whether the current event is an operator of PyTorch's own attention that
// states the values of its scalars.
func (c *collector) needsValues() bool {
	name := c.text(fieldName)
	return c.has(argValues) && bytes.HasPrefix(name, []byte("aten::_")) &&
		bytes.Contains(name, []byte("_attention"))
}

// withValues adds the value of each scalar to its type, as trace.Inputs describes.
// The arguments and the result are lists in JSON.
func withValues(types, values []byte) []byte {
	var typeList, valueList []string
	if json.Unmarshal(types, &typeList) != nil || json.Unmarshal(values, &valueList) != nil {
		return types
	}
	for i, value := range valueList[:min(len(valueList), len(typeList))] {
		if typeList[i] == "Scalar" && value != "" {
			typeList[i] += "=" + value
		}
	}
	joined, _ := json.Marshal(typeList) // A list of strings cannot fail.
	return joined
}

// parseInputs returns the zero value if shapes is not a list of something.
func parseInputs(shapes, types []byte) (in trace.Inputs) {
	parsed, arguments := trace.ParseShapes(shapes)
	if arguments == 0 {
		return in
	}
	in.Shapes = parsed
	_ = json.Unmarshal(types, &in.Types) // they may be absent
	return in
}

// tag returns the number of the current event's tag.
func (c *collector) tag() uint32 {
	hint := c.text(argHint)
	if size := len(c.category) + len(hint); size == 0 || size > longestTag {
		return 0
	}
	number, ok := c.tagIDs[tag{c.category, string(hint)}]
	if !ok && len(c.tagIDs) < mostTags {
		number = c.tags.number(tag{c.category, jsonscan.Text(hint)})
		c.tagIDs[tag{c.category, string(hint)}] = number
	}
	return number
}

const modulePrefix = "nn.Module: "

// isModule reports whether the current frame is a module's, as "nn.Module: Linear_3" is.
func (c *collector) isModule() bool {
	name := c.text(fieldName)
	return len(name) > len(modulePrefix) && string(name[:len(modulePrefix)]) == modulePrefix
}

func (c *collector) addModule() (err error) {
	start, hasStart := c.Nanoseconds(c.span(fieldTs))
	dur, hasDur := c.Nanoseconds(c.span(fieldDur))
	if !hasStart || !hasDur {
		return nil
	}
	class := c.span(fieldName)
	class.Start += int32(len(modulePrefix))
	if before, ok := bytes.CutSuffix(bytes.TrimRight(c.Bytes(class), "0123456789"), []byte("_")); ok {
		class.End = class.Start + int32(len(before))
	}
	r := trace.Record{Start: start, Dur: dur}
	if r.Name, err = c.name(class); err != nil {
		return err
	}
	track, err := c.track()
	if err != nil {
		return err
	}
	r.Place(trace.Module, track)
	c.part.Modules.Add(r)
	return c.trace.Budget.TakeSpillable(trace.EventCost)
}

// elementBytes are the sizes of PyTorch's scalar types, by the names that a collective has for
// them.
var elementBytes = map[string]int64{
	"Bool": 1, "Byte": 1, "Char": 1, "QInt8": 1, "QUInt8": 1, "Float4_e2m1fn_x2": 1,
	"Float8_e4m3fn": 1, "Float8_e4m3fnuz": 1, "Float8_e5m2": 1, "Float8_e5m2fnuz": 1,
	"Float8_e8m0fnu": 1,
	"Short":          2, "UInt16": 2, "Half": 2, "BFloat16": 2,
	"Int": 4, "UInt32": 4, "QInt32": 4, "Float": 4, "ComplexHalf": 4,
	"Long": 8, "UInt64": 8, "Double": 8, "ComplexFloat": 8,
	"ComplexDouble": 16,
}

// collective returns what the current event says about its communication.
func (c *collector) collective() trace.Collective {
	size := elementBytes[string(c.text(argElementType))]
	return trace.Collective{
		Name: jsonscan.Text(c.text(argCollective)), Group: jsonscan.Text(c.text(argGroup)),
		Bytes: size * c.Int(c.span(argInCount)), GroupSize: int(c.Int(c.span(argGroupSize))),
	}
}
