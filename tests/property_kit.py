"""Settings under which a property test is the same on every run."""

from hypothesis import HealthCheck, settings


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
