"""A version's manifest, and the checksums that tie the files to it."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

import orjson
from xxhash import xxh3_64

from sagerec_index.errors import DamagedVersionError
from sagerec_index.manifest import FORMAT, Contents, FileSum, Manifest

MANIFEST = "manifest.json"
VERSION_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_BLOCK = 2**18  # stays in the processor's cache between reading and hashing


def new_name(created: datetime) -> str:
    return f"{created:%Y%m%d-%H%M%S}-{token_hex(3)}"


def seal(folder: Path, contents: Contents, created: datetime | None = None) -> Manifest:
    created = created or datetime.now(UTC)
    files = {file.name: checksum(file) for file in sorted(folder.iterdir())}
    added = {"format": FORMAT, "version": new_name(created), "created": created, "files": files}
    manifest = Manifest.model_validate(dict(contents) | added)
    (folder / MANIFEST).write_bytes(manifest.model_dump_json(indent=1).encode())
    return manifest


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
        if fields["format"] == FORMAT:
            return Manifest.model_validate(fields)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise damaged(folder.name, [MANIFEST]) from error
    raise DamagedVersionError(
        f"version {folder.name} has format {fields['format']}, and this sagerec reads format {FORMAT}"
    )


def resized_files(folder: Path, manifest: Manifest) -> list[str]:
    """The quick half of `changed_files`."""
    return [name for name, sealed in manifest.files.items() if _size(f"{folder}/{name}") != sealed.size]


def changed_files(folder: Path, manifest: Manifest) -> list[str]:
    resized = resized_files(folder, manifest)
    return resized or [name for name, sealed in manifest.files.items() if checksum(folder / name) != sealed]


def verify(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if changed := changed_files(folder, manifest):
        raise damaged(folder.name, changed)
    return manifest


def damaged(version: str, files: list[str]) -> DamagedVersionError:
    return DamagedVersionError(f"version {version} is damaged: {files[0]} is missing or has changed")


def _size(file: str) -> int | None:
    try:
        return os.stat(file).st_size  # noqa: PTH116 (a service asks several times a second)
    except FileNotFoundError:
        return None
