"""The version format, the store, and every query. Needs no torch."""

import os

# These libraries report usage to their makers unless told not to before they load. The other three packages
# import this one first, and child processes inherit the variables.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
