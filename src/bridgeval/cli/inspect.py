"""`bridgeval inspect`."""

from .config import read_study
from .options import ColumnOptions, Config, FileOptions, LogPath
from .output import show


def inspect(
    log: LogPath = None,
    /,
    *,
    config: Config = None,
    columns: ColumnOptions | None = None,
    file: FileOptions | None = None,
) -> None:
    """Show a log's columns, episode lengths and actions, and print a study file to start from.

    The whole output is valid TOML: bridgeval inspect log.csv > study.toml
    """
    from .overview import describe

    study = read_study(config).with_flags(log, file, columns)
    frame = study.open_log()
    with study.open_client() as client:
        show(describe(study, frame, client))
