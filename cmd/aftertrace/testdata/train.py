"""Profile a small model as users do, and keep the table that PyTorch prints: train.py DUMPS TABLES."""

import sys
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile, tensorboard_trace_handler


def record(dumps: str, tables: Path, name: str, use_gzip: bool) -> None:
    model = torch.nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    handler = tensorboard_trace_handler(dumps, worker_name=name, use_gzip=use_gzip)
    # No stacks: with them, PyTorch 2.14 takes the time of Python frames out of Self CPU.
    with profile(activities=[ProfilerActivity.CPU], on_trace_ready=handler) as profiler:
        for _ in range(3):
            with torch.profiler.record_function("one step"):
                model(torch.randn(2, 8, 32)).sum().backward()
                optimizer.step()
    table = profiler.key_averages().table(sort_by="self_cuda_time_total", row_limit=100)
    (tables / f"{name}.txt").write_text(table)


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]), "plain", use_gzip=False)
    record(sys.argv[1], Path(sys.argv[2]), "zipped", use_gzip=True)
