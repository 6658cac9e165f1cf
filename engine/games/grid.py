"""The names of squares."""

from string import ascii_lowercase


def square_names(width: int, height: int, stride: int) -> dict[str, int]:
    """Each square's name and bit index, from a1 eastward and then northward."""
    return {
        f"{ascii_lowercase[column]}{row + 1}": row * stride + column
        for row in range(height)
        for column in range(width)
    }


def names_in(bits: int, names: dict[str, int]) -> list[str]:
    """The names whose bits are set, sorted."""
    return sorted(name for name, index in names.items() if bits >> index & 1)
