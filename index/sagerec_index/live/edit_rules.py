"""How a change joins an item's stored edit, and which fields of an edit apply to a version.

Edits are plain dictionaries, because a feed brings a million of them. Beside the fields of an `Edit`
that are set, one may hold:

- `added`: whether the item exists when the catalogue lacks it;
- `claims`: for each describing field, `over`, the fingerprints of the catalogue's values that it replaces,
  `since`, the time of the version that it was set on, and `until`, that of the first that it yielded to.

The first release stored neither. Such an edit applies to every version until `settled` ties it to one.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from sagerec_index.schema.answers import AttributeType
from sagerec_index.version.catalogue import BLANK, fingerprint

if TYPE_CHECKING:  # it imports FAISS, which listing versions can do without
    from sagerec_index.version.version import Version

StoredEdit = dict[str, Any]
"""One with nothing but its `id` stands for no edit."""

DESCRIBING = ("title", "genres", "tags", "description", "year")
"""These fields yield when the catalogue's own value changes."""

_REMEMBERED_VALUES = 8


@dataclass(frozen=True)
class LogHead:
    """What holds for the log as a whole."""

    position: int = 0
    token: str = ""
    """New with each change, so that a restored backup is told from the log that it replaced."""
    prompt: int = 0
    """The position of the latest change whose items must be able to enter cached lists at once."""
    genres: list[str] = field(default_factory=list)
    """The order of all genres, as of the last edit that brought a new one."""
    types: dict[str, AttributeType] = field(default_factory=dict)
    """Of each attribute that has been set live."""


def describes(edit: StoredEdit) -> bool:
    return not edit.keys().isdisjoint(DESCRIBING)


def adds(edit: StoredEdit) -> bool:
    return bool(edit.get("added", "title" in edit or "genres" in edit))


def filled_blanks(edit: StoredEdit) -> dict[str, Any]:
    """The fields that the catalogue had no value for. Training takes these into the next version."""
    return {
        name: edit[name]
        for name, claim in edit.get("claims", {}).items()
        if BLANK in claim["over"] and (adds(edit) or "until" not in claim)
    }


def fields_in_force(edit: StoredEdit, version: "Version", row: int | None) -> dict[str, Any]:
    """The describing fields that replace the version's. `row` is None where that lacks the item."""
    fields = {name: edit[name] for name in DESCRIBING if name in edit}
    if row is None or not fields:
        return fields
    own, time, claims = version.catalogue.fingerprints(row), _time_of(version), edit.get("claims", {})
    return {
        name: value
        for name, value in fields.items()
        if fingerprint(value) != own[name] and (name not in claims or _stands(claims[name], own[name], time))
    }


def merged(edit: StoredEdit, change: StoredEdit, version: "Version | None", row: int | None) -> StoredEdit:
    """The edit after a change that was made while `version` was served."""
    after = edit | change
    if "attributes" in after:
        after["attributes"] = edit.get("attributes", {}) | change.get("attributes", {})
    if version and describes(change):
        after["added"] = adds(edit) if row is not None else adds(edit) or adds(change)
        own = _own_fingerprints(version, row)
        after["claims"] = claims = dict(edit.get("claims", {}))
        for name in DESCRIBING:
            if name in change:
                claims[name] = _claim(
                    claims.get(name), own[name], fingerprint(change[name]), _time_of(version)
                )
                if claims[name]["over"] == [fingerprint(change[name])]:  # the catalogue says the same
                    del after[name], claims[name]
    unused = [name for name in ("hidden", "attributes", "claims") if not after.get(name)]
    for name in unused if describes(after) else [*unused, "added"]:
        after.pop(name, None)
    return after


def settled(edit: StoredEdit, version: "Version", row: int | None) -> StoredEdit:
    """Records which fields have yielded, so that they don't return if the catalogue's old value does."""
    if not describes(edit):
        return edit
    own, time, claims = _own_fingerprints(version, row), _time_of(version), dict(edit.get("claims", {}))
    for name in DESCRIBING:
        if name in edit and name not in claims:
            claims[name] = _claim(None, own[name], fingerprint(edit[name]), time)
        elif name in edit and row is not None and not _stands(claims[name], own[name], time):
            claims[name] = {"until": time} | claims[name]
    return edit | {"added": edit.get("added", row is None and adds(edit)), "claims": claims}


def _claim(earlier: dict[str, Any] | None, own: int, value: int, time: float) -> dict[str, Any]:
    # Training takes in a field that fills a blank, so a version's value may be an earlier one of this edit.
    if earlier and BLANK in earlier["over"] and own in earlier["over"] and "until" not in earlier:
        over = [BLANK, own, *earlier["over"][-_REMEMBERED_VALUES:], value]
    else:
        over = [BLANK, value] if own == BLANK else [own]
    return {"over": list(dict.fromkeys(over)), "since": time}


def _stands(claim: dict[str, Any], own: int, time: float) -> bool:
    """An older version's value is no correction, so the edit outlasts a rollback."""
    return bool(time < claim.get("until", float("inf")) and (own in claim["over"] or time <= claim["since"]))


def _own_fingerprints(version: "Version", row: int | None) -> dict[str, int]:
    return dict.fromkeys(DESCRIBING, BLANK) if row is None else version.catalogue.fingerprints(row)


def _time_of(version: "Version") -> float:
    return version.manifest.created.timestamp()
