"""HTTP, caching, metrics and the explorer. Needs no torch."""

import sagerec_index  # noqa: F401 (turns telemetry off)
