"""Agents' options: the value `auto`, and a record of those given, by which runs label an agent."""

import functools
import inspect
import os
from numbers import Real
from typing import Any

from cornered.engine.util.checks import normalise, options_for
from cornered.engine.util.errors import CorneredError
from cornered.engine.util.specs import format_spec

AUTO = "auto"


class RemembersOptions:
    """Notes the arguments of a subclass's constructor, whatever it then does with them."""

    given_options: dict[str, Any]  # defaults aside; a function stands as its name

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        build = cls.__init__

        @functools.wraps(build)
        def remembering(self: RemembersOptions, *args: Any, **kwargs: Any) -> None:
            if cls is not type(self) and not args:  # a subclass passes on what it does not know
                kwargs = options_for(type(self).__name__, functools.partial(build, self), kwargs)
            build(self, *args, **kwargs)
            if cls is type(self) and "_lock" not in vars(self):
                raise CorneredError(f"{cls.__name__}.__init__ must call super().__init__")
            # The outermost constructor finishes last, so its arguments are those that stay.
            self.given_options = _plain_options(
                inspect.signature(build).bind(self, *args, **kwargs)
            )

        cls.__init__ = remembering  # type: ignore[method-assign, assignment]

    def __repr__(self) -> str:
        return format_spec(type(self).__name__, self.given_options)


def _plain_options(call: inspect.BoundArguments) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, value in list(call.arguments.items())[1:]:
        parameter = call.signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= value
        elif repr(value) != repr(parameter.default):
            given[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return {
        name: getattr(value, "__name__", type(value).__name__) if callable(value) else value
        for name, value in given.items()
        if name != "label" and (callable(value) or isinstance(value, Real | str | None))
    }


def is_auto(value: object) -> bool:
    return isinstance(value, str) and normalise(value) == AUTO
