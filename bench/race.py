"""One case, from start to finish: check every contestant's answer, then time them in turns."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import lanewise as lw
from lanewise import _native

from .answer import Answer, NoAnswerError, layout_fault, require_right
from .binding import RefusedError
from .cases import Case
from .forms import every_form, right_forms
from .operation import Array, lanewise_function, outputs
from .peers import Peer, as_posed_to
from .problem import Problem, pose
from .results import FLOOR, FUSED, PeerTime, Result
from .tensors import plan_run, stored, unwritten_like
from .timing import Run, fastest, time_rounds


def race(case: Case, peers: Mapping[str, Peer], rounds: int) -> Result:
    """Time lanewise, the memory floor and each peer that can do the case."""
    try:
        # The same data on every run, so that a failure can be repeated.
        problem = pose(case, np.random.default_rng(0))
        answer = Answer(problem.operations, *problem.inputs)
    except RefusedError as refusal:
        return Result(case, "skipped", str(refusal))
    except MemoryError:
        return Result(case, "skipped", "too large for this machine's memory")

    try:
        ours = _lanewise_runs(problem, answer, fuse=not case.is_single)
    except NoAnswerError as error:
        return Result(case, "failed", str(error))

    theirs, chosen, left_out = {}, {}, {}
    for name, peer in peers.items():
        try:
            forms = _right_forms(peer, as_posed_to(name, problem), answer)
        except NoAnswerError as error:
            left_out[name] = str(error)
        else:
            chosen[name] = fastest(forms)
            theirs[name] = forms[chosen[name]]

    seconds = time_rounds(ours | theirs, rounds)
    peer_times = {name: PeerTime(seconds.pop(name), form) for name, form in chosen.items()}
    return Result(case, "timed", seconds=seconds, peers=peer_times, left_out=left_out)


def _fault(problem: Problem, answer: Answer, arrays: list[Array], *, peer: bool) -> str | None:
    fault = answer.fault(arrays, peer=peer)
    return fault or (layout_fault(arrays, problem.whole) if problem.must_be_dense else None)


def _right_forms(peer: Peer, problem: Problem, answer: Answer) -> dict[str, Run]:
    def fault(result: Any) -> str | None:
        return _fault(problem, answer, [peer.to_numpy(y) for y in outputs(result)], peer=True)

    forms = every_form(peer.FORMS, problem.operations)
    return dict(right_forms(forms, partial(peer.prepare, inputs=problem.inputs), fault))


def _lanewise_runs(problem: Problem, answer: Answer, *, fuse: bool) -> dict[str, Run]:
    def check(contestant: str, result: Any) -> None:
        require_right(contestant, _fault(problem, answer, stored(result), peer=False))

    function, inputs = lanewise_function(problem.operations), problem.for_lanewise()
    result = function(*inputs)
    check("the direct call", result)

    plan = lw.configure(function, *inputs)
    buffers = unwritten_like(result)
    out: Any = buffers if isinstance(result, tuple) else buffers[0]
    runs: dict[str, Run] = {
        "plan": plan_run(plan, inputs, out),
        "call": partial(function, *inputs),
    }
    runs["plan"]()
    check("the plan", out)
    if fuse:
        runs[FUSED] = partial(lw.fuse(function), *inputs)
        check("the fused function", runs[FUSED]())
    return runs | {FLOOR: _floor(problem.bytes_read, sum(buffer.nbytes for buffer in buffers))}


def _floor(bytes_read: int, bytes_written: int) -> Run:
    """The fastest way to read and to write so many bytes."""
    source, sink = np.ones(bytes_read, np.uint8), np.ones(bytes_written, np.uint8)
    runs: dict[str, Run] = {
        f"{threaded=} {streaming=}": partial(
            _native.memory_floor, source, sink, threaded, streaming
        )
        for threaded, streaming in product((False, True), repeat=2)
    }
    return runs[fastest(runs)]
