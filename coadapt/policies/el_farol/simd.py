"""A SIMD value for Numba kernels: sixteen numbers that are operated on as one.

Code written for one agent then runs sixteen at a time, with `where` in place of `if`. Numba's own
vectoriser cannot do that when the inner loops' lengths are parameters. LLVM maps the lanes onto
whatever vector registers the processor has, and the results are the same on all of them.

The functions here exist only inside kernels. Numba's cache does not notice edits to this file:
after one, delete the `*.nbi` files.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 16

# Callers do not pass an intrinsic's first argument, which type checkers cannot know.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_I32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, element: Any) -> None:
        self.dtype, self.vector = dtype, ir.VectorType(element, WIDTH)
        super().__init__(f"Lanes({dtype})")


_FLOATS = Lanes(types.float32, ir.FloatType())
_WORDS = Lanes(types.uint32, _I32)
_MASKS = Lanes(types.boolean, ir.IntType(1))
_BY_DTYPE = {types.float32: _FLOATS, types.uint32: _WORDS}


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)  # type: ignore[no-untyped-call]


def _splat(builder: Any, scalar: Any, lanes: Lanes) -> Any:
    first = builder.insert_element(lanes.vector(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(first, first, _WORDS.vector(None))


def _define(
    result: Lanes, operands: Lanes, given: tuple[Any, ...], emit: Callable[..., Any]
) -> Any:
    """An intrinsic's signature and code. Scalar arguments are copied to every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def widen(value: Any, kind: Any) -> Any:
            if isinstance(kind, Lanes):
                return value
            return _splat(builder, context.cast(builder, value, kind, operands.dtype), operands)

        return emit(builder, *map(widen, values, signature.args))

    return result(*given), generate


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS.vector, [_FLOATS.vector] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, values)

    return emit


def _operator(symbol: Any, emitters: dict[Lanes, Any], result: Lanes | None = None) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        kind = a if isinstance(a, Lanes) else b
        return _define(result or kind, kind, (a, b), emitters[kind])

    def implementation(a: Any, b: Any) -> Any:
        return apply(a, b)

    @overload(symbol)
    def choose(a: Any, b: Any) -> Any:
        return implementation if isinstance(a, Lanes) or isinstance(b, Lanes) else None


def _comparison(symbol: Any, sign: str) -> None:
    emitters = {
        _FLOATS: lambda builder, a, b: builder.fcmp_ordered(sign, a, b),
        _WORDS: lambda builder, a, b: builder.icmp_unsigned(sign, a, b),
    }
    _operator(symbol, emitters, _MASKS)


_B = ir.IRBuilder
_operator(operator.add, {_FLOATS: _B.fadd, _WORDS: _B.add})
_operator(operator.sub, {_FLOATS: _B.fsub, _WORDS: _B.sub})
_operator(operator.mul, {_FLOATS: _B.fmul, _WORDS: _B.mul})
_operator(operator.truediv, {_FLOATS: _B.fdiv})
_operator(operator.or_, {_WORDS: _B.or_})
_operator(operator.xor, {_WORDS: _B.xor})
_operator(operator.lshift, {_WORDS: _B.shl})
_operator(operator.rshift, {_WORDS: _B.lshr})
_comparison(operator.lt, "<")
_comparison(operator.eq, "==")


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    kind = a if isinstance(a, Lanes) else b
    return _define(kind, kind, (mask, a, b), _B.select)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _define(_FLOATS, _FLOATS, (a, b, c), _llvm("fma"))


@intrinsic
def absolute(_: Any, x: Any) -> Any:
    return _define(_FLOATS, _FLOATS, (x,), _llvm("fabs"))


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    return _define(_FLOATS, _FLOATS, (x,), _llvm("sqrt"))


@intrinsic
def floats(_: Any, x: Any) -> Any:
    """A number in every lane, or whole-number lanes converted."""
    return _define(_FLOATS, _FLOATS, (x,), lambda builder, x: builder.sitofp(x, _FLOATS.vector))


@intrinsic
def words(_: Any, x: Any) -> Any:
    """A whole number in every lane, or float lanes rounded toward zero."""
    return _define(_WORDS, _WORDS, (x,), lambda builder, x: builder.fptosi(x, _WORDS.vector))


@intrinsic
def reinterpret(_: Any, x: Any) -> Any:
    """The same bits: floats as words, or words as floats."""
    other = _WORDS if x == _FLOATS else _FLOATS
    return _define(other, x, (x,), lambda builder, x: builder.bitcast(x, other.vector))


