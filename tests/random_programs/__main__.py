"""A long batch of random programs: python -m tests.random_programs --count 3000"""

import argparse
import random
import warnings

from tests.random_programs.search import BATCHES, Tally, search_until

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=3000, help="distinct programs")
parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="by default a fresh one")
parser.add_argument("--statements", type=int, default=9, help="about how many a program has")
parser.add_argument("--kinds", nargs="+", choices=BATCHES, default=list(BATCHES), help="of batch")
parser.add_argument("--no-shrink", action="store_true")
options, tally = parser.parse_args(), Tally()
warnings.filterwarnings("error", "autocf runs .* unoptimised")
warnings.filterwarnings("ignore", "autocf has traced")
print(f"seed {options.seed}", flush=True)
for _ in search_until(
    options.count, options.seed, tally, options.kinds, shrink=not options.no_shrink, statements=options.statements
):
    print(tally, flush=True)
for source, refusal in tally.refusals.items():
    print(source, refusal, sep="\n", end="\n\n")
print(tally)
raise SystemExit(bool(tally.failures) or len(tally.refusals) >= 0.02 * len(tally.sources))
