"""Profile a small language model, and time PyTorch's own gzip and table of the profile.

live_profile.py BYTES TRACE.json.gz REPORT.json

The model runs on the CPU until its trace is about BYTES long. As in vLLM, Python
stacks are recorded, the export is to a .gz, and the table follows it.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn, profiler

VOCABULARY, WIDTH, HEADS, LAYERS, CONTEXT = 512, 96, 3, 6, 12


class Layer(nn.Module):
    """Attention and a feed-forward network, each on a residual branch."""

    def __init__(self) -> None:
        super().__init__()
        self.before_attention = nn.LayerNorm(WIDTH)
        self.projections = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in "qkv")
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 2 * WIDTH),
            nn.GELU(),
            nn.Linear(2 * WIDTH, WIDTH),
        )

    def forward(self, state: Tensor) -> Tensor:
        normal = self.before_attention(state)
        query, key, value = [
            project(normal).view(1, CONTEXT, HEADS, -1).permute(0, 2, 1, 3)
            for project in self.projections
        ]
        heads = nn.functional.scaled_dot_product_attention(
            query, key, value, is_causal=True
        )
        state = state + self.merge(heads.permute(0, 2, 1, 3).reshape(state.shape))
        result: Tensor = state + self.feed_forward(state)
        return result


def generate(model: nn.Module, steps: int) -> Any:
    """Return the stopped profiler of so many steps of greedy decoding."""
    window = torch.arange(CONTEXT)
    cpu = [profiler.ProfilerActivity.CPU]
    with torch.no_grad(), profiler.profile(activities=cpu, with_stack=True) as live:
        for _ in range(steps):
            with profiler.record_function("decode"):
                scores = model(window[None])
                window = window.roll(-1)
                window[-1] = scores[0, -1].argmax()
    return live


def steps_for(model: nn.Module, size: int) -> int:
    trial = 4
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trial.json")
        generate(model, trial).export_chrome_trace(str(trace))
        return max(round(size * trial / trace.stat().st_size), 1)


@dataclass
class Clock:
    """Nanoseconds."""

    wall: int = 0
    cpu: int = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        wall, cpu = time.perf_counter_ns(), time.process_time_ns()
        yield
        self.wall += time.perf_counter_ns() - wall
        self.cpu += time.process_time_ns() - cpu


def export(live: Any, path: str) -> tuple[Clock, Clock]:
    """Export to a .gz, and return the time of writing the JSON and of zipping it.

    PyTorch does both in one call, and only the second is work that aftertrace
    takes over. So the inner call that writes the JSON is timed, and taken off.
    """
    whole, plain = Clock(), Clock()
    write_json = live.profiler.export_chrome_trace

    def timed_write(*args: Any, **kwargs: Any) -> None:
        with plain.running():
            write_json(*args, **kwargs)

    live.profiler.export_chrome_trace = timed_write
    with whole.running():
        live.export_chrome_trace(path)
    if plain.wall == 0:
        sys.exit(
            "this PyTorch exports in a way that cannot be timed in parts: use 2.14"
        )
    return plain, Clock(whole.wall - plain.wall, whole.cpu - plain.cpu)


def main(size: int, trace: str, report: Path) -> None:
    torch.manual_seed(1)
    torch.set_num_threads(1)
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH),
        *(Layer() for _ in range(LAYERS)),
        nn.Linear(WIDTH, VOCABULARY),
    )
    live = generate(model, steps_for(model, size))
    plain, zipping = export(live, trace)
    table = Clock()
    with table.running():
        rows = live.key_averages()
        print(rows.table(sort_by="self_cuda_time_total"))
    operators = {
        row.key: {"calls": row.count, "ns": round(row.cpu_time_total * 1000)}
        for row in rows
        if row.key.startswith("aten::")
    }
    clocks = {"export": asdict(plain), "gzip": asdict(zipping), "table": asdict(table)}
    report.write_text(json.dumps({**clocks, "operators": operators}))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
