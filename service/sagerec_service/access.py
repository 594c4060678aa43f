"""Who may ask what."""

from hashlib import blake2s
from hmac import compare_digest

from pydantic import SecretStr
from starlette.types import Scope

from sagerec_service.problems import Refusal
from sagerec_service.settings import ServiceSettings

_HOW = "send it as 'Authorization: Bearer KEY'"


class Access:
    def __init__(self, settings: ServiceSettings, public_data: bool) -> None:
        self._api_key = _digest_of(settings.api_key)
        self._admin_key = _digest_of(settings.admin_key)
        self._public_data = public_data

    def admit_reader(self, scope: Scope) -> bool:
        """Returns whether the caller may also ask by `user_id`."""
        if self._api_key or self._admin_key:
            given = _bearer_digest(scope)
            if compare_digest(given, self._api_key) | compare_digest(given, self._admin_key):
                return True
            if self._api_key:
                raise Refusal(401, f"the key is missing or wrong: {_HOW}")
        return self._public_data

    def admit_editor(self, scope: Scope) -> None:
        if not self._admin_key:
            raise Refusal(403, "edits are off: start the service with SAGEREC_ADMIN_KEY set")
        given = _bearer_digest(scope)
        if not compare_digest(given, self._admin_key):
            status = 403 if compare_digest(given, self._api_key) else 401
            raise Refusal(status, f"edits need the admin key: {_HOW}")


def _digest_of(key: SecretStr | None) -> bytes:
    """Digests are compared, so that not even a key's length shows in the time. None is empty."""
    return blake2s(key.get_secret_value().encode()).digest() if key else b""


def _bearer_digest(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            return blake2s(value[7:].strip()).digest()
    return blake2s().digest()
