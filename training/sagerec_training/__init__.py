"""From tables to a published version."""

import sagerec_index  # noqa: F401 (turns telemetry off)
