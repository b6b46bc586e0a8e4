"""Models and banks as numba types. numba imports this through its entry point, and fastflh never.

Each method makes an array for its answer, or takes a float, and passes it with the arguments to
drive/shaped.pxi, which checks all shapes and values.
"""

# numba's extension API is untyped, and an overload's parameters must equal those of its lambdas.
# mypy: allow-untyped-calls, allow-untyped-decorators, allow-untyped-defs, allow-incomplete-defs
# mypy: disable-error-code="attr-defined, call-arg, import-untyped, var-annotated"

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils, errors, imputils

from . import __version__
from ._engine import drive

Compiled = Callable[..., Any]

_COEF, _PREDICT, _UPDATE, _STEP, _MEASURE = 0, 1, 2, 3, 4
_DECLINED = 2
_CALL, _ROW = "fastflh_call_from_numba", "fastflh_row_from_numba"
_overload = functools.partial(extending.overload, jit_options={"forceinline": True})

_POINTER, _SIZE, _INT = cgutils.voidptr_t, cgutils.intp_t, cgutils.int32_t
_PY_BUFFER = ir.LiteralStructType([_POINTER, _POINTER, _SIZE, _SIZE, _INT, _INT, *[_POINTER] * 5])
_BUF, _NDIM, _SHAPE, _STRIDES = 0, 5, 7, 8


def init() -> None:
    """Name the engine's functions, since code that holds their addresses could not be cached."""
    for name, address in zip([_CALL, _ROW], drive.numba_addresses(), strict=True):
        binding.add_symbol(name, address)


class ModelType(types.Type):
    """A model or a bank. It holds only what decides an answer's type, which no call relies on.

    `has_points` is whether a prediction has several coordinates, and `is_square` whether a label
    has as many. The version keeps numba's cache from serving code that another release compiled.
    """

    def __init__(self, is_bank: bool, has_points: bool, is_square: bool) -> None:
        self.is_bank, self.has_points, self.is_square = is_bank, has_points, is_square
        kind = "Bank" if is_bank else "Model"
        super().__init__(f"fastflh.{kind}({__version__}, {has_points=}, {is_square=})")


_model_type = functools.cache(ModelType)


@extending.typeof_impl.register(drive.Guarded)
def _typeof(value: Any, context: Any) -> ModelType | None:
    # numba chose this by `__class__`, which a proxy can fake. A global would be frozen in the code.
    if not issubclass(type(value), drive.Guarded) or context.purpose.name == "constant":
        return None
    is_bank = issubclass(type(value), drive.Bank)
    model = value._models[0] if is_bank and value._copies is not None else value
    _, observed, outputs = getattr(model, "_row_shape", None) or (1, 1, 1)
    return _model_type(is_bank, outputs > 1, observed == outputs)


@extending.register_model(ModelType)
class _Layout(extending.models.StructModel):
    def __init__(self, manager: Any, kind: ModelType) -> None:
        # The owner keeps the model alive, also in a typed list or a generator.
        members = [("model", types.voidptr), ("owner", types.MemInfoPointer(types.voidptr))]
        super().__init__(manager, kind, members)


@extending.unbox(ModelType)
def _unbox(kind: ModelType, model: ir.Value, c: Any) -> extending.NativeValue:
    held = c.context.make_helper(c.builder, kind)
    held.model = model
    held.owner = c.pyapi.nrt_meminfo_new_from_pyobject(_POINTER(None), model)
    return extending.NativeValue(held._getvalue())


@extending.box(ModelType)
def _box(kind: ModelType, value: ir.Value, c: Any) -> ir.Value:
    model = c.context.make_helper(c.builder, kind, value).model
    c.pyapi.incref(model)
    c.context.nrt.decref(c.builder, kind, value)
    return model


class Failure(Exception):
    """numba can raise only a class that it knows in advance. This one raises the engine's error."""

    def __new__(cls) -> NoReturn:
        raise drive.take_failure()


