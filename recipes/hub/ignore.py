"""Which files stay off the hub."""

import contextlib
import re
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

GITIGNORE = ".gitignore"  # as on huggingface.co, only the one at the top counts
# Trainer writes this unrestricted pickle beside every model. It would run code on whoever opened it.
NEVER_PUBLISHED = "training_args.bin"


class Ignored:
    """The paths that a .gitignore with this content keeps out."""

    def __init__(self, rules: bytes) -> None:
        self._spec = GitIgnoreSpec([])
        for line in rules.decode("utf-8-sig", "replace").splitlines():
            with contextlib.suppress(ValueError, re.error):  # git passes over a rule that it cannot read
                # In git, a/** is what lies in a. pathspec would match the folder itself too.
                self._spec += GitIgnoreSpec.from_lines([f"{line}/*" if line.endswith("/**") else line])

    def __contains__(self, path: str) -> bool:
        file = PurePosixPath(path)
        folders = (f"{folder}/" for folder in file.parents[:-1])  # no `!` rule brings a file back from an ignored one
        return file.name == NEVER_PUBLISHED or any(map(self._spec.match_file, (path, *folders)))
