"""Time bayesfit beside its peers: `python tests/benchmarks/run.py [workload ...]`.

Each time is the best of three after a warm-up, and a row is printed only if the answers agree.
"""

import argparse
import platform
import warnings

import accuracy
import closed_forms
import curves
import descents
import families
import leaving_out
import multilevel
import scaling
import tuning
import waits

MODULES = (
    closed_forms,
    descents,
    families,
    curves,
    multilevel,
    leaving_out,
    tuning,
    waits,
    scaling,
    accuracy,
)
WORKLOADS = {name: run for module in MODULES for name, run in module.WORKLOADS.items()}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of: {', '.join(WORKLOADS)}")
    warnings.simplefilter("ignore")  # the peers warn freely
    print(platform.platform(), "Python", platform.python_version())
    for name in parser.parse_args().workloads or WORKLOADS:
        for line in WORKLOADS[name]():
            print(f"{name:18} {line}", flush=True)
