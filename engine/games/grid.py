"""The names of squares."""

from itertools import compress
from string import ascii_lowercase

_DIGIT_VALUES = bytes.maketrans(b"01", b"\0\1")


def square_names(width: int, height: int, stride: int) -> dict[str, int]:
    """Each square's name and bit index, from a1 eastward and then northward."""
    return {
        f"{ascii_lowercase[column]}{row + 1}": row * stride + column
        for row in range(height)
        for column in range(width)
    }


class BitNames:
    """From bits back to their names. Positions are written for every action of a program."""

    def __init__(self, names: dict[str, int]) -> None:
        self.of_bit = {1 << index: name for name, index in names.items()}
        self._all = sum(self.of_bit)
        self._by_index = [
            self.of_bit.get(1 << index, "") for index in range(self._all.bit_length())
        ]

    def names_in(self, bits: int) -> list[str]:
        """Sorted."""
        is_set = f"{bits & self._all:b}"[::-1].encode().translate(_DIGIT_VALUES)
        return sorted(compress(self._by_index, is_set))
