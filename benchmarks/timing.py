import time


def timed(work, repeats=1):
    """The least time, and the last result."""
    times = []
    for _ in range(repeats):
        start, result = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return min(times), result
