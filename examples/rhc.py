"""Does right heart catheterisation (RHC) change how many of the next 30 days a patient survives?

    python examples/rhc.py PATH

PATH is rhc.csv from the SUPPORT study (Connors et al. 1996, JAMA 276:889-897), which the Vanderbilt
University Department of Biostatistics publishes at hbiostat.org/data. Sicker patients were catheterised
more often. Four blood tests from the first day serve as proxies of how sick each one was.
"""

import argparse

import polars as pl

import bridgeval as bv

MEASUREMENTS = (
    "age edu das2d3pc surv2md1 aps1 scoma1 wtkilo1 temp1 meanbp1 resp1 hrt1 wblc1 sod1 pot1 crea1 bili1 alb1"
)
HISTORY = "cardiohx chfhx dementhx psychhx chrpulhx renalhx liverhx gibledhx malighx immunhx transhx amihx"
CATEGORIES = "dnr1 resp card neuro gastr renal meta seps trauma ortho sex race income ninsclas cat1 cat2 ca"
POLICIES = {action: bv.Policy.always(action) for action in ("RHC", "No RHC")}


def read_patients(path: str) -> bv.Episodes:
    # A weight of 0 means that none was recorded.
    table = bv.read_table(path)
    table = table.with_columns(wt0=table.get_column("wtkilo1", default=pl.lit(1)) == 0)
    return bv.Episodes.from_frame(
        table,
        action="swang1",
        reward="t3d30",
        state=f"{MEASUREMENTS} {HISTORY} wt0 {CATEGORIES}".split(),
        reward_proxy=["ph1", "hema1"],
        action_proxy=["pafi1", "paco21"],
    )


def describe(difference: bv.Estimate) -> str:
    if not difference.identified:
        return f"the log cannot tell. {difference.obstacles[0].cause}"
    low, high = difference.interval()
    estimate = f"{difference.value:.3f} (standard error {difference.stderr:.3f})"
    return f"{estimate}, 95% interval {low:.2f} to {high:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", metavar="PATH")
    try:
        patients = read_patients(parser.parse_args().path)
        print(f"Days alive out of 30, always RHC minus always No RHC, from {len(patients):,} patients")
        for method in ("fqe", "2sls", "proximal"):
            comparison = bv.compare(patients, POLICIES, method=method)
            print(f"{method:>8}: {describe(comparison.difference('RHC', 'No RHC'))}")
    except bv.BridgevalError as error:
        parser.error(str(error))
    print("fqe ignores hidden confounding. The other two assume that the blood tests are valid proxies.")


if __name__ == "__main__":
    main()
