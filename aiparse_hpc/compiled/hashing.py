"""Multiply-shift hashing of many feature templates at once, in LLVM's portable vectors."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_SALT = 0x9E3779B1
_WORD, _INDEX = ir.IntType(32), ir.IntType(64)
_WORDS = ir.VectorType(_WORD, LANES)


@intrinsic
def hash_lanes(
    typing: Any,
    shares: Any,
    words: Any,
    values: Any,
    choices: Any,
    first: Any,
    shift: Any,
    flips: Any,
    slots: Any,
    at: Any,
) -> Any:
    """For LANES templates t from `first` on, unchecked, and all in uint32:

    key = sum(shares[word, role, t] for role, word in enumerate(words)) + values[choices[t]] * SALT
    slots[row, at + t - first] = key >> shift ^ flips[row], for each row of `flips`
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def lanes_at(argument: int, *index: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, args[argument])
            index = tuple(_INDEX(i) if isinstance(i, int) else i for i in index)
            pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
            return builder.bitcast(pointer, _WORDS.as_pointer())

        def splat(number: Any) -> Any:
            one = builder.insert_element(_WORDS(None), builder.trunc(number, _WORD), _WORD(0))
            return builder.shuffle_vector(one, one, _WORDS(None))

        options = builder.load(lanes_at(2, 0), align=4)
        chosen, picked = builder.load(lanes_at(3, args[4]), align=4), _WORDS(None)
        for lane in map(_WORD, range(LANES)):  # LLVM makes one permutation of this.
            value = builder.extract_element(options, builder.extract_element(chosen, lane))
            picked = builder.insert_element(picked, value, lane)
        keys = builder.mul(picked, _WORDS([_SALT] * LANES))
        for role, word in enumerate(cgutils.unpack_tuple(builder, args[1])):
            keys = builder.add(keys, builder.load(lanes_at(0, word, role, args[4]), align=4))
        found = builder.lshr(keys, splat(args[5]))
        for row, flip in enumerate(cgutils.unpack_tuple(builder, args[6])):
            builder.store(builder.xor(found, splat(flip)), lanes_at(7, row, args[8]), align=4)

    if all((a.dtype, a.layout) == (types.uint32, "C") for a in (shares, values, choices, slots)):
        index = types.intp
        words, flips = types.UniTuple(index, len(words)), types.UniTuple(index, len(flips))
        arguments = (shares, words, values, choices, index, index, flips, slots, index)
        return types.void(*arguments), generate
