"""The base of every value that crosses a thread, a process or the disk."""

from typing import dataclass_transform

import msgspec


@dataclass_transform(frozen_default=True, field_specifiers=(msgspec.field,))
class Record(msgspec.Struct, frozen=True):
    """Frozen data that converts to and from JSON."""


class Tagged(Record, tag=True):
    """A record whose JSON names its kind under "type".

    One that is stored or printed sets its own `tag`, so that renaming the class cannot change a format.
    """
