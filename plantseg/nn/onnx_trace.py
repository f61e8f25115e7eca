"""Trace NumPy code into an ONNX graph, so that an exported file and `predict` share that code.

A `Traced` array takes NumPy's calls through its protocols, and records each as ONNX nodes. It also
carries an example, on which NumPy itself settles the type and rank of each result. Traced code:

- has no `if`, `len` or `range` on an array or its sizes, which are traced too. Those raise an
  error. `int` gives the example's value, so it is only for what all inputs share;
- makes arrays by `np.full` or `np.arange` with `like=`, and never writes through a view;
- may loop over an array. Such a loop passes on only what it writes into arrays from before it;
- calls only the functions that `onnx_numpy.py` has, and with the arguments that they take there.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial, partialmethod
from itertools import count
from typing import Any, NoReturn

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

# By NumPy's function: one that takes the tape and the same arguments, and returns the result or its
# name. `onnx_numpy.py` fills it.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


class Tape:
    """`tape.Add(a, b)` records that operator, and returns the name of its output."""

    def __init__(self) -> None:
        # For the graph and each loop that is open: its nodes, and the arrays from outside it that
        # it has written to, by their names before.
        self.scopes: list[tuple[list[onnx.NodeProto], dict[str, Traced]]] = [([], {})]
        self.names = (f"traced_{number}" for number in count())

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self.record, operator)

    @property
    def nodes(self) -> list[onnx.NodeProto]:
        return self.scopes[-1][0]

    def record(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """An input is a name, an array or a number, or a list of numbers. Give the last output."""
        named, names = [*map(self.name_of, inputs)], [next(self.names) for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, named, names, **attributes))
        return names[-1]

    def name_of(self, value: Any) -> str:
        if isinstance(value, str | Traced):
            return value if isinstance(value, str) else value.name
        if isinstance(value, list | tuple) and any(isinstance(x, str | Traced) for x in value):
            return self.Concat(*(self.Reshape(self.cast(x, np.int64), [1]) for x in value), axis=0)
        return self.Constant(value=numpy_helper.from_array(np.asarray(value)))

    def cast(self, value: Any, dtype: DTypeLike) -> str:
        """The runtime drops a cast that changes nothing."""
        return self.Cast(value, to=_element_type(dtype))

    def call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> "Traced":
        if function not in FUNCTIONS:
            raise TypeError(f"{function.__name__} cannot be traced; add it to nn/onnx_numpy.py")
        example = function(*example_of(arguments), **{k: example_of(x) for k, x in options.items()})
        return Traced(self, FUNCTIONS[function](self, *arguments, **options), example)

    def open_scope(self) -> dict[str, "Traced"]:
        """Start an inner graph. Return what will list the arrays that it writes to."""
        self.scopes.append(([], {}))
        return self.scopes[-1][1]

    def graph(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Mapping[str, "Traced"]
    ) -> onnx.GraphProto:
        """Close the innermost scope, and return its nodes as a graph."""
        self.nodes.extend(helper.make_node("Identity", [x.name], [k]) for k, x in outputs.items())
        results = [declared(name, x.dtype, [None] * x.ndim) for name, x in outputs.items()]
        return helper.make_graph(self.scopes.pop()[0], next(self.names), inputs, results)


class Traced(NDArrayOperatorsMixin):
    def __init__(self, tape: Tape, value: Any, example: Any) -> None:
        self.tape, self.example, self._depth = tape, np.array(example), len(tape.scopes)
        self.name, self.dtype = tape.cast(value, self.example.dtype), self.example.dtype
        self.ndim = self.example.ndim

    @property
    def shape(self) -> tuple["Traced", ...]:
        tape, sides = self.tape, enumerate(self.example.shape)
        return tuple(Traced(tape, tape.Gather(tape.Shape(self), axis), x) for axis, x in sides)

    @property
    def size(self) -> "Traced":
        return Traced(self.tape, self.tape.Size(self), self.example.size)

    def astype(self, dtype: DTypeLike) -> "Traced":
        return Traced(self.tape, self, self.example.astype(dtype))

    def copy(self) -> "Traced":
        return self.astype(self.dtype)

    def reshape(self, *shape: Any) -> "Traced":
        return self._call(np.reshape, shape[0] if isinstance(shape[0], tuple) else shape)

    def transpose(self, *axes: int) -> "Traced":
        return self._call(np.transpose, axes)

    def ravel(self) -> "Traced":
        return self.reshape(-1)

    def clip(self, least: Any, most: Any = None) -> Any:
        return np.maximum(self if most is None else np.minimum(self, most), least)

    def _call(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> "Traced":
        return self.tape.call(function, self, *arguments, **options)

    any, argmax, cumsum, max, repeat, sum, take = map(
        partial(partialmethod, _call),
        (np.any, np.argmax, np.cumsum, np.max, np.repeat, np.sum, np.take),
    )
    __getitem__ = partialmethod(_call, np.ndarray.__getitem__)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> "Traced":
        return self.tape.call(function, *arguments, **options)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Traced":
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        (out,) = options.pop("out", [None])
        result = self.tape.call(function, *inputs, **options)
        return result if out is None else out._become(result)

    def __setitem__(self, key: Any, values: Any) -> None:
        tape, places = self.tape, key
        if not (self.ndim == 1 and isinstance(key, Traced) and key.dtype.kind == "i"):
            places = tape.call(np.arange, self.size).reshape(self.shape)[key]
        spread = tape.Expand(tape.cast(values, self.dtype), tape.Shape(places))
        flat = tape.ScatterElements(self.ravel(), places.ravel(), tape.Reshape(spread, [-1]))
        self._become(tape.Reshape(flat, tape.Shape(self), allowzero=1))
        self.example[example_of(key)] = example_of(values)

    def _become(self, value: Any) -> "Traced":
        written = self.tape.scopes[-1][1]
        if self._depth < len(self.tape.scopes) and id(self) not in map(id, written.values()):
            written[self.name] = self
        self.name = self.tape.cast(value, self.dtype)
        return self

    def __iter__(self) -> Iterator["Traced"]:
        """Run the loop's body once, and make a `Loop` of what that recorded."""
        tape, length = self.tape, self.shape[0]
        step, going, written = next(tape.names), next(tape.names), tape.open_scope()
        yield self[Traced(tape, step, 0)]
        inner = {name: next(tape.names) for name in written}
        rename_inputs(tape.nodes, inner)
        inputs = [declared(step, np.int64, []), declared(going, bool, [])]
        inputs += [declared(inner[name], x.dtype, [None] * x.ndim) for name, x in written.items()]
        outputs = Traced(tape, going, True), *written.values()
        body = tape.graph(inputs, {next(tape.names): x for x in outputs})
        tape.Loop(length, True, *written, outputs=len(written), body=body)
        for (before, array), after in zip(written.items(), tape.nodes[-1].output, strict=True):
            array.name = before
            array._become(after)

    def __int__(self) -> int:
        return int(self.example)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a traced array has no value yet; see the rules in nn/onnx_trace.py")

    __bool__ = __len__ = __array__ = _refuse


def example_of(value: Any) -> Any:
    """An argument, with its example in place of each traced array."""
    if isinstance(value, slice):
        return slice(*example_of((value.start, value.stop, value.step)))
    if isinstance(value, list | tuple):
        return type(value)(map(example_of, value))
    return value.example if isinstance(value, Traced) else value


def declared(name: str, dtype: DTypeLike, shape: Sequence[int | str | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), shape)


def rename_inputs(nodes: Iterable[onnx.NodeProto], names: Mapping[str, str]) -> None:
    for node in nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        for attribute in node.attribute:
            rename_inputs(attribute.g.node, names)


def _element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
