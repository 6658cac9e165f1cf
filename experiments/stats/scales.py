"""The units that all figures share."""

import math
from statistics import NormalDist

Z95 = NormalDist().inv_cdf(0.975)  # standard errors in each half of a 95% interval
ELO_PER_LOG_ODDS = 400 / math.log(10)
