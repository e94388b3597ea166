"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from pointpost.errors import PointpostError

type PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, content: str | bytes | memoryview) -> Path:
    """Write beside the target, then rename over it. Missing folders are made."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise PointpostError(f"Cannot write {path}: it is not a regular file. Give a file name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".pointpost-") as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    return Path(path)


def deliver(content: str, path: PathLike | None) -> str:
    """Return the text, and write it if there is a path."""
    if path is None:
        return content
    write_atomically(path, content)
    return _Written(content)


class _Written(str):
    """Text that is now in a file. A notebook does not echo it."""

    def _ipython_display_(self) -> None:
        return None
