"""What a run found, and its summary."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from .cases import FAMILIES, Case

# lanewise is timed through `plan.run(x, out=y)` and through direct calls, and on a chain also
# through a function under `lanewise.fuse`.
FUSED = "fused"
MODES = ("plan", "call", FUSED)
FLOOR = "floor"


@dataclass(frozen=True)
class PeerTime:
    seconds: float
    form: str


@dataclass(frozen=True)
class Result:
    """One case's outcome. Only a timed case has times; the others have a reason."""

    case: Case
    status: Literal["timed", "skipped", "failed"]
    reason: str | None = None
    # For each mode that was timed, and for "floor".
    seconds: dict[str, float] = field(default_factory=dict)
    peers: dict[str, PeerTime] = field(default_factory=dict)
    # Why each of the other peers did not race.
    left_out: dict[str, str] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        return {**asdict(self), "case": self.case.record()}

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=lambda name: self.peers[name].seconds, default=None)

    @property
    def ratios(self) -> dict[str, float]:
        """The best peer's time over ours in each mode; empty if no peer raced."""
        return self.ratios_to(None)

    def ratios_to(self, baseline: str | None) -> dict[str, float]:
        """The same for any baseline: a peer's name, "floor", or None for the best peer."""
        if baseline == FLOOR and self.seconds:
            theirs = self.seconds[FLOOR]
        elif (peer := baseline or self.best_peer) in self.peers:
            theirs = self.peers[peer].seconds
        else:
            return {}
        return {mode: theirs / self.seconds[mode] for mode in MODES if mode in self.seconds}


@dataclass(frozen=True)
class Summary:
    cases: int
    geometric_mean: float
    worst_ratio: float
    worst_case: str


def by_family(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The timed results of each family of types that has any."""
    timed = [result for result in results if result.status == "timed"]
    groups = {family: [r for r in timed if r.case.family == family] for family in FAMILIES}
    return {family: members for family, members in groups.items() if members}


def by_length(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The timed results of single operators and of chains, where there are any."""
    timed = [result for result in results if result.status == "timed"]
    groups = {
        "single": [result for result in timed if result.case.is_single],
        "chains": [result for result in timed if not result.case.is_single],
    }
    return {name: members for name, members in groups.items() if members}


def modes_for(cases: Iterable[Case]) -> tuple[str, ...]:
    """The modes that a table of these cases needs columns for."""
    return MODES[:-1] if all(case.is_single for case in cases) else MODES


def summarize(results: Sequence[Result], baseline: str | None = None) -> dict[str, Summary]:
    """A summary for each mode, over the cases that have both it and the baseline."""
    summaries = {}
    for mode in MODES:
        if raced := [result for result in results if mode in result.ratios_to(baseline)]:
            ratios = [result.ratios_to(baseline)[mode] for result in raced]
            mean, worst = statistics.geometric_mean(ratios), min(ratios)
            summaries[mode] = Summary(len(raced), mean, worst, raced[ratios.index(worst)].case.name)
    return summaries
