"""One case on a GPU: check every contestant's answer, then time them in turns."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

import lanewise as lw

from ..answer import NoAnswerError, require_right
from ..binding import RefusedError
from ..cases import Case
from ..forms import describe_error, right_forms
from ..operation import Kernel, Operation, lanewise_function, outputs
from ..peers import COMPILED, EAGER, Forms, as_posed_to
from ..problem import Problem, pose
from ..results import FLOOR, FUSED, MODES, PeerTime, Result
from ..tensors import plan_run, stored, unwritten_like
from ..timing import Run
from .arena import Arena
from .floor import Floor
from .sample import SampledAnswer
from .timing import Queued, time_queued

if TYPE_CHECKING:
    from .torch_device import TorchDevice

# The turns that each of PyTorch's forms gets before the fastest is chosen.
_TRIAL_ROUNDS = 2
# Compiling takes seconds, so only a chain has several forms compiled: its fastest in eager mode
# may not be the one that fuses best.
_COMPILED_FORMS_OF_A_CHAIN = 3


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
    problem = pose(case, rng, arena.device.id)
    answer = SampledAnswer(problem.operations, problem.inputs, rng)
    contestants, written = _lanewise_contestants(arena, problem, answer, fuse=not case.is_single)

    chosen, left_out = {}, {}
    if arena.torch:
        entries = _TorchEntries(arena.torch, as_posed_to(EAGER, problem), answer)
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
    seconds[FLOOR] = floor.seconds(problem.bytes_read + written)
    return Result(case, "timed", seconds=seconds, peers=peers, left_out=left_out | errors)


def _lanewise_contestants(
    arena: Arena, problem: Problem, answer: SampledAnswer, *, fuse: bool
) -> tuple[dict[str, Queued], int]:
    """lanewise in each mode, all checked, and the size of the result."""
    inputs = problem.for_lanewise(arena.upload)
    call = partial(lanewise_function([_resident(o, arena) for o in problem.operations]), *inputs)
    result = call()
    require_right("the direct call", answer.fault(stored(result)))

    function = lanewise_function(problem.operations)
    plan = lw.configure(function, *inputs, device=arena.device.id, tune=arena.tune)
    buffers = tuple(map(arena.upload, unwritten_like(result)))
    out: Any = buffers if isinstance(result, tuple) else buffers[0]
    runs: dict[str, Run] = {"plan": plan_run(plan, inputs, out), "call": call}
    runs["plan"]()
    require_right("the plan", answer.fault(stored(out)))
    if fuse:
        runs[FUSED] = partial(lw.fuse(function), *inputs)
        require_right("the fused function", answer.fault(stored(runs[FUSED]())))
    contestants = {mode: Queued(run, arena.wait) for mode, run in runs.items()}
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

    def __init__(self, torch: TorchDevice, problem: Problem, answer: SampledAnswer) -> None:
        self._torch, self._problem, self._answer = torch, problem, answer

    def enter(self, peer: str) -> tuple[str, Queued]:
        """The form that a peer races with, by name and ready to launch."""
        if peer == COMPILED:
            name, run = self._best_compiled()
        else:
            name, kernel = next(iter(self._ranked_forms.items()))
            run = self._eager(kernel)
        return name, Queued(run, self._torch.wait)

    def _best_compiled(self) -> tuple[str, Run]:
        right = right_forms(self._ranked_forms, self._compiled, self._fault)
        if len(self._problem.operations) == 1 or len(self._ranked_forms) == 1:
            return next(right)
        # Compiling one form discards the last, so each is timed before the next is made.
        seconds = {
            name: Queued(run, self._torch.wait).turn()
            for name, run in islice(right, _COMPILED_FORMS_OF_A_CHAIN)
        }
        name = min(seconds, key=seconds.__getitem__)
        best = {name: self._ranked_forms[name]}
        return next(right_forms(best, self._compiled, self._fault))

    def _fault(self, result: Any) -> str | None:
        is_dense = all(self._torch.is_dense(y, self._inputs[0]) for y in outputs(result))
        if self._problem.must_be_dense and not is_dense:
            return "a view of the input, or not in C order"
        return self._answer.fault(result, peer=True, download=self._torch.download)

    @cached_property
    def _inputs(self) -> list[Any]:
        return self._problem.loaded(self._torch.upload)

    @cached_property
    def _ranked_forms(self) -> Forms:
        """The forms that are right when run eagerly, fastest first."""
        forms = self._torch.forms(self._problem.operations)
        right = right_forms(forms, self._eager, self._fault)
        trials = {name: Queued(run, self._torch.wait) for name, run in right}
        if len(trials) == 1:
            return {name: forms[name] for name in trials}
        seconds, _ = time_queued(trials, _TRIAL_ROUNDS)
        ranking = sorted(trials, key=lambda name: seconds.get(name, math.inf))
        return {name: forms[name] for name in ranking}

    def _eager(self, kernel: Kernel) -> Run:
        return partial(kernel, *self._inputs)

    def _compiled(self, kernel: Kernel) -> Run:
        return partial(self._torch.compile(kernel), *self._inputs)
