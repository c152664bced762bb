"""The models once more, slowly and straight from their equations. Nothing here imports urnbox."""

import functools
import math
from fractions import Fraction

from scipy.special import expit, logit
from scipy.stats import beta as beta_distribution


def rising(x, n):
    return math.prod((x + i for i in range(n)), start=Fraction(1))


@functools.cache
def box_beliefs(size, opened, red, g=1, k=1, told=None):
    """P(red majority) and P(next is red) as fractions, by summing over the board's total of red boxes."""
    weights = {
        j: math.comb(size - opened, j - red) * rising(Fraction(g), j) * rising(Fraction(k), size - j)
        for j in range(red, red + size - opened + 1)
        if 2 * j != size and told in (None, j, size - j)
    }
    total = sum(weights.values())
    next_red = sum(w * Fraction(j - red, max(size - opened, 1)) for j, w in weights.items())
    return sum(w for j, w in weights.items() if 2 * j > size) / total, next_red / total


def beads_beliefs(ratio, opened, red, ratio_blue=None, prior=0.5):
    ratio_blue = ratio_blue or ratio
    red_jar = prior * ratio**red * (1 - ratio) ** (opened - red)
    p = red_jar / (red_jar + (1 - prior) * (1 - ratio_blue) ** red * ratio_blue ** (opened - red))
    return p, p * ratio + (1 - p) * (1 - ratio_blue)


def stated(row):
    return {name: value for name, value in row.items() if value == value}


def unasked(row):
    return int(row.get("n_shown", "ratio" in row))


class Observer:
    """The losses of one box or beads trial, given as a dictionary of its columns."""

    def __init__(self, row, alpha=0.0, beta=0.0, rise=0.0, colour_prior=(1, 1), hazard=None):
        self.row, self.alpha, self.beta, self.rise = stated(row), alpha, beta, rise
        self.size = int(self.row.get("n_boxes") or row["max_draws"])
        self.colour_prior = colour_prior
        self.hazard = hazard or [0, *(1 / (self.size - i) for i in range(1, self.size))]
        self.opening = functools.cache(self.opening)

    def beliefs(self, i, u):
        row = self.row
        if "ratio" in row:
            return beads_beliefs(row["ratio"], i, u, row.get("ratio_blue"), row.get("prior", 0.5))
        return tuple(map(float, box_beliefs(self.size, i, u, *self.colour_prior, row.get("told_majority"))))

    def naming(self, i, u, red=None):
        red = self.beliefs(i, u)[0] if red is None else red
        row = self.row
        wins = [row.get(name, row.get("reward_correct", 1)) for name in ("reward_blue", "reward_red")]
        mean, error = sum(wins) / 2, row.get("reward_error", 0)
        paid, asked = range(i - int(row.get("n_shown", 0))), range(i - unasked(row))
        spent = row.get("cost_per_draw", 0) * len(paid) + sum(row.get("cost_growth", 0) * k for k in asked)
        if_wrong = error - spent * (row.get("cost_charged") == "always")
        payoffs = [
            p * (win - spent) + (1 - p) * if_wrong for p, win in zip((1 - red, red), wins, strict=True)
        ]
        return [(mean - payoff) / (mean - error) for payoff in payoffs]

    def losses(self, i, u):
        """Of naming blue, naming red and, unless all are open, opening."""
        return self.naming(i, u) + ([self.opening(i, u)] if i < self.size else [])

    def cost(self, i):
        return self.alpha + self.rise * i / self.size

    def value(self, i, u):
        return min(self.losses(i, u))

    def opening(self, i, u):
        h, red = self.hazard[i] if self.row.get("limited") else 0, self.beliefs(i, u)[1]
        onward = sum(p * self.value(i + 1, u + d) for d, p in ((1, red), (0, 1 - red)) if p > 0)
        return (1 - h) * (self.cost(i) + onward) + h * self.beta


class Planner(Observer):
    """She values a state at its mean loss under her own noisy choices."""

    def __init__(self, row, v):
        super().__init__(row, v.get("cost", 0), v.get("beta", 0))
        self.v = v

    def chances(self, i, u):
        return softmax([-self.v["eta"] * loss for loss in self.losses(i, u)])

    def value(self, i, u):
        return sum(p * loss for p, loss in zip(self.chances(i, u), self.losses(i, u), strict=True))


