"""A project's key, from which the key of each locked unit is derived."""

import hmac
import os
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from phiq.core.errors import InputError
from phiq.core.files import read_text, write_text
from phiq.firmware.project.folder import NODES, UNITS
from phiq.firmware.project.manifest import MANIFEST

KEY_FOLDER = "key"
_IGNORE = """\
# The key is secret. Commit this file, so that a clone knows that there is a key, and makes no other.
*
!.gitignore
"""


@dataclass(frozen=True)
class Key:
    path: Path

    @classmethod
    def of(cls, directory: Path) -> "Key":
        """Return a project's key. A network's nodes and a unit's own build use that of the enclosing project."""
        while (whole := directory.resolve()).parent.name in (NODES, UNITS) and (whole.parents[1] / MANIFEST).exists():
            directory = whole.parents[1]
        return cls(directory / KEY_FOLDER / "phiq.key")

    @property
    def is_elsewhere(self) -> bool:
        """Whether the project has a key that this copy of it lacks."""
        return self.path.with_name(".gitignore").exists() and not self.path.exists()

    def ensure(self) -> None:
        """Make the key, unless the project already has one."""
        if self.is_elsewhere:
            raise InputError(
                f"{self.path}: this project has a key, but it is not here; copy it from the computer that made it or, "
                f"if no unit was locked with it, delete {self.path.parent}"
            )
        if not self.path.exists():
            self._make()
        if not (ignore := self.path.with_name(".gitignore")).exists():
            write_text(ignore, _IGNORE)
        self._secret()

    def for_unit(self, salt: bytes) -> bytes:
        """Derive the key that one unit stores. Reading it out of one chip reveals nothing about the others."""
        return hmac.digest(self._secret(), salt, "sha256")[:16]

    def _make(self) -> None:
        try:
            self.path.parent.mkdir(exist_ok=True)
            with NamedTemporaryFile("w", dir=self.path.parent) as draft:  # which only its owner can read
                draft.write(secrets.token_hex(32) + "\n")
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, self.path)  # unlike a rename, this never replaces another station's key
        except OSError as error:
            if not self.path.exists():
                raise InputError(f"{self.path}: cannot write it ({error.strerror}); check the folder") from error

    def _secret(self) -> bytes:
        if not re.fullmatch("[0-9a-fA-F]{64}", text := read_text(self.path, 1 << 20).strip()):
            raise InputError(f"{self.path}: not a key, which is 64 hexadecimal digits; restore it from your backup")
        return bytes.fromhex(text)
