"""A version's manifest, and the checksums that tie the files to it."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

import orjson
from xxhash import xxh3_64

from sagerec_index.schema.errors import DamagedVersionError, FormatError
from sagerec_index.schema.manifest import FORMAT, Contents, FileSum, Manifest

MANIFEST = "manifest.json"
VERSION_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_BLOCK = 2**18  # stays in the processor's cache between reading and hashing


def new_name(created: datetime) -> str:
    return f"{created:%Y%m%d-%H%M%S}-{token_hex(3)}"


def seal(folder: Path, contents: Contents, created: datetime | None = None) -> Manifest:
    created = created or datetime.now(UTC)
    files = {name: checksum(folder / name) for name in files_in(folder)}
    added = {"format": FORMAT, "version": new_name(created), "created": created, "files": files}
    manifest = Manifest.model_validate(dict(contents) | added)
    (folder / MANIFEST).write_bytes(manifest.model_dump_json(indent=1).encode())
    return manifest


def files_in(folder: Path) -> list[str]:
    """Their paths from `folder`, however deep they lie."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def checksum(file: Path) -> FileSum:
    # Read, not mapped: a file that is cut short meanwhile must not be a bus error.
    digest, block = xxh3_64(), memoryview(bytearray(_BLOCK))
    with file.open("rb", buffering=0) as stream:
        while count := stream.readinto(block):
            digest.update(block[:count])
        return FileSum(size=stream.tell(), xxh3=digest.hexdigest())


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = orjson.loads((folder / MANIFEST).read_bytes())
        if fields["format"] in range(1, FORMAT + 1):
            return Manifest.model_validate(fields)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, MANIFEST) from error
    raise FormatError(
        f"version {folder.name} has format {fields['format']}, and this sagerec reads formats up to {FORMAT}"
    )


def verify(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    for name, sealed in manifest.files.items():
        if not (folder / name).exists() or checksum(folder / name) != sealed:
            raise _damaged(folder, name)
    return manifest


class FileGuard:
    """Notices damage to the files of a version that is in use. It reads only those that were touched."""

    def __init__(self, folder: Path, manifest: Manifest, checked_at: float) -> None:
        """`checked_at` is when `verify` began, in epoch seconds."""
        self._folder, self._sums = folder, manifest.files
        self._paths = {name: str(folder / name) for name in manifest.files}
        stamps = {name: self._stamp(name) for name in manifest.files}
        self._sound = {name: stamp for name, stamp in stamps.items() if stamp and stamp[0] < checked_at}

    def check(self) -> None:
        """Raises `DamagedVersionError`. A file that is deleted stays whole for those that have it open."""
        for name, sealed in self._sums.items():
            if (stamp := self._stamp(name)) and stamp != self._sound.get(name):
                with suppress(OSError):
                    if stamp[1] != sealed.size or checksum(self._folder / name) != sealed:
                        raise _damaged(self._folder, name)
                    self._sound[name] = stamp

    def _stamp(self, name: str) -> tuple[float, int] | None:
        """The time of the last change, which unlike the modification time can't be set, and the size."""
        with suppress(OSError):
            status = os.stat(self._paths[name])  # noqa: PTH116 (faster, and this runs twice a second)
            return status.st_ctime, status.st_size
        return None


def _damaged(folder: Path, file: str) -> DamagedVersionError:
    return DamagedVersionError(f"version {folder.name} is damaged: {file} is missing or has changed")
