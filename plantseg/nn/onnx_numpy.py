"""NumPy's functions as ONNX operators, for `onnx_trace.py`. Each takes NumPy's own arguments.

The tape casts each result to the type that NumPy gives it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from plantseg.nn.onnx_trace import FUNCTIONS, Tape, Traced, example_of

Function = TypeVar("Function", bound=Callable[..., Any])

LOGICAL = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}  # only of booleans
ARITHMETIC: dict[Any, str] = {
    **{np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.remainder: "Mod"},
    **{np.negative: "Neg", np.maximum: "Max", np.minimum: "Min"},
    **{np.less: "Less", np.less_equal: "LessOrEqual", np.equal: "Equal", np.matmul: "MatMul"},
    **{np.greater: "Greater", np.greater_equal: "GreaterOrEqual"},
}
REAL = {np.divide: "Div", np.exp: "Exp", np.sqrt: "Sqrt"}


def new_tape() -> Tape:
    """A tape that knows these functions."""
    return Tape()


def traces(numpys: Callable[..., Any]) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS[numpys] = function
        return function

    return register


def _alike(tape: Tape, *values: Any, real: bool = False) -> list[str]:
    """In one type, of at least 32 bits, as most operators take no smaller one."""
    examples = (np.asarray(x) if isinstance(x, tuple) else x for x in example_of(values))
    dtype = np.result_type(*examples)
    if dtype.kind != "f":
        dtype = np.promote_types(dtype, np.float64 if real else np.int32)
    return [tape.cast(value, dtype) for value in values]


def _elementwise(operator: str, tape: Tape, *inputs: Any) -> str:
    if operator in LOGICAL.values():
        return tape.record(operator, *inputs)
    return tape.record(operator, *_alike(tape, *inputs, real=operator in REAL.values()))


FUNCTIONS.update({x: partial(_elementwise, op) for x, op in (LOGICAL | ARITHMETIC | REAL).items()})


@traces(np.not_equal)
def _not_equal(tape: Tape, one: Any, other: Any) -> Any:
    return ~np.equal(one, other)


@traces(np.floor_divide)
def _floor_divide(tape: Tape, whole: Any, divisor: Any) -> str:
    """Of whole numbers. ONNX would round towards zero."""
    return tape.Div(*_alike(tape, whole - whole % divisor, divisor))


@traces(np.where)
def _where(tape: Tape, condition: Any, one: Any, other: Any) -> str:
    return tape.Where(condition, *_alike(tape, one, other))


@traces(np.einsum)
def _einsum(tape: Tape, equation: str, *operands: Any) -> Any:
    """Over one axis. ONNX Runtime's `Einsum` can crash the process on empty arrays."""
    inputs, output = equation.split("->")
    (summed,) = set(inputs) - {",", *output}
    factors = []
    for axes, operand in zip(inputs.split(","), operands, strict=True):
        order = [axes.index(axis) for axis in output + summed if axis in axes]
        spread = tuple(slice(None) if axis in axes else None for axis in output + summed)
        factors.append(operand.transpose(*order)[spread])
    return np.multiply(*factors).sum(-1)


@traces(np.arange)
def _arange(tape: Tape, *bounds: Any) -> str:
    start, stop, step = bounds if len(bounds) > 1 else (0, *bounds, 1)
    return tape.Range(start, stop, step)


@traces(np.full)
def _full(tape: Tape, length: Traced, value: Any, dtype: Any = None, **layout: Any) -> str:
    return tape.Expand(np.array(value, dtype), [length])


@traces(np.reshape)
def _reshape(tape: Tape, array: Traced, shape: Sequence[Any]) -> str:
    return tape.Reshape(array, shape, allowzero=1)


@traces(np.transpose)
def _transpose(tape: Tape, array: Traced, axes: Sequence[int]) -> str:
    return tape.Transpose(array, perm=axes)


@traces(np.stack)
def _stack(tape: Tape, arrays: Sequence[Traced], axis: int) -> str:
    return tape.Concat(*(tape.Unsqueeze(x, [axis]) for x in _alike(tape, *arrays)), axis=axis)


@traces(np.column_stack)
def _column_stack(tape: Tape, arrays: Sequence[Traced]) -> str:
    return tape.Concat(*_alike(tape, *(x if x.ndim > 1 else x[:, None] for x in arrays)), axis=1)


