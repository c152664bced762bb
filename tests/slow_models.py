"""The models once more, slowly and straight from their equations. Nothing here imports urnbox."""

import functools
import math
from fractions import Fraction

from scipy.special import expit, logit


def rising(x, n):
    return math.prod((x + i for i in range(n)), start=Fraction(1))


@functools.cache
def box_beliefs(size, opened, red, g=1, k=1):
    """P(red majority) and P(next is red) as fractions, by summing over the board's total of red boxes."""
    weights = {
        j: math.comb(size - opened, j - red) * rising(Fraction(g), j) * rising(Fraction(k), size - j)
        for j in range(red, red + size - opened + 1)
        if 2 * j != size
    }
    total = sum(weights.values())
    next_red = sum(w * Fraction(j - red, max(size - opened, 1)) for j, w in weights.items())
    return sum(w for j, w in weights.items() if 2 * j > size) / total, next_red / total


def beads_beliefs(ratio, opened, red):
    red_jar = ratio**red * (1 - ratio) ** (opened - red)
    p = red_jar / (red_jar + (1 - ratio) ** red * ratio ** (opened - red))
    return p, p * ratio + (1 - p) * (1 - ratio)


class Observer:
    """The losses of one box or beads trial, given as a dictionary of its columns."""

    def __init__(self, row, alpha=0.0, beta=0.0, rise=0.0, colour_prior=(1, 1), hazard=None):
        self.row, self.alpha, self.beta, self.rise = row, alpha, beta, rise
        self.size = int(row.get("n_boxes") or row["max_draws"])
        self.colour_prior = colour_prior
        self.hazard = hazard or [0, *(1 / (self.size - i) for i in range(1, self.size))]
        self.opening = functools.cache(self.opening)

    def beliefs(self, i, u):
        if "ratio" in self.row:
            return beads_beliefs(self.row["ratio"], i, u)
        return tuple(map(float, box_beliefs(self.size, i, u, *self.colour_prior)))

    def naming(self, i, u):
        red = self.beliefs(i, u)[0]
        win, error, cost = (
            self.row.get(n, math.nan) for n in ("reward_correct", "reward_error", "cost_per_draw")
        )
        worth = 1 if math.isnan(win) else (win - cost * i - error) / (win - error)
        if self.row.get("cost_charged") == "always":
            pays = [p * win + (1 - p) * error - cost * i for p in (1 - red, red)]
            return [(win - pay) / (win - error) for pay in pays]
        return [1 - (1 - red) * worth, 1 - red * worth]

    def losses(self, i, u):
        """Of naming blue, naming red and, unless all are open, opening."""
        return self.naming(i, u) + ([self.opening(i, u)] if i < self.size else [])

    def opening(self, i, u):
        h, red = self.hazard[i] if self.row.get("limited") else 0, self.beliefs(i, u)[1]
        onward = sum(p * min(self.losses(i + 1, u + d)) for d, p in ((1, red), (0, 1 - red)) if p > 0)
        return (1 - h) * (self.alpha + self.rise * i / self.size + onward) + h * self.beta


def softmax(logits):
    weights = [math.exp(x - max(logits)) for x in logits]
    return [w / sum(weights) for w in weights]


def stopping_choice(rule, v, observer, i, u):
    if rule in ("random", "softmax", "urgency"):
        logits = [-v.get("eta", 0) * loss for loss in observer.losses(i, u)]
        return softmax([x + v.get("bias", 0) * (action == 2) for action, x in enumerate(logits)])
    colours, red = softmax([-v["eta"] * loss for loss in observer.naming(i, u)]), observer.beliefs(i, u)[0]
    if i == observer.size:
        return colours
    if rule == "collapsing":
        count = math.log(1 + i) - math.log(1 + observer.size / 2)
        x = v["lead_weight"] * abs(u - (i - u)) + v["count_weight"] * count - v["caution"]
    else:
        x = v["sharpness"] * (max(red, 1 - red) - v["bound"] if rule == "threshold" else i - v["size"])
    return [expit(x) * colours[0], expit(x) * colours[1], expit(-x)]


def urn_odds(row):
    blue, rest = row["n_blue"], row["n_balls"] - row["n_blue"]
    h1, h2 = (row[p] ** blue * (1 - row[p]) ** rest for p in ("p_h1", "p_h2"))
    return logit(row["prior"]), math.log(h1 / h2)


def urn_choice(rule, v, row):
    prior, evidence = urn_odds(row)
    if rule == "weighting":
        x = v["gamma"] * (prior + evidence) + (1 - v["gamma"]) * logit(v["p0"])
    elif rule == "grether":
        x = v["prior_weight"] * prior + v["evidence_weight"] * evidence + v["bias"]
    else:
        x = evidence + prior * (rule == "bayes")
    return [expit(-x), expit(x)]


def log_likelihood(rule, v, row):
    """Of one trial, given natural values by name."""

    def log_chance(chances, action):
        return math.log((1 - v.get("lapse", 0)) * chances[action] + v.get("lapse", 0) / len(chances))

    if "prior" in row:
        return log_chance(urn_choice(rule, v, row), row["choice"])
    observer = Observer(row, v.get("alpha", 0), v.get("beta", 0), v.get("rise", 0))
    actions = [2] * row["draws"]
    if row["choice"] == "?":
        return math.log(sum(math.exp(log_likelihood(rule, v, row | {"choice": c})) for c in "BR"))
    if row["choice"]:
        actions.append("BR".index(row["choice"]))
    elif row["limited"] and (math.isnan(row["stop_after"]) or row["stop_after"] == row["draws"]):
        actions.append(2)
    return sum(
        log_chance(stopping_choice(rule, v, observer, i, row["sequence"][:i].count("R")), action)
        for i, action in enumerate(actions)
        if i or "ratio" not in row
    )
