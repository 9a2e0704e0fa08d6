from console.core.outcomes import backoff


def test_backoff_grows_with_jitter_to_a_ceiling():
    assert max(backoff(1) for _ in range(50)) < min(backoff(3) for _ in range(50))
    assert len({backoff(5) for _ in range(10)}) > 1
    assert backoff(10_000) <= 150
