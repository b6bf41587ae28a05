"""Runs Debian's db_bench, with the settings that RocksDB's guides to tuning advise."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from programs import BenchmarkError

TUNING = (
    "--bloom_bits=10",
    f"--cache_size={4 << 30}",  # Holds the whole table, as Nyala's does.
    "--compression_type=lz4",
    "--level_compaction_dynamic_level_bytes=1",
    f"--bytes_per_sync={1 << 20}",
)


@dataclass(frozen=True)
class RocksDb:
    directory: Path
    rows: int
    key_bytes: float
    value_bytes: float
    batch_rows: int

    def run(self, benchmarks: str, *options: str) -> str:
        os.sync()
        sizes = [f"--num={self.rows}", f"--key_size={self.key_bytes:.0f}", f"--value_size={self.value_bytes:.0f}"]
        command = ["db_bench", f"--db={self.directory}", f"--benchmarks={benchmarks}", "--seed=1", *TUNING, *sizes]
        command += [f"--batch_size={self.batch_rows}", f"--use_existing_db={int(self.directory.exists())}", *options]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        if finished.returncode != 0:
            raise BenchmarkError(f"{' '.join(command)} failed: {finished.stderr[-1000:]}")
        return finished.stdout

    def rate(self, benchmarks: str, count: int, *options: str) -> float:
        """Of the last of the benchmarks, which must do `count` operations, and find every key that it reads."""
        output = self.run(benchmarks, *options)
        for warning in re.findall(r"^WARNING: (.*)", output, re.MULTILINE):
            print(f"db_bench warns: {warning}")
        name = benchmarks.rpartition(",")[2]
        result = re.search(rf"^{name}\s*:.* (\d+) ops/sec .* (\d+) operations(?:.*\((\d+) of)?", output, re.MULTILINE)
        if not result or int(result[2]) != count or int(result[3] or count) != count:
            raise BenchmarkError(f"db_bench did not report {count} operations:\n{output}")
        return float(result[1])
