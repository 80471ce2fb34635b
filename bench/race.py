"""One case, from start to finish: check every contestant's answer, then time them in turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import lanewise as lw
from lanewise import _native

from .answer import Answer, NoAnswerError, require_right
from .cases import Case
from .data import make_input
from .forms import every_form, right_forms
from .operation import Array, Operation, RefusedError, bind_steps, chain, outputs
from .peers import Peer
from .results import PeerTime, Result
from .tensors import operand, stored, unwritten_like
from .timing import Run, fastest, time_rounds


def race(case: Case, peers: Mapping[str, Peer], rounds: int) -> Result:
    """Time lanewise, the memory floor and each peer that can do the case."""
    # The same data on every run, so that a failure can be repeated.
    rng = np.random.default_rng(0)
    try:
        operations = bind_steps(case, rng)
    except RefusedError as refusal:
        return Result(case, "skipped", str(refusal))
    try:
        x = make_input(operations[0], rng)
        answer = Answer(operations, x)
    except MemoryError:
        return Result(case, "skipped", "too large for this machine's memory")

    try:
        ours = _lanewise_runs(operations, x, answer)
    except NoAnswerError as error:
        return Result(case, "failed", str(error))

    theirs, chosen, left_out = {}, {}, {}
    for name, peer in peers.items():
        try:
            forms = _right_forms(peer, operations, x, answer)
        except NoAnswerError as error:
            left_out[name] = str(error)
        else:
            chosen[name] = fastest(forms)
            theirs[name] = forms[chosen[name]]

    seconds = time_rounds(ours | theirs, rounds)
    peer_times = {name: PeerTime(seconds.pop(name), form) for name, form in chosen.items()}
    return Result(case, "timed", seconds=seconds, peers=peer_times, left_out=left_out)


def _right_forms(
    peer: Peer, operations: Sequence[Operation], x: Array, answer: Answer
) -> dict[str, Run]:
    def fault(result: Any) -> str | None:
        return answer.fault([peer.to_numpy(y) for y in outputs(result)], peer=True)

    forms = every_form(peer.FORMS, operations)
    return dict(right_forms(forms, partial(peer.prepare, x=x), fault))


def _lanewise_runs(operations: Sequence[Operation], x: Array, answer: Answer) -> dict[str, Run]:
    function = chain([operation.lanewise_kernel() for operation in operations])
    source = operand(x, operations[0].coding)
    result = function(source)
    require_right("the direct call", answer.fault(stored(result)))

    plan = lw.configure(function, source)
    buffers = unwritten_like(result)
    out: Any = buffers if isinstance(result, tuple) else buffers[0]
    plan.run(source, out=out)
    require_right("the plan", answer.fault(stored(out)))

    return {
        "plan": lambda: plan.run(source, out=out),
        "call": partial(function, source),
        "floor": _floor(x, sum(buffer.nbytes for buffer in buffers)),
    }


def _floor(x: Array, result_bytes: int) -> Run:
    """The fastest way to read the input and write a result's worth of bytes."""
    source, sink = x.reshape(-1).view(np.uint8), np.ones(result_bytes, np.uint8)
    runs: dict[str, Run] = {
        f"{threaded=} {streaming=}": partial(
            _native.memory_floor, source, sink, threaded, streaming
        )
        for threaded, streaming in product((False, True), repeat=2)
    }
    return runs[fastest(runs)]
