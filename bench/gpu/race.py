"""One case on a GPU: check every contestant's answer, then time them in turns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

import lanewise as lw

from ..answer import NoAnswerError, require_right
from ..cases import Case
from ..data import make_input_in_parallel
from ..forms import describe_error, right_forms
from ..operation import Array, Kernel, Operation, RefusedError, bind_steps, chain
from ..peers import COMPILED, Forms
from ..results import FLOOR, MODES, PeerTime, Result
from ..tensors import operand, stored, unwritten_like
from ..timing import Run
from .arena import Arena
from .floor import Floor
from .sample import SampledAnswer
from .timing import Queued, time_queued

if TYPE_CHECKING:
    from .torch_device import TorchDevice

# The turns that each of PyTorch's forms gets before the fastest is chosen.
_TRIAL_ROUNDS = 2


def race(case: Case, arena: Arena, floor: Floor, rounds: int) -> Result:
    """Time lanewise and the arena's peers. No contestant's error escapes."""
    try:
        return _race(case, arena, floor, rounds)
    except RefusedError as refusal:
        return Result(case, "skipped", str(refusal))
    except MemoryError:
        return Result(case, "skipped", "too large for the device's memory, or the host's")
    except Exception as error:
        return Result(case, "failed", describe_error(error))
    finally:
        if arena.torch:
            # After a fault CUDA refuses every call. That is reported when PyTorch next races.
            with suppress(RuntimeError):
                arena.torch.release_memory()


def _race(case: Case, arena: Arena, floor: Floor, rounds: int) -> Result:
    # The same data on every run, so that a failure can be repeated.
    rng = np.random.default_rng(0)
    operations = bind_steps(case, rng, arena.device.id)
    x = make_input_in_parallel(operations[0], rng)
    answer = SampledAnswer(operations, x, rng)
    contestants, result_bytes = _lanewise_contestants(arena, operations, x, answer)

    chosen, left_out = {}, {}
    if arena.torch:
        entries = _TorchEntries(arena.torch, operations, x, answer)
        for peer in arena.peers:
            try:
                chosen[peer], contestants[peer] = entries.enter(peer)
            except Exception as error:
                left_out[peer] = describe_error(error)

    seconds, errors = time_queued(contestants, rounds)
    for mode in MODES:
        if mode in errors:
            raise NoAnswerError(f"timing the {mode}: {errors[mode]}")
    peers = {p: PeerTime(seconds.pop(p), form) for p, form in chosen.items() if p in seconds}
    seconds[FLOOR] = floor.seconds(x.nbytes + result_bytes)
    return Result(case, "timed", seconds=seconds, peers=peers, left_out=left_out | errors)


def _lanewise_contestants(
    arena: Arena, operations: Sequence[Operation], x: Array, answer: SampledAnswer
) -> tuple[dict[str, Queued], int]:
    """The plan and the direct call, both checked, and the size of their result."""
    source = operand(x, operations[0].coding)
    tensor = arena.upload(source)
    call = partial(chain([_resident(each, arena).lanewise_kernel() for each in operations]), tensor)
    result = call()
    require_right("the direct call", answer.fault(stored(result)))

    function = chain([operation.lanewise_kernel() for operation in operations])
    info = lw.TensorInfo.of(source)
    plan = lw.configure(function, info, device=arena.device.id, tune=arena.tune)
    buffers = tuple(map(arena.upload, unwritten_like(result)))
    out: Any = buffers if isinstance(result, tuple) else buffers[0]
    plan.run(tensor, out=out)
    require_right("the plan", answer.fault(stored(out)))

    contestants = {
        "plan": Queued(lambda: plan.run(tensor, out=out), arena.wait),
        "call": Queued(call, arena.wait),
    }
    return contestants, sum(buffer.nbytes for buffer in buffers)


def _resident(operation: Operation, arena: Arena) -> Operation:
    """The operation with its arrays on the device, or a direct call would upload them each time."""
    arguments = {
        name: arena.upload(value) if isinstance(value, np.ndarray) else value
        for name, value in operation.arguments.items()
    }
    return replace(operation, arguments=arguments)


class _TorchEntries:
    """PyTorch's contestants in one case, which share an input and a trial of the forms."""

    def __init__(
        self, torch: TorchDevice, operations: Sequence[Operation], x: Array, answer: SampledAnswer
    ) -> None:
        self._torch, self._operations, self._x = torch, operations, x
        self._fault = partial(answer.fault, peer=True, download=torch.download)

    def enter(self, peer: str) -> tuple[str, Queued]:
        """The form that a peer races with, by name and ready to launch."""
        if peer == COMPILED:
            # Compiling takes seconds, so it stops at the first form that comes out right.
            name, run = next(right_forms(self._ranked_forms, self._compiled, self._fault))
        else:
            name, kernel = next(iter(self._ranked_forms.items()))
            run = self._eager(kernel)
        return name, Queued(run, self._torch.wait)

    @cached_property
    def _input(self) -> Any:
        return self._torch.upload(self._x)

    @cached_property
    def _ranked_forms(self) -> Forms:
        """The forms that are right when run eagerly, fastest first."""
        forms = self._torch.forms(self._operations)
        right = right_forms(forms, self._eager, self._fault)
        trials = {name: Queued(run, self._torch.wait) for name, run in right}
        if len(trials) == 1:
            return {name: forms[name] for name in trials}
        seconds, _ = time_queued(trials, _TRIAL_ROUNDS)
        ranking = sorted(trials, key=lambda name: seconds.get(name, math.inf))
        return {name: forms[name] for name in ranking}

    def _eager(self, kernel: Kernel) -> Run:
        return partial(kernel, self._input)

    def _compiled(self, kernel: Kernel) -> Run:
        return partial(self._torch.compile(kernel), self._input)