def _row(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """A pointer to row `values[1]` of the C-ordered (rows, WIDTH) array `values[0]`."""
    rows = context.make_array(kinds[0])(context, builder, values[0])
    index = context.cast(builder, values[1], kinds[1], types.intp)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, builder.extract_value(rows.shape, 0))
    start = builder.bitcast(rows.data, _BY_DTYPE[kinds[0].dtype].vector.as_pointer())
    return builder.gep(start, [index], inbounds=True)


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`. If that is one number, it is copied to every lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if rows.ndim == 1:
            number = context.get_function(operator.getitem, rows.dtype(rows, types.uintp))
            return _splat(builder, number(builder, values), _FLOATS)
        return builder.load(_row(context, builder, signature.args, values), align=4)

    return _BY_DTYPE[rows.dtype](rows, index), generate


@intrinsic
def store(_: Any, rows: Any, index: Any, value: Any) -> Any:
    """`rows[index] = value`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _row(context, builder, signature.args, values), align=4)

    return types.none(rows, index, _BY_DTYPE[rows.dtype]), generate


# Fetching a different row for each lane. A lane's offset is WIDTH times its row. The offsets are
# read from row i of an array, since taking them out of a register one by one is slower.


def _chosen_row(context: Any, builder: Any, kinds: Any, values: Any, lane: int) -> Any:
    """A pointer to the numbers of a lane's row, given the arguments of `gather`."""
    first = builder.bitcast(_row(context, builder, kinds, values), ir.FloatType().as_pointer())
    offsets = builder.bitcast(_row(context, builder, kinds[2:], values[2:]), _I32.as_pointer())
    offset = builder.zext(builder.load(builder.gep(offsets, [_I32(lane)])), values[1].type)
    if context.enable_boundscheck:
        row = builder.add(values[1], builder.udiv(offset, offset.type(WIDTH)))
        _row(context, builder, kinds, (values[0], row))
    return builder.gep(first, [offset])


@intrinsic
def gather(_: Any, rows: Any, first: Any, offsets: Any, i: Any) -> Any:
    """`rows[first + offsets[i, lane] // WIDTH, lane]` in each lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        gathered = _FLOATS.vector(ir.Undefined)
        for lane in range(WIDTH):
            row = _chosen_row(context, builder, signature.args, values, lane)
            number = builder.load(builder.gep(row, [_I32(lane)]))
            gathered = builder.insert_element(gathered, number, _I32(lane))
        return gathered

    return _FLOATS(rows, types.intp, offsets, i), generate


# Four rows at a time. After `transposed`, a lane's four numbers lie side by side, in row `lane % 4`
# from column `lane - lane % 4`. One load then fetches them all.

_FOUR = types.UniTuple(_FLOATS, 4)


def _shuffle(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(order))(list(order)))


def _transpose(builder: Any, a: Any, b: Any, c: Any, d: Any) -> list[Any]:
    def mixed(x: Any, y: Any, *four: int) -> Any:
        return _shuffle(builder, x, y, [start + i for start in range(0, WIDTH, 4) for i in four])

    pairs = [
        [mixed(x, y, i, WIDTH + i, i + 1, WIDTH + i + 1) for x, y in [(a, b), (c, d)]]
        for i in (0, 2)
    ]
    return [mixed(x, y, i, i + 1, WIDTH + i, WIDTH + i + 1) for x, y in pairs for i in (0, 2)]


@intrinsic
def transposed(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four rows, with each square of 4 × 4 numbers transposed."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, _FOUR, _transpose(builder, *values))

    return _FOUR(a, b, c, d), generate


@intrinsic
def gather_four(_: Any, rows: Any, first: Any, offsets: Any, i: Any) -> Any:
    """As `gather` from four rows in turn, if those were stored `transposed`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def of_lane(lane: int) -> Any:
            row = _chosen_row(context, builder, signature.args, values, lane)
            start = builder.gep(row, [_I32(lane % 4 * WIDTH + lane - lane % 4)])
            four = builder.bitcast(start, ir.VectorType(ir.FloatType(), 4).as_pointer())
            return builder.load(four, align=4)

        def joined(a: Any, b: Any, c: Any, d: Any) -> Any:
            low, high = (_shuffle(builder, x, y, range(8)) for x, y in [(a, b), (c, d)])
            return _shuffle(builder, low, high, range(WIDTH))

        fetched = [joined(*map(of_lane, range(row, WIDTH, 4))) for row in range(4)]
        return context.make_tuple(builder, _FOUR, _transpose(builder, *fetched))

    return _FOUR(rows, types.intp, offsets, i), generate
