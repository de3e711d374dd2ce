"""The benchmark's own recordings, which are simulated.

Single-stepping is slow, so each workload is stepped for a short while, and that run is played
through the model of the hardware many times over, each time as a new process.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

SOURCE = Path(__file__).resolve().with_name("workload.c")
MOST_STEPPED = 500_000

# A recording's name, its workload, and how it is recorded.
WORKLOADS = {
    "compress": ("compress", ""),
    "library": ("library", ""),
    "interpret": ("interpret", ""),
    "threads": ("threads", "--cpus 4 --cyc --time-slice 50000"),
    "pebs": ("library", "--pebs instructions:5003"),
}


@dataclass
class Recording:
    path: Path
    symfs: Optional[Path] = None

    @property
    def arguments(self) -> list[str]:
        return ["-i", str(self.path), *(["--symfs", str(self.symfs)] if self.symfs else [])]


def is_stale(made: Path, *sources: Path) -> bool:
    return not made.exists() or any(made.stat().st_mtime < s.stat().st_mtime for s in sources)


def make(name: str, instructions: int, recorder: Path, folder: Path) -> Recording:
    """Records a workload, unless the folder has that recording from an earlier call."""
    program = folder / "workload"
    if is_stale(program, SOURCE):
        flags = ["-O2", "-g", "-D_GNU_SOURCE", "-pthread", "-Wl,-z,now"]
        subprocess.run(["cc", *flags, str(SOURCE), "-o", str(program)], check=True)

    data = folder / f"{name}-{instructions}.data"
    if is_stale(data, program, recorder):
        stepped = min(instructions, MOST_STEPPED)
        rounds = round(instructions / stepped)
        print(f"recording {name}: {stepped:,} instructions, {rounds} times over", file=sys.stderr)
        workload, options = WORKLOADS[name]
        partial = data.with_suffix(".partial")
        command = [str(recorder), "-q", "-o", str(partial), "--start", "work", *options.split()]
        command += ["--limit", str(stepped), "--repeat", str(rounds), str(program), workload]
        subprocess.run(command, check=True)
        partial.rename(data)
    return Recording(data)
