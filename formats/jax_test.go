package formats_test

import (
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/aftertrace/aftertrace/formats"
)

type plane struct {
	name  string
	lines []line
}

type line struct {
	name  string
	start uint64 // nanoseconds
	spans []span
}

// A span's times are microseconds from the start of its line.
type span struct {
	name        string
	offset, dur float64
}

func number(field protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value))
}

func message(field protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), content))
}

// xspace encodes planes as XLA does: each event refers to a name that follows the lines.
func xspace(planes ...plane) (encoded string) {
	for _, p := range planes {
		content, names, id := number(1, 1)+message(2, p.name), "", uint64(0)
		for _, l := range p.lines {
			events := ""
			for _, s := range l.spans {
				id++
				stat := message(4, number(1, 3)+"\x11\x00\x00\x00\x00\x00\x00\xf0\x3f")
				events += message(4, number(1, id)+number(2, uint64(s.offset*1e6))+number(3, uint64(s.dur*1e6))+stat)
				name := message(2, s.name)
				if l.name == "XLA Ops" {
					name = message(2, "%"+s.name+" = f32[8] op()") + message(4, s.name)
				}
				names += message(4, number(1, id)+message(2, number(1, id)+name))
			}
			content += message(3, message(2, l.name)+number(3, l.start)+events)
		}
		encoded += message(1, content+names)
	}
	return encoded
}

var (
	gpuPlane = plane{"/device:GPU:0", []line{
		{"Stream #7(Compute)", 5000, []span{{"gemm", 0, 4}, {"gemm", 5, 2.5}}},
		{"Stream #8(MemcpyH2D)", 1000, []span{{"MemcpyH2D", 0, 1}}},
		{"XLA Ops", 5000, []span{{"dot", 0, 8}}},
	}}
	hostPlane = plane{"/host:CPU", []line{{"python", 0, []span{{"$train.py:9 step", 0, 30}, {"PjitFunction(step)", 1, 20}, {"Execute", 2, 5}}}}}
	gpuXSpace = xspace(gpuPlane, hostPlane) + message(4, "node")
	gpuRows   = []string{"gemm x2 dev 6.5/6.5", "MemcpyH2D x1 dev 1/1", "PjitFunction(step) x1 cpu 15/20", "Execute x1 cpu 5/5"}

	// As JAX writes it: no categories, unsorted, and an empty object at the end.
	jaxJSON = `{"displayTimeUnit": "ns", "traceEvents": ` + array(
		bare("gemm", 1, 7, 10, 2.5), bare("gemm", 1, 7, 5, 4), bare("MemcpyH2D", 1, 8, 1, 1), bare("dot", 1, 9, 5, 8),
		bare("Execute", 7, 1, 2, 5), bare("$train.py:9 step", 7, 1, 0, 30), bare("PjitFunction(step)", 7, 1, 1, 20),
		label("process", 1, 0, "/device:GPU:0"), label("thread", 1, 7, "Stream #7(Compute)"), label("thread", 1, 8, "Stream #8(MemcpyH2D)"),
		label("thread", 1, 9, "XLA Ops"), label("process", 7, 0, "/host:CPU"), "{}") + "}"
)

func TestJAXOnAGPU(t *testing.T) {
	for format, trace := range map[string]string{"xplane": gpuXSpace, "jax": jaxJSON} {
		table := tableOf(t, trace)
		wantRows(t, table, gpuRows...)
		if wantCodes(t, table); table.Format != format || *table.SelfDevice != 7500 {
			t.Errorf("got %d ns in format %s, want %s", *table.SelfDevice, table.Format, format)
		}
	}
	if o := readNamed(t, "", gpuXSpace, formats.Options{}).Origin; o.Producer != "jax" || o.Host != "node" || o.Device != "GPU" {
		t.Errorf("got %+v", o)
	}
}

func TestJAXOnATPU(t *testing.T) {
	asXSpace := xspace(plane{"/device:TPU:0", []line{
		{"Steps", 0, []span{{"0", 0, 9000}}},
		{"XLA Modules", 0, []span{{"jit_step", 0, 9000}}},
		{"XLA Ops", 0, []span{{"while", 0, 5000}, {"call", 10, 60}, {"fusion", 20, 40}, {"fusion", 100, 30}, {"copy", 5000, 5}}},
	}}, plane{"/device:TPU:1", []line{{"XLA Ops", 0, []span{{"fusion", 20, 1}}}}})
	asJSON := array(
		label("process", 1, 0, "/device:TPU:0"), label("thread", 1, 1, "XLA Modules"), label("thread", 1, 2, "XLA Ops"),
		label("process", 2, 0, "/device:TPU:1"), label("thread", 2, 2, "XLA Ops"), bare("jit_step", 1, 1, 0, 9000),
		bare("while", 1, 2, 0, 5000), bare("call", 1, 2, 10, 60), bare("fusion", 1, 2, 20, 40), bare("fusion", 1, 2, 100, 30), bare("copy", 1, 2, 5000, 5), bare("fusion", 2, 2, 20, 1))
	for _, trace := range []string{asXSpace, asJSON} {
		table := tableOf(t, trace)
		wantRows(t, table, "while x1 dev 4910/5000", "fusion x3 dev 71/71", "call x1 dev 20/60", "copy x1 dev 5/5")
		if wantCodes(t, table); *table.SelfDevice != 5_006_000 {
			t.Errorf("got %d ns", *table.SelfDevice)
		}
	}
}

func TestDeviceLinesThatDoNotCountAreReported(t *testing.T) {
	for _, trace := range []string{
		xspace(plane{"/device:TPU:0", []line{{"XLA Modules", 0, []span{{"jit_step", 0, 9}}}}}, hostPlane),
		array(label("process", 1, 0, "/device:TPU:0"), label("thread", 1, 1, "XLA Modules"), bare("jit_step", 1, 1, 0, 9)),
	} {
		wantFinding(t, tableOf(t, trace), "no_device_events", `"/device:TPU:0 XLA Modules"`)
	}
}

func TestXPlaneFindings(t *testing.T) {
	wantCodes(t, tableOf(t, xspace(plane{"/device:GPU:0", nil}, hostPlane)))
	wantFinding(t, tableOf(t, xspace(plane{"/host:CPU", nil})), "empty")
	wantFinding(t, tableOf(t, gpuXSpace+"\x00\x00garbage"), "corrupt", "XPlane")
	cut := tableOf(t, gpuXSpace[:len(xspace(gpuPlane))+10])
	wantRows(t, cut, gpuRows[:2]...)
	wantFinding(t, cut, "truncated")
}
