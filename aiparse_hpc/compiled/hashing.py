"""Multiply-shift hashing (Dietzfelbinger et al. 1997) of LANES feature templates at once.

A template's key is the sum, in uint32, of one share for each word that it reads and of a value that
belongs to the words together, such as their distance. The top bits of the key are its slot in the
table of weights. `hash_keys` makes a vector of keys and `store_slots` writes their slots. Stored
models depend on these hashes, so LANES is the same on every CPU. No index is checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from aiparse_hpc.compiled.numba_internals import Call, emit, vector_type
from aiparse_hpc.compiled.simd import WIDTH

LANES = 16
# A prime near 2**32 over the golden ratio, which spreads small values over the top bits.
_SALT = 0x9E3779B1
_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, LANES)
_KEYS = vector_type(f"uint32x{LANES}", _WORDS, {})


def _hold_words(*arrays: Any) -> bool:
    return all((array.dtype, array.layout) == (types.uint32, "C") for array in arrays)


@intrinsic
def hash_keys(typing: Any, shares: Any, words: Any, values: Any, choices: Any, first: Any) -> Any:
    """The keys of the templates t from `first` on. `words` is a tuple, and `values` has LANES.

    key = sum(shares[word, role, t] for role, word in enumerate(words)) + values[choices[t]] * SALT
    """

    def write(call: Call) -> ir.Value:
        builder, first = call.builder, call.args[4]
        chosen, picked = builder.load(call.address(3, first, of=_WORDS), align=4), _WORDS(None)
        within = builder.and_(chosen, _WORDS([WIDTH - 1] * LANES))
        # LLVM turns the inner loop into permutations only if `options` fits in one register.
        for start in range(0, LANES, WIDTH):
            address = call.address(2, first.type(start), of=ir.VectorType(_WORD, WIDTH))
            options, found = builder.load(address, align=4), _WORDS(None)
            for lane in map(_WORD, range(LANES)):
                value = builder.extract_element(options, builder.extract_element(within, lane))
                found = builder.insert_element(found, value, lane)
            is_here = builder.icmp_unsigned(">=", chosen, _WORDS([start] * LANES))
            picked = builder.select(is_here, found, picked)
        keys = builder.mul(picked, _WORDS([_SALT] * LANES))
        for role, word in enumerate(call.members(1)):
            address = call.address(0, word, role, first, of=_WORDS)
            keys = builder.add(keys, builder.load(address, align=4))
        return keys

    if _hold_words(shares, values, choices):
        words = types.UniTuple(types.intp, len(words))
        return _KEYS(shares, words, values, choices, types.intp), emit(write)


@intrinsic
def store_slots(typing: Any, keys: Any, shift: Any, slots: Any, at: Any) -> Any:
    """`slots[at : at + LANES] = keys >> shift`."""

    def write(call: Call) -> None:
        builder, (keys, shift, _, at) = call.builder, call.args
        one = builder.insert_element(_WORDS(None), builder.trunc(shift, _WORD), _WORD(0))
        found = builder.lshr(keys, builder.shuffle_vector(one, one, _WORDS(None)))
        builder.store(found, call.address(2, at, of=_WORDS), align=4)

    if _hold_words(slots):
        return types.void(_KEYS, types.intp, slots, types.intp), emit(write)
