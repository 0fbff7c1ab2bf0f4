"""The one exception for bad input, and how its messages name an option."""

from contextvars import ContextVar

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)

_FLAGS = {"ids": "id", "costs": "cost"}


class InputError(ValueError):
    """The input cannot be evaluated as given. The message names the cause and the way out.

    >>> import offdiag as od
    >>> try:
    ...     od.evaluate([0, 1, 1], [0, 1])
    ... except od.InputError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


def option(name: str, value: object = ...) -> str:
    """Spell an option as the user would type it: `--missing drop` or `missing='drop'`."""
    if not on_command_line.get():
        return f"{name}=" + ("..." if value is ... else repr(value))
    flag = _FLAGS.get(name, name).replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    if value is ... or value is True:
        return f"--{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f'--{flag} "{text}"' if " " in text else f"--{flag} {text}"


def any_of(*names: str) -> str:
    """Spell a choice of options as the user would type them: `--logits or --scores`."""
    *others, last = map(option, names)
    return f"{', '.join(others)} or {last}"
