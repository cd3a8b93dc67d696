"""The name of a pin, as a spec gives it."""

from typing import Annotated

from pydantic import BeforeValidator, Field

_Text = BeforeValidator(lambda value: str(value).strip() if isinstance(value, int | str) else value)
Pin = Annotated[str, _Text, Field(pattern=r"^[A-Za-z0-9_]{1,32}$")]
AlarmPin = Annotated[str, _Text, Field(pattern=r"^!?[A-Za-z0-9_]{1,32}$")]
