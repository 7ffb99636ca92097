"""The CRC-32 of bytes that lie on several ranks, in rank order.

A CRC is a remainder of polynomials over GF(2), so crc(A + B) = crc(A) x^(8 len(B)) + crc(B).
"""

from aiparse_hpc.parallel.world import World

# As in zlib, the highest bit is the coefficient of x^0.
_POLYNOMIAL, _ONE = 0xEDB88320, 1 << 31


def joint_crc(world: World, crc: int, size: int) -> int:
    """The whole's CRC on every rank, from the CRC and the size of each rank's own bytes."""
    after = sum(world.gather_everywhere(size)[world.rank + 1 :])
    power = _ONE >> 8
    while after:
        crc = _product(crc, power) if after & 1 else crc
        power, after = _product(power, power), after >> 1
    whole = 0
    for part in world.gather_everywhere(crc):
        whole ^= part
    return whole


def _product(first: int, second: int) -> int:
    product = 0
    for degree in range(32):
        if first & (_ONE >> degree):
            product ^= second
        second = (second >> 1) ^ (_POLYNOMIAL * (second & 1))
    return product
