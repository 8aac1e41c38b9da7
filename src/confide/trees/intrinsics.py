"""The few machine operations that Numba has no words for, in portable LLVM. Only kernels can call them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from confide.trees.jit import step

LANES = 64  # rows that one operation handles, a bit each
TILE = 8

leading_zeros: Any = numbers.leading_zeros
trailing_zeros: Any = numbers.trailing_zeros


def _operation(typer: Callable[..., Any]) -> Any:
    return intrinsic(typer)


@_operation
def choose(context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true if condition else if_false`, without a branch.

    LLVM turns even arithmetic tricks into branches, and one that the data decides is often mispredicted.
    """

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        select = builder.select(*arguments)
        select.set_metadata("unpredictable", builder.module.add_metadata([]))
        return select

    result = context.unify_types(if_true, if_false)
    return result(condition, result, result), generate


@_operation
def count_bits(context: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda target, builder, signature, arguments: builder.ctpop(*arguments)


@_operation
def lanes_above(context: Any, floats: Any, start: Any, threshold: Any, nan_is_above: Any) -> Any:
    """A bit for each of the 64 float32 from `floats[start]`, set where it is above `threshold`."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_lanes_at(target, builder, signature, arguments, ir.FloatType()), align=4)
        compare = builder.fcmp_unordered if nan_is_above.literal_value else builder.fcmp_ordered
        return builder.bitcast(compare(">", values, _in_every_lane(builder, arguments[2])), ir.IntType(LANES))

    if not isinstance(nan_is_above, types.BooleanLiteral):
        return None  # Numba then tries again with the literal
    return types.uint64(floats, types.int64, types.float32, nan_is_above), generate


@_operation
def _lanes_within(context: Any, shorts: Any, start: Any, low: Any, width: Any) -> Any:
    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_lanes_at(target, builder, signature, arguments, ir.IntType(16)), align=2)
        past_low = builder.sub(values, _in_every_lane(builder, arguments[2]))  # what is under it wraps round
        is_within = builder.icmp_unsigned("<=", past_low, _in_every_lane(builder, arguments[3]))
        return builder.bitcast(is_within, ir.IntType(LANES))

    return types.uint64(shorts, types.int64, types.uint16, types.uint16), generate


@step
def lanes_within(
    shorts: np.ndarray, start: int, stop: int, low: int, high: int
) -> tuple[np.uint64, np.uint64]:
    """Of up to 64 uint16 from `start`, a bit for each that is from `low` to `high`, and for each other.

    All 64 are read, so the array's memory must run on that far.
    """
    everyone = ~np.uint64(0) >> np.uint64(LANES - min(stop - start, LANES))
    within = _lanes_within(shorts, start, low, min(high, 0xFFFF) - low)
    return within & everyone, ~within & everyone


@_operation
def paint_lanes(context: Any, octets: Any, start: Any, bits: Any, value: Any) -> Any:
    """Write `value` to those of the 64 uint8 from `octets[start]` whose bit is set."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = _lanes_at(target, builder, signature, arguments, ir.IntType(8))
        chosen = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), LANES))
        painted = builder.select(chosen, _in_every_lane(builder, arguments[3]), builder.load(lanes, align=1))
        builder.store(painted, lanes, align=1)

    return types.void(octets, types.int64, types.uint64, types.uint8), generate


@_operation
def _transpose_tile(
    context: Any, source: Any, start: Any, stride: Any, out: Any, at: Any, out_stride: Any
) -> Any:
    """Copy 8 runs of 8 float32, `stride` apart from `source[start]`, transposed to the like in `out`."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def runs(first: int) -> list[Any]:
            array, start, stride = arguments[first : first + 3]
            data = target.make_array(signature.args[first])(target, builder, array).data
            starts = (builder.add(start, builder.mul(stride, stride.type(run))) for run in range(TILE))
            return [builder.bitcast(builder.gep(data, [at]), run_type.as_pointer()) for at in starts]

        def interleave(first: Any, second: Any, half: int) -> Any:
            order = [half * TILE // 2 + lane // 2 + lane % 2 * TILE for lane in range(TILE)]
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), TILE)(order))

        run_type = ir.VectorType(ir.FloatType(), TILE)
        tile = [builder.load(pointer, align=4) for pointer in runs(0)]
        for _ in range(3):  # three perfect shuffles transpose it
            tile = [interleave(tile[run // 2], tile[run // 2 + TILE // 2], run % 2) for run in range(TILE)]
        for run, pointer in zip(tile, runs(3), strict=True):
            builder.store(run, pointer, align=4)

    return types.void(source, types.int64, types.int64, out, types.int64, types.int64), generate


@step
def next_random(state: np.uint64) -> np.uint64:
    """A step of Knuth's linear congruential generator. Use its high bits."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@step
def copy_columns(cells: np.ndarray, height: int, first: int, columns: np.ndarray, stride: int) -> None:
    """Copy 8 columns of a flat, row-major table, from `first`, to runs of `columns` that are `stride` apart.

    There must be room for all 8: past the table's last column, a tile runs on into the next row.
    """
    n_features, top = len(cells) // height, 0
    while (top + TILE - 1) * n_features + first + TILE <= len(cells):
        _transpose_tile(cells, top * n_features + first, n_features, columns, top, stride)
        top += TILE
    for column in range(min(TILE, n_features - first)):
        for row in range(top, height):
            columns[column * stride + row] = cells[row * n_features + first + column]


def _lanes_at(target: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    """A pointer to 64 elements of the first argument, an array, from the position that the second gives."""
    data = target.make_array(signature.args[0])(target, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), ir.VectorType(element, LANES).as_pointer())


def _in_every_lane(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
