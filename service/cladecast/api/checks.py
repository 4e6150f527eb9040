"""Checking a caller's arguments against the models that the command line and the topics use."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from cladecast.errors import InputError
from cladecast.messages.models import describe_faults

_Model = TypeVar("_Model", bound=BaseModel)


def checked(model: type[_Model], given: object) -> _Model:
    """Lax, so that a tuple or an array will do for a list."""
    try:
        return model.model_validate(given, strict=False)
    except ValidationError as error:
        raise InputError(describe_faults(error)) from None
