"""Works out which site each recording is from, for a design that zeroes or learns at each site."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from phiq.core.log import Log, Visit
from phiq.logs.files.names import file_states


def with_visits(log: Log, quiet: int, fewest: int) -> Log:
    """Return the log with each recording's site and mode.

    A subject is a site. Otherwise a file is, if it has `fewest` rows of the `quiet` class to adapt on. But a folder
    in which some file has not, as when each file is one class, is one site. Its files' names then tell modes apart.
    """
    paths = log.paths or [f"{number}" for number in range(log.recordings.max() + 1)]
    files = list(dict.fromkeys(paths))
    own = np.bincount(log.files, log.quiet_rows(quiet), len(files))
    folders = {Path(path).parent for path, rows in zip(files, own, strict=True) if rows < fewest}
    sites: list[object] = [Path(path).parent if Path(path).parent in folders else path for path in paths]
    if log.subjects is not None:
        subjects = np.zeros(len(paths), np.int64)
        subjects[log.recordings] = log.subjects
        sites = [*subjects.tolist()]
    names = dict(zip(files, file_states(files), strict=True))
    numbers = {site: number for number, site in enumerate(dict.fromkeys(sites))}
    return replace(
        log, visits=tuple(Visit(numbers[site], names[path]) for site, path in zip(sites, paths, strict=True))
    )
