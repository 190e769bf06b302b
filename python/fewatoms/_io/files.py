"""Replacing a file whole or not at all. Model files are replaced in the same way by the core."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ACCESS_LIST = "system.posix_acl_access"


def _copy_access(original: Path, copy: Path) -> None:
    if sys.platform == "win32":  # Access is inherited from the folder.
        return
    old = original.stat()
    with suppress(OSError):  # Only root can give a file away.
        os.chown(copy, old.st_uid, -1)
    mode = old.st_mode & 0o707
    # What one group was allowed must not pass to another.
    with suppress(OSError):
        os.chown(copy, -1, old.st_gid)
        # With an access list, the group's bits of the mode are only a limit on what the list grants.
        if sys.platform == "linux" and _ACCESS_LIST in os.listxattr(original):
            os.setxattr(copy, _ACCESS_LIST, os.getxattr(original, _ACCESS_LIST))
        elif sys.platform == "linux" and _ACCESS_LIST in os.listxattr(copy):
            os.removexattr(copy, _ACCESS_LIST)
        mode = old.st_mode & 0o777
    with suppress(OSError):  # Not every file system has permissions.
        copy.chmod(mode)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path with the same suffix to write to. If the block succeeds, it takes the place of `path`.

    Links, the owner and the permissions are kept.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".fewatoms-{secrets.token_hex(8)}{path.suffix.lower()}")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            _copy_access(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
