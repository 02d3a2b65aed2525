"""One of several slices of a study's runs."""

import re
from dataclasses import dataclass
from typing import Self

from sensorium.errors import UserError


@dataclass(frozen=True)
class Shard:
    number: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str | None) -> Self:
        if text is None:
            return cls()
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(text))
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise UserError(f"A shard is I/N, with I from 1 to N, such as 2/8, and {text!r} is not.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def of[T](self, runs: list[T]) -> list[T]:
        """Runs come cell by cell for each seed, so neighbours make a slice with its share of slow and fast cells."""
        return runs[len(runs) * (self.number - 1) // self.count : len(runs) * self.number // self.count]
