import time


def until(condition, seconds=180):
    """What `condition` returns, as soon as that is true. The limit only guards against a hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result
