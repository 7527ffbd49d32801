"""Settings for every test."""

from hypothesis import HealthCheck, settings

# The same examples on every run, however busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
