"""Building a named part from a recipe's options."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError, validate_call

from udoppler.core.errors import invalid, unknown


def build[Part](what: str, registry: Mapping[str, Callable[..., Part]], spec: Mapping[str, Any], *context: Any) -> Part:
    """Call `registry[spec["name"]]` with `context`, and the rest of `spec` checked against its annotations."""
    options = dict(spec)
    name = str(options.pop("name", ""))
    if name not in registry:
        raise unknown(what, name, registry)
    signature = inspect.signature(registry[name])
    settable = [option for option in signature.parameters.values() if option.kind is option.KEYWORD_ONLY]

    def checked(**values: Any) -> dict[str, Any]:
        return values

    checked.__signature__ = signature.replace(parameters=settable)  # type: ignore[attr-defined]
    checked.__annotations__ = {option.name: option.annotation for option in settable}
    try:
        options = validate_call(checked)(**options)
    except ValidationError as error:
        raise invalid(f"{what} {name}", error, [option.name for option in settable]) from error
    return registry[name](*context, **options)
