"""Who may call a route, and the keys by which callers prove it."""

from enum import Enum, auto
from hashlib import blake2s
from hmac import compare_digest

from pydantic import SecretStr

from sagerec_service.problems import Refusal
from sagerec_service.settings import ServiceSettings

_HOW = "send it as 'Authorization: Bearer KEY'"


class Access(Enum):
    PUBLIC = auto()
    """Anyone."""
    READER = auto()
    """The API key or the admin key. Anyone, if the service has no API key."""
    EVENTS = auto()
    """The events key or the admin key."""
    ADMIN = auto()
    """The admin key."""


class Keys:
    def __init__(self, settings: ServiceSettings, public_data: bool) -> None:
        """With `public_data`, queries by `user_id` and events need no key."""
        keys = {
            Access.ADMIN: settings.admin_key,
            Access.READER: settings.api_key,
            Access.EVENTS: settings.events_key,
        }
        self._digests = {access: _digest_of(key) for access, key in keys.items() if key}
        self.public_data = public_data
        open_unless_keyed = (Access.READER, Access.EVENTS) if public_data else (Access.READER,)
        self._open = (Access.PUBLIC, *(access for access in open_unless_keyed if not keys[access]))

    def admit(self, access: Access, authorization: bytes) -> bool:
        """Refuses a caller without this access. Returns whether they may also ask by `user_id`."""
        held = self._held(authorization) if authorization else ()
        if access in held or Access.ADMIN in held:
            return True
        if access in self._open:
            return self.public_data
        raise self._refusal(access, has_other_key=bool(held))

    def allow(self, access: Access, authorization: bytes) -> bool:
        return access in self._open or not {access, Access.ADMIN}.isdisjoint(self._held(authorization))

    def _held(self, authorization: bytes) -> tuple[Access, ...]:
        scheme, _, key = authorization.partition(b" ")
        if scheme.lower() != b"bearer":
            return ()
        given = blake2s(key.strip()).digest()
        return tuple([access for access, digest in self._digests.items() if compare_digest(given, digest)])

    def _refusal(self, access: Access, has_other_key: bool) -> Refusal:
        variable = {Access.READER: "API", Access.EVENTS: "EVENTS", Access.ADMIN: "ADMIN"}[access]
        if access not in self._digests and Access.ADMIN not in self._digests:
            return Refusal(403, f"this is off: start the service with SAGEREC_{variable}_KEY set")
        if has_other_key:
            return Refusal(403, f"this needs SAGEREC_{variable}_KEY, which is another key: {_HOW}")
        return Refusal(401, f"the key (SAGEREC_{variable}_KEY) is missing or wrong: {_HOW}")


def _digest_of(key: SecretStr) -> bytes:
    """Digests are compared, so that not even a key's length shows in the time."""
    return blake2s(key.get_secret_value().encode()).digest()
