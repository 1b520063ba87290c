"""What a recording did not see, examine or finish. Without it, silence would look like health."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unseen:
    """Each field is a whole sentence."""

    what: str
    reason: str
    advice: str

    def __str__(self) -> str:
        return f"{self.what} {self.reason} {self.advice}"
