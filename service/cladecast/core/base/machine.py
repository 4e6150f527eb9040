"""Single machine operations that numba has no name for. None checks bounds."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 64
"""The bytes that `match_block` looks at."""

_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, ...)` into an intrinsic. A `None` parameter is any array, passed as its address."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *operands)

        def typed(*given: Any) -> Any:
            return result(*(wanted or kind for wanted, kind in zip(parameters, given, strict=True))), generate

        # numba reads the number of arguments off the typing function.
        return intrinsic(
            {
                1: lambda _, a: typed(a),
                2: lambda _, a, b: typed(a, b),
                3: lambda _, a, b, c: typed(a, b, c),
            }[len(parameters)]
        )

    return define


def _pointer(builder: Any, array: Any, position: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [position]), kind.as_pointer())


@_operation(types.uint64, None, types.int64)
def load_word(builder: Any, data: Any, position: Any) -> Any:
    """The eight bytes from `position` on, the first one lowest."""
    return builder.load(_pointer(builder, data, position, _WORD), align=1)


@_operation(types.uint64, None, types.int64, types.uint64)
def store_word(builder: Any, data: Any, position: Any, word: Any) -> Any:
    builder.store(word, _pointer(builder, data, position, _WORD), align=1)
    return word


@_operation(types.uint64, None, types.int64, types.uint8)
def match_block(builder: Any, data: Any, position: Any, byte: Any) -> Any:
    """Bit i is set where data[position + i] is `byte`."""
    vector = ir.VectorType(_BYTE, BLOCK)
    first = builder.insert_element(ir.Constant(vector, None), byte, ir.IntType(32)(0))
    repeated = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), BLOCK), None))
    block = builder.load(_pointer(builder, data, position, vector), align=1)
    return builder.bitcast(builder.icmp_unsigned("==", block, repeated), _WORD)


@_operation(types.int64, None, types.int64)
def prefetch(builder: Any, data: Any, offset: Any) -> Any:
    """Start bringing the byte at this offset into the cache. Any offset is safe."""
    address, small = _BYTE.as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address, small, small, small])
    place = builder.gep(builder.bitcast(data, address), [offset])
    builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [place, small(0), small(3), small(1)])
    return offset


@_operation(types.int64, types.uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@_operation(types.int64, types.uint64)
def highest_bit(builder: Any, word: Any) -> Any:
    return builder.sub(_WORD(63), builder.ctlz(word, ir.IntType(1)(0)))


@_operation(types.int64, types.uint64)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_operation(types.float64, types.float64, types.float64, types.float64)
def multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Rounded only once."""
    return builder.fma(left, right, addend)


@_operation(types.float64, None)
def parse_c_double(builder: Any, text: Any) -> Any:
    """The C library's correctly rounded reading of a number that ends in a zero byte."""
    address = _BYTE.as_pointer()
    strtod = cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.DoubleType(), [address] * 2), "strtod")
    return builder.call(strtod, [builder.bitcast(text, address), ir.Constant(address, None)])