class ImpatientPlanner(Planner):
    def naming(self, i, u):
        is_exact = "ratio" in self.row or "told_majority" in self.row
        return super().naming(i, u, None if is_exact else beta_distribution.sf(0.5, 1 + u, 1 + i - u))

    def cost(self, i):
        return self.v.get("scale", 0.05) * expit(self.v.get("slope", 10) * (i - self.v["patience"]))

    def chances(self, i, u):
        intended = super().chances(i, u)
        return [(1 - self.v["lapse"]) * p + self.v["lapse"] / len(intended) for p in intended]


PLANNERS = {"costed_bayes": Planner, "impatience": ImpatientPlanner}


def leaky_belief(observer, seen, leak):
    """Each draw's evidence is discounted once for every later draw."""
    ideal = [observer.beliefs(i, seen[:i].count("R"))[0] for i in range(len(seen) + 1)]
    if ideal[-1] in (0, 1):
        return ideal[-1]
    odds = [0, *map(logit, ideal)]
    return expit(sum((odds[i + 1] - odds[i]) * (1 - leak) ** (len(seen) - i) for i in range(len(seen) + 1)))


def softmax(logits):
    weights = [math.exp(x - max(logits)) for x in logits]
    return [w / sum(weights) for w in weights]


def stopping_choice(rule, v, observer, seen):
    i, u = len(seen), seen.count("R")
    if rule in PLANNERS:
        return observer.chances(i, u)
    if rule in ("random", "softmax", "net_cost", "rising_cost", "urgency"):
        logits = [-v.get("eta", 0) * loss for loss in observer.losses(i, u)]
        return softmax([x + v.get("bias", 0) * (action == 2) for action, x in enumerate(logits)])
    red = leaky_belief(observer, seen, v["leak"]) if "leak" in v else observer.beliefs(i, u)[0]
    colours = softmax([-v["eta"] * loss for loss in observer.naming(i, u, red)])
    if i == observer.size:
        return colours
    if rule == "collapsing":
        count = math.log(1 + i) - math.log(1 + observer.size / 2)
        x = v["lead_weight"] * abs(u - (i - u)) + v["count_weight"] * count - v["caution"]
    else:
        x = v["sharpness"] * (max(red, 1 - red) - v["bound"] if "bound" in v else i - v["size"])
    return [expit(x) * colours[0], expit(x) * colours[1], expit(-x)]


def urn_odds(row):
    blue, rest = row["n_blue"], row["n_balls"] - row["n_blue"]
    h1, h2 = (row[p] ** blue * (1 - row[p]) ** rest for p in ("p_h1", "p_h2"))
    return logit(row["prior"]), math.log(h1 / h2)


def relayed(x, w):
    return math.log((w * math.exp(x) + 1 - w) / ((1 - w) * math.exp(x) + w))


def circular(v, prior, evidence):
    w_prior, w_evidence = v["w_prior"], v["w_evidence"]
    loops = relayed(v.get("a_prior", 0) * prior, w_prior) + relayed(
        v.get("a_evidence", 0) * evidence, w_evidence
    )
    return relayed(prior + loops, w_prior) + relayed(evidence + loops, w_evidence)


def urn_choice(rule, v, row):
    prior, evidence = urn_odds(row)
    if rule == "weighting":
        x = v["gamma"] * (prior + evidence) + (1 - v["gamma"]) * logit(v["p0"])
    elif rule in ("saturating", "circular"):
        x = circular(v, prior, evidence)
    elif rule == "grether":
        x = v["prior_weight"] * prior + v["evidence_weight"] * evidence + v["bias"]
    else:
        x = evidence + prior * (rule == "bayes")
    return [expit(-x), expit(x)]


def log_likelihood(rule, v, row):
    """Of one trial, given natural values by name."""

    def log_chance(chances, action):
        lapse = 0 if rule == "impatience" else v.get("lapse", 0)
        return math.log((1 - lapse) * chances[action] + lapse / len(chances))

    if "p_h1" in row:
        return log_chance(urn_choice(rule, v, row), row["choice"])
    costs = v.get("alpha", v.get("cost", 0)), v.get("beta", 0), v.get("rise", 0)
    observer = PLANNERS[rule](row, v) if rule in PLANNERS else Observer(row, *costs)
    actions = [2] * row["draws"]
    if row["choice"] == "?":
        return math.log(sum(math.exp(log_likelihood(rule, v, row | {"choice": c})) for c in "BR"))
    if row["choice"]:
        actions.append("BR".index(row["choice"]))
    elif row["limited"] and (math.isnan(row["stop_after"]) or row["stop_after"] == row["draws"]):
        actions.append(2)
    return sum(
        log_chance(stopping_choice(rule, v, observer, row["sequence"][:i]), action)
        for i, action in enumerate(actions)
        if i >= unasked(observer.row)
    )
