"""Time `read_table` on each format, beside polars' own reader with its default settings.

python benchmarks/files.py [--rows 2000 1000000]
"""

import argparse
import gzip
import tempfile
import timeit
from functools import partial
from pathlib import Path

import polars as pl

import bridgeval as bv

HORIZON = 10
# Writing a workbook takes far longer than reading it, so the large one is smaller.
MOST_EXCEL_ROWS = 50_000
EUROPEAN = {"separator": ";", "decimal_comma": True}

FORMATS = {
    "CSV": (pl.DataFrame.write_csv, pl.read_csv),
    "CSV, 3 decimals": (partial(pl.DataFrame.write_csv, float_precision=3), pl.read_csv),
    "CSV, decimal commas": (partial(pl.DataFrame.write_csv, **EUROPEAN), partial(pl.read_csv, **EUROPEAN)),
    "CSV, gzipped": (
        lambda log, path: path.write_bytes(gzip.compress(log.write_csv().encode(), 1)),
        pl.read_csv,
    ),
    "Parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "JSON Lines": (pl.DataFrame.write_ndjson, pl.read_ndjson),
    "Excel": (pl.DataFrame.write_excel, pl.read_excel),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 1_000_000])
    print("| Format | Rows | `read_table`, ms | polars, ms |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.xlsx")
        for rows in parser.parse_args().rows:
            table = bv.simulate.WORLDS["curved"].table(rows // HORIZON, HORIZON)
            for name, (write, read) in FORMATS.items():
                log = table.head(MOST_EXCEL_ROWS) if name == "Excel" else table
                write(log, path)
                ours, theirs = (
                    1000 * min(timeit.repeat(partial(reader, path), number=1, repeat=3))
                    for reader in (bv.read_table, read)
                )
                print(f"| {name} | {len(log):,} | {ours:,.0f} | {theirs:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