@traces(np.pad)
def _pad(tape: Tape, array: Traced, widths: Any, constant_values: int = 0) -> str:
    """By joining, which takes empty arrays and every type."""
    name, value = array.name, np.array(constant_values, array.dtype)
    for axis, (before, after) in enumerate([widths] if array.ndim == 1 else widths):
        sides = [tape.Gather(tape.Shape(name), other) for other in range(array.ndim)]
        ends = [tape.Expand(value, [*sides[:axis], x, *sides[axis + 1 :]]) for x in (before, after)]
        name = tape.Concat(ends[0], name, ends[1], axis=axis)
    return name


@traces(np.take)
def _take(tape: Tape, array: Traced, indices: Any, axis: int | None = None) -> str:
    source = array.ravel() if axis is None else array
    return tape.Gather(source, tape.cast(indices, np.int64), axis=axis or 0)


@traces(np.ndarray.__getitem__)
def _index(tape: Tape, array: Traced, key: Any) -> str:
    """Slices without a step, None, whole numbers, and at most one array. A mask has one axis."""
    parts, name = key if isinstance(key, tuple) else (key,), array.name
    for place, part in reversed(list(enumerate(parts))):
        axis = sum(earlier is not None for earlier in parts[:place])
        if part is None:
            name = tape.Unsqueeze(name, [axis])
        elif not isinstance(part, slice):
            indices = np.flatnonzero(part) if np.result_type(example_of(part)) == "?" else part
            name = tape.Gather(name, tape.cast(indices, np.int64), axis=axis)
        elif part.start is not None or part.stop is not None:
            start = 0 if part.start is None else part.start
            stop = np.iinfo(np.int64).max if part.stop is None else part.stop
            name = tape.Slice(name, [start], [stop], [axis])
    return name


@traces(np.flatnonzero)
def _flatnonzero(tape: Tape, array: Traced) -> str:
    return tape.Squeeze(tape.NonZero(array.ravel().astype(bool)), [0])


def _reduce(
    operator: str, tape: Tape, array: Traced, axis: int | None = None, keepdims: bool = False
) -> str:
    axes = [] if axis is None else [[axis % array.ndim]]
    return tape.record(operator, *_alike(tape, array), *axes, keepdims=keepdims)


FUNCTIONS.update({np.sum: partial(_reduce, "ReduceSum"), np.max: partial(_reduce, "ReduceMax")})


@traces(np.any)
@traces(np.count_nonzero)
def _count_nonzero(tape: Tape, array: Traced, axis: int | None = None) -> Any:
    return array.astype(bool).sum(axis)


@traces(np.argmax)
def _argmax(tape: Tape, array: Traced, axis: int) -> str:
    return tape.ArgMax(array.astype(float), axis=axis, keepdims=0)


@traces(np.argsort)
def _argsort(tape: Tape, array: Traced, kind: str = "stable") -> str:
    return tape.TopK(array, tape.Shape(array), largest=0, outputs=2)


@traces(np.cumsum)
def _cumsum(tape: Tape, array: Traced, axis: int = 0) -> str:
    return tape.CumSum(*_alike(tape, array), axis)


@traces(np.diff)
def _diff(tape: Tape, array: Traced, append: Traced) -> str:
    return tape.Sub(tape.Slice(tape.Concat(array, [append], axis=0), [1], [array.size + 1]), array)


@traces(np.bincount)
def _bincount(tape: Tape, ids: Traced, weights: Traced | None = None, minlength: Any = 0) -> str:
    indices = tape.cast(ids, np.int64)
    length = tape.Add(tape.ReduceMax(tape.Concat(indices, [minlength - 1], axis=0)), 1)
    values = tape.Expand(1.0, tape.Shape(ids)) if weights is None else weights.astype(float)
    return tape.ScatterElements(tape.Expand(0.0, length), indices, values, reduction="add")


@traces(np.repeat)
def _repeat(tape: Tape, array: Traced, repeats: Any, axis: int = 0) -> Any:
    if isinstance(repeats, int):
        return array.take(tape.call(np.arange, array.shape[axis] * repeats) // repeats, axis)
    return array.take(np.bincount(repeats.cumsum())[:-1].cumsum(), axis)


@traces(np.add.reduceat)
def _reduceat(tape: Tape, array: Any, starts: Traced, dtype: Any) -> Any:
    """For `starts` that rise from 0."""
    return np.bincount(np.bincount(starts, None, array.size).cumsum() - 1, array)
