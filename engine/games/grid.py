"""The names of squares."""

from string import ascii_lowercase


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

    def names_in(self, bits: int) -> list[str]:
        """Sorted."""
        bits, names = bits & self._all, []
        while bits:
            names.append(self.of_bit[bit := bits & -bits])
            bits ^= bit
        return sorted(names)
