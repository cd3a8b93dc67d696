import time


def timed(work, repeats=1, clock=time.perf_counter):
    """The least time, and the last result."""
    times = []
    for _ in range(repeats):
        start, result = clock(), work()
        times.append(clock() - start)
    return min(times), result
