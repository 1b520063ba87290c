"""What the name of a file or folder in a platform's download says about whose it is.

Moodle   Ada Lovelace_31_assignsubmission_file/week3.ipynb     before 4.1, `file_/`
         Ada Lovelace_31_assignsubmission_file_week3.ipynb     without folders
         Participant_31_assignsubmission_onlinetext/...        anonymous; in any language
         Group A_7_assignsubmission_file/...                   the default group has no id
Canvas   lovelaceada_LATE_31_905_week3-1.ipynb                 the user's id, then the upload's
         anon_x7Kp2_905_week3.ipynb
         lovelaceada_31_text.html                              or `link.html`
"""

import re
from dataclasses import dataclass
from typing import Literal

Platform = Literal["Moodle", "Canvas"]

_MOODLE = re.compile(r"(?P<name>.*?)(?:_(?P<id>\d+))?_assignsubmission_[a-z0-9]+(?:_(?P<file>.*))?")
_CANVAS_FILE = r"_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))(?P<file>.+)"
_CANVAS_ANONYMOUS = re.compile(rf"(?P<late>LATE_)?(?P<name>anon)_(?P<id>\w{{5}}){_CANVAS_FILE}")
_CANVAS = re.compile(rf"(?P<name>[^\s.]*?)(?P<late>_LATE|_late)?_(?P<id>\d+){_CANVAS_FILE}")


@dataclass(frozen=True)
class Origin:
    name: str
    id: str = ""
    platform: Platform | None = None
    file: str = ""  # as the student called it, if the name holds that
    is_late: bool = False
    upload: int = 0  # Canvas numbers them in the order of their arrival

    @property
    def owner(self) -> tuple[Platform | None, str, str]:
        """The same for all that one student handed in."""
        return self.platform, self.id, self.name


def from_platform(name: str) -> Origin | None:
    if found := _MOODLE.fullmatch(name):
        return Origin(found["name"], found["id"] or "", "Moodle", found["file"] or "")
    if found := _CANVAS_ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name):
        is_late, upload = bool(found["late"]), int(found["upload"] or 0)
        return Origin(found["name"], found["id"], "Canvas", found["file"], is_late, upload)
    return None
