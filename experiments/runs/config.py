"""A job's options are one struct, which gives its flags, its keywords and their checks.

It imports no engine, so `--help` is quick.
"""

import functools
from typing import Annotated, Any, NamedTuple, Self, get_args, get_origin

import msgspec
from msgspec import Meta

from cornered.engine.util.checks import check_float, check_int, flag, keyed


def about(
    description: str,
    *bounds: float,
    title: str = "",
    metavar: str = "",
    usual: str = "",
    flag: str = "",
) -> Meta:
    """`usual` says what None means. `title`, for messages, and `flag` are by default the name."""
    low, high = bounds or (None, None)
    extra = {"metavar": metavar, "usual": usual, "flag": flag}
    return Meta(title=title, description=description, ge=low, le=high, extra=extra)


class Config(msgspec.Struct, frozen=True, kw_only=True):
    @classmethod
    def checked(cls, /, *, without: tuple[str, ...] = (), **given: Any) -> Self:
        """`without` has the options that the caller does not take."""
        values = keyed("option", given, [n for n in cls.__struct_fields__ if n not in without])
        options = options_of(cls)
        return cls(**values | {n: options[n].checked(values[n]) for n in options if n in values})

    @classmethod
    def default_in_words(cls, name: str) -> str:
        """For an option whose flag passes None unless it is given."""
        return options_of(cls)[name].usual


class Option(NamedTuple):
    kind: Any
    default: Any
    meta: Meta
    title: str
    metavar: str
    usual: str
    flag: str

    def checked(self, value: Any) -> Any:
        """Text, lists and numbers without bounds are left to the code that uses them."""
        if self.kind is bool:
            return flag(self.title, value)
        if self.meta.ge is None or (value is None and self.default is None):
            return value
        check: Any = check_int if self.kind is int else check_float
        title = self.title + ", in seconds," * (self.metavar == "SECONDS")
        return check(title, value, self.meta.ge, self.meta.le)


@functools.cache
def options_of(struct: type[Config]) -> dict[str, Option]:
    """Those fields that have a description."""
    options = {}
    for field in msgspec.structs.fields(struct):
        for each in field.type, *get_args(field.type):
            if get_origin(each) is Annotated:
                kind, meta = get_args(each)
                title = meta.title or field.name
                options[field.name] = Option(kind, field.default, meta, title, **meta.extra)
    return options
