"""Times commands, and holds their results against each other."""

import hashlib
import statistics
import subprocess
import tempfile
import time
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Optional

Command = list[str]


class Mismatch(Exception):
    """Two tools gave different results, so their times may not be compared."""


@dataclass
class Cost:
    runs: list[float]  # seconds
    peak_megabytes: float

    @property
    def seconds(self) -> float:
        return min(self.runs)

    def median_ratio(self, other: "Cost") -> float:
        """Where cores slow down by turns, the best run favours what needs only one of them."""
        return statistics.median(mine / theirs for mine, theirs in zip(self.runs, other.runs))


def cost_of(command: Command) -> Cost:
    """One run, with the output discarded."""
    # A child of this process would count Python's memory as its own, so time(1) stands between.
    measured = ["time", "--format=%M", *command]
    start = time.perf_counter()
    done = subprocess.run(measured, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return Cost([time.perf_counter() - start], int(done.stderr.split()[-1]) * 1024 / 1e6)


def best_costs(commands: list[Command], runs: int) -> list[Cost]:
    """The commands take turns, so that a busy moment of the machine favours none."""
    rounds = [[cost_of(command) for command in commands] for _ in range(runs)]
    return [
        Cost([cost.seconds for cost in costs], max(cost.peak_megabytes for cost in costs))
        for costs in zip(*rounds)
    ]


def lines_of(command: Command) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as messages:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages) as process:
            yield from process.stdout or ()
        if process.returncode:
            messages.seek(0)
            raise subprocess.CalledProcessError(process.returncode, command, None, messages.read())


def digest_of(command: Command) -> bytes:
    digest = hashlib.sha256()
    for line in lines_of(command):
        digest.update(line)
    return digest.digest()


def words_of_samples(command: Command) -> Iterator[list[bytes]]:
    """A callchain's lines, and the line that closes it, belong to the sample above them."""
    words: list[bytes] = []
    in_chain = False
    for line in lines_of(command):
        continues = in_chain or line.startswith((b"\t", b"\n"))
        in_chain = line.startswith(b"\t")
        if words and not continues:
            yield words
            words = []
        # A frame counts by its address: perf leaves some PLT stubs unnamed.
        words += line.split()[: 1 if in_chain else None]
    if words:
        yield words


class Samples:
    """Hashes of what `script -F tid,...` prints, by thread: the first words, and the whole."""

    def __init__(self, command: Command, leading_words: Optional[int]):
        self.heads: dict[bytes, array[int]] = defaultdict(lambda: array("q"))
        self.wholes: dict[bytes, array[int]] = defaultdict(lambda: array("q"))
        for words in words_of_samples(command):
            self.heads[words[0]].append(hash(tuple(words[:leading_words])))
            self.wholes[words[0]].append(hash(tuple(words)))
        self.count = sum(map(len, self.heads.values()))

    def agreement(self, other: "Samples") -> str:
        """Each thread must have the same samples in the same order. Stacks may differ."""
        if not self.count:
            raise Mismatch("there are no samples to compare")
        if self.heads != other.heads:
            raise Mismatch(f"its {other.count:,} samples are not ptsynth's {self.count:,}")
        pairs = (zip(mine, other.wholes[tid]) for tid, mine in self.wholes.items())
        differing = sum(a != b for thread in pairs for a, b in thread)
        note = f", {differing:,} with other stacks" if differing else ""
        return f"same {self.count:,} samples{note}"
