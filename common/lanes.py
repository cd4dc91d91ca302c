"""The lanes type: LANES float32 numbers that numba treats as one, in vector registers.

Kernels written for single numbers run on it unchanged, so training simulates many episodes in
each instruction without relying on LLVM to discover that it can.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, lower_cast, models, register_model

from .kernels import LANES, anywhere, nearest, where

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)
FAST = ("contract", "reassoc", "arcp", "nsz", "afn")  # all but "no NaN" and "no infinity"
INLINE: dict[str, Any] = {
    "jit_options": {"forceinline": True, "no_cfunc_wrapper": True, "error_model": "numpy"},
    "strict": False,
}


class LanesType(types.Type):
    """A vector that a single value of the type `single` converts to, by filling every lane."""

    def __init__(self, name: str, single: type) -> None:
        super().__init__(name)
        self.single = single

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, self.single) else None


lanes = LanesType("lanes", types.Number)
mask = LanesType("mask", types.Boolean)


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, FLOATS if kind == lanes else BITS)


def fill(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(INTEGERS, None))


@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, LanesType)
def _fill(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    single = types.float32 if target == lanes else types.boolean
    return fill(builder, context.cast(builder, value, source, single))


def _define(function: Any, signature: Any, emit: Callable[..., Any]) -> None:
    """Make `function` emit instructions whenever one of its arguments is a vector."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            fits = len(arguments) == len(signature.args) and all(
                map(self.context.can_convert, arguments, signature.args)
            )
            return signature if fits and {lanes, mask} & set(arguments) else None

    infer_global(function)(Template)
    lower_builtin(function, *signature.args)(lambda _, builder, __, values: emit(builder, *values))


def _instruction(name: str, **options: Any) -> Callable[..., Any]:
    return lambda builder, *values: getattr(builder, name)(*values, **options)


def _intrinsic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        kind = ir.FunctionType(FLOATS, [FLOATS] * len(values))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, values, fastmath=FAST)

    return emit


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


def _any_set(builder: Any, bits: Any) -> Any:
    return cgutils.is_not_null(builder, builder.bitcast(bits, ir.IntType(LANES)))


def power_of_two(exponent: Any) -> Any:
    """2 to a whole power from -126 to 127."""
    return 2.0**exponent


def _exponent_bits(builder: Any, exponent: Any) -> Any:
    biased = builder.add(builder.fptosi(exponent, INTEGERS), INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(biased, INTEGERS([23] * LANES)), FLOATS)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        # Only a product may assume a number, so that a known zero drops its term. Sums keep NaN.
        _emit = _instruction(_code, flags=(*FAST, "nnan") if _name == "mul" else FAST)
        _define(getattr(operator, _prefix + _name), lanes(lanes, lanes), _emit)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), mask(lanes, lanes), _comparison(_sign))
_define(operator.and_, mask(mask, mask), _instruction("and_"))
_define(operator.or_, mask(mask, mask), _instruction("or_"))
_define(operator.neg, lanes(lanes), _instruction("fneg", flags=FAST))
_define(operator.pow, lanes(lanes, lanes), _intrinsic("pow"))
_define(abs, lanes(lanes), _intrinsic("fabs"))
_define(min, lanes(lanes, lanes), _extreme("<"))
_define(max, lanes(lanes, lanes), _extreme(">"))
_define(math.sqrt, lanes(lanes), _intrinsic("sqrt"))
_define(nearest, lanes(lanes), _intrinsic("rint"))
_define(power_of_two, lanes(lanes), _exponent_bits)
_define(where, lanes(mask, lanes, lanes), _instruction("select"))
_define(anywhere, types.boolean(mask), _any_set)