class _Argument:
    """An array, a float or None, in the code that is being generated."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> None:
        self.builder, self.kind = builder, kind
        self.data, self.size, self.is_row = _POINTER(None), _SIZE(0), True
        if isinstance(kind, types.Array):
            self.array = context.make_array(kind)(context, builder, value)
            self.data, self.size = builder.bitcast(self.array.data, _POINTER), self.array.nitems
            self.is_row = kind.ndim == 1 and kind.is_contig
        elif kind != types.none:
            self.data, self.size = self.stored(value), _SIZE(1)

    def stored(self, value: ir.Value) -> ir.Value:
        return self.builder.bitcast(cgutils.alloca_once_value(self.builder, value), _POINTER)

    def view(self) -> ir.Value:
        """Return a pointer to its Py_buffer, which is null for None."""
        if self.kind == types.none:
            return self.data
        fields = {_BUF: self.data, _NDIM: _INT(getattr(self.kind, "ndim", 0))}
        if isinstance(self.kind, types.Array):
            fields[_SHAPE] = self.stored(self.array.shape)
            fields[_STRIDES] = self.stored(self.array.strides)
        view = _PY_BUFFER(ir.Undefined)
        for index, field in fields.items():
            view = self.builder.insert_value(view, field, index)
        return self.stored(view)


def _invoke(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> ir.Value:
    prototype = ir.FunctionType(_INT, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), arguments)


@extending.intrinsic
def _call(
    typing_context: Any, model: Any, method: Any, x: Any, y: Any, weight: Any, where: Any, out: Any
) -> tuple[Any, Compiled]:
    """Call the engine, and return `out` as it has written it."""
    is_mask = isinstance(where, types.Array) and where.dtype == types.boolean
    if where != types.none and not (model.is_bank and is_mask):
        raise errors.TypingError("where must be a boolean array, and only a bank takes it")

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        start = context.make_helper(builder, model, values[0]).model, values[1]
        given = zip(signature.args[2:], values[2:], strict=True)
        arguments = [_Argument(context, builder, kind, value) for kind, value in given]
        features, labels, _, _, answer = arguments
        outcome = cgutils.alloca_once_value(builder, _INT(_DECLINED))
        if not model.is_bank and weight == types.float64 and all(a.is_row for a in arguments):
            rows = [part for row in (features, labels, answer) for part in (row.data, row.size)]
            builder.store(_invoke(builder, _ROW, *start, *rows, values[4]), outcome)
        with builder.if_then(builder.icmp_signed("==", builder.load(outcome), _INT(_DECLINED))):
            views = cgutils.pack_array(builder, [argument.view() for argument in arguments])
            builder.store(_invoke(builder, _CALL, *start, answer.stored(views)), outcome)
        with cgutils.if_unlikely(builder, cgutils.is_true(builder, builder.load(outcome))):
            context.call_conv.return_user_exc(builder, Failure)
        if out == types.float64:
            return builder.load(builder.bitcast(answer.data, ir.DoubleType().as_pointer()))
        return imputils.impl_ret_borrowed(context, builder, out, values[-1])

    return out(model, types.int32, x, y, weight, where, out), generate


def _floats(value: Any) -> Any:
    """In compiled code, return a float or a float64 array, or None for None."""


@_overload(_floats)
def _floats_by_type(value) -> Compiled | None:
    is_array = isinstance(value, types.Array)
    if isinstance(value.dtype if is_array else value, types.Complex):
        return None
    if value == types.none or (is_array and value.dtype == types.float64):
        return lambda value: value
    if isinstance(value, types.Number | types.Boolean):
        return lambda value: np.float64(value)
    return lambda value: np.asarray(value).astype(np.float64)


def _row(x: Any, y: Any) -> Any:
    """In compiled code, return the features and the labels. A lone argument is the labels."""


@_overload(_row)
def _row_by_type(x, y) -> Compiled:
    if y == types.none:
        return lambda x, y: (None, _floats(x))
    return lambda x, y: (_floats(x), _floats(y))


@extending.register_jitable
def _measure(model, method, x) -> tuple[int, int]:
    """Return the number of copies, which is 1 for a model, and the size of the answer of each."""
    shape = _call(model, method | _MEASURE, x, None, None, None, np.empty(2))
    return int(shape[0]), int(shape[1])


def _blank(model: Any, x: Any, y: Any) -> Any:
    """In compiled code, return 0.0 or an array, in the shape of the prediction for these rows."""


@_overload(_blank)
def _blank_by_type(model, x, y) -> Compiled:
    has_x, x_axes, y_axes = x != types.none, getattr(x, "ndim", 0), getattr(y, "ndim", 0)
    if y == types.none and x_axes == 3:  # All copies may share these candidates.
        return lambda model, x, y: np.empty(
            (_measure(model, _PREDICT, np.zeros(x.shape[2]))[0], x.shape[1])
        )
    if y == types.none and x_axes == 2:
        return lambda model, x, y: np.empty(len(x))
    # These two only save measuring.
    if y_axes and not has_x and model.is_square:
        return lambda model, x, y: np.empty(y.shape)
    if y_axes and has_x and model.is_bank:
        return lambda model, x, y: np.empty(len(y))
    has_width = not has_x and (model.has_points or y_axes > model.is_bank)
    first, stop = int(not model.is_bank), 1 + has_width
    if first == stop:
        return lambda model, x, y: 0.0
    return lambda model, x, y: np.empty(_measure(model, _PREDICT, x)[first:stop])


def _method(function: Compiled) -> None:
    """Make this function a method of models and banks, under its own name."""
    # Only if the caller itself raises does numba drop the atomic counts of references around it.
    overloading = extending.overload_method(ModelType, function.__name__, inline="always")
    overloading(functools.wraps(function)(lambda *args, **kwargs: function))


@_method
def predict(model: Any, x: Any = None) -> Any:
    features = _floats(x)
    return _call(model, _PREDICT, features, None, 1.0, None, _blank(model, features, None))


@_method
def update(model: Any, x: Any = None, y: Any = None, weight: Any = 1.0, where: Any = None) -> None:
    features, labels = _row(x, y)
    _call(model, _UPDATE, features, labels, _floats(weight), where, None)


@_method
def step(model: Any, x: Any = None, y: Any = None, weight: Any = 1.0, where: Any = None) -> Any:
    features, labels = _row(x, y)
    out = _blank(model, features, labels)
    return _call(model, _STEP, features, labels, _floats(weight), where, out)


@extending.overload_attribute(ModelType, "coef")
def _coef(model) -> Compiled:
    first = int(not model.is_bank)

    def coef(model) -> Any:
        out = np.empty(_measure(model, _COEF, None)[first:])
        return _call(model, _COEF, None, None, None, None, out)

    return coef
