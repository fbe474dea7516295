"""The chart of a profile likelihood."""

import numpy as np

from scipm_asp.report.charts import Chart, Panel, Series
from scipm_asp.report.primitives import BLUE, GREY, RED
from scipm_asp.report.scales import Axis
from scipm_asp.results.profile import Profile

_DECADES = 30.0  # values that span this ratio get a log scale
_HIGHEST = 2.5  # the axis ends at this multiple of the threshold


def profile_chart(profile: Profile) -> Chart:
    values, rise, level = profile.values, profile.rise, np.full(2, profile.threshold)
    top = float(np.clip(rise.max(), 1.2 * profile.threshold, _HIGHEST * profile.threshold))
    series = [
        Series("band", "95% interval", BLUE, np.array([profile.low, profile.high]), np.zeros(2), level),
        Series("dashes", "threshold", GREY, values[[0, -1]], level),
        Series("line", "profile", BLUE, values, rise),
        Series("dots", "", BLUE, values, rise),
        Series("rings", "estimate", RED, np.array([profile.value]), np.zeros(1)),
    ]
    x = Axis(profile.name + f" ({profile.unit})" * bool(profile.unit), 0 < _DECADES * values[0] < values[-1])
    return Chart([Panel("", x, Axis("rise in deviance", limits=(min(float(rise.min()), 0), top)), series)])
