"""Which segments are called weak."""

import numpy as np
from conclusions.populations import Situations, classified, codes, risks

import offdiag as od

SITUATIONS = Situations()


def weak(ev):
    """The segments that are marked, which must come first and agree with the findings."""
    marked = [segment["value"] for segment in ev.segments if segment["weak"]]
    assert marked == [segment["value"] for segment in ev.segments[: len(marked)]]
    assert codes(ev) & {"weak_segment", "segments_alike"} == {
        "weak_segment" if marked else "segments_alike"
    }
    return marked


def sites(rng, rows, shares, recalls, **options):
    parts = [classified(rng, rows, *each) for each in zip(shares, recalls, strict=True)]
    return od.evaluate(*np.hstack(parts), **options).by(site=np.arange(len(parts)).repeat(rows))


@SITUATIONS.right_in(0.95)
def another_prevalence(rng):
    """No segment is weak for having ten times the prevalence"""
    return not weak(sites(rng, 1500, [[0.97, 0.03], [0.7, 0.3]], [[0.96, 0.6]] * 2))


@SITUATIONS.right_in(0.95)
def more_of_a_hard_class(rng):
    """Nor for having more of the hardest of three classes"""
    shares = [0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0.3, 0.4, 0.3]
    return not weak(sites(rng, 700, shares, [[0.95, 0.85, 0.55]] * 3))


@SITUATIONS.right_in(0.95)
def many_small(rng):
    """Nor among 300 equal segments of about 10 rows, with few mistakes"""
    rows = classified(rng, 3000, [0.6, 0.3, 0.1], [0.99, 0.97, 0.9])
    return not weak(od.evaluate(*rows).by(shop_id=rng.integers(0, 300, 3000)))


@SITUATIONS.right_in(0.95)
def hidden_by_its_mix(rng):
    """The segment that is worse in every class is named, though its easy mix makes it look best"""
    shares, recalls = ([0.2, 0.2, 0.6], [0.9, 0.05, 0.05]), ([0.95, 0.8, 0.6], [0.87, 0.7, 0.5])
    return weak(sites(rng, 2000, shares, recalls)) == [1]


@SITUATIONS.right_in(0.93)
def misses_the_rare_class(rng):
    """The one segment of four that misses a rare class is named, and no other"""
    recalls = [[0.9, recall] for recall in (0.8, 0.2, 0.8, 0.8)]
    return weak(sites(rng, 1200, [[0.97, 0.03]] * 4, recalls)) == [1]


def labelled(rng, rates, misses):
    site = np.arange(1600) % 2
    actual = rng.random((1600, 3)) < np.array(rates)[site]
    flipped = rng.random((1600, 3)) < np.where(actual, np.array(misses)[site, None], 0.03)
    return od.evaluate(actual, actual ^ flipped, multilabel=True).by(site=site)


@SITUATIONS.right_in(0.95)
def fewer_labels(rng):
    """Multi-label rows are not weak for having fewer labels"""
    return not weak(labelled(rng, [[0.5, 0.3, 0.2], [0.05, 0.05, 0.1]], [0.2, 0.2]))


@SITUATIONS.right_in(0.95)
def missed_labels(rng):
    """They are for missing twice as many"""
    return weak(labelled(rng, [[0.3, 0.3, 0.2]] * 2, [0.2, 0.4])) == [1]


@SITUATIONS.right_in(0.95)
def lower_risks(rng):
    """A risk model is not weak where it rightly gives lower risks"""
    parts = [risks(rng, 1500, middle, spread=1) for middle in (-2.5, -1.5, 0)]
    odds, actual = np.hstack(parts)
    return not weak(od.evaluate(actual, logits=odds).by(site=np.arange(3).repeat(1500)))


@SITUATIONS.right_in(0.95)
def same_scores_at_another_prevalence(rng):
    """Nor where only the prevalence differs, or in small segments of a near-perfect ranking"""
    site = rng.integers(0, 8, 1200)
    actual = rng.random(1200) < 0.05 + 0.06 * site
    return not weak(od.evaluate(actual, logits=rng.normal(3.0 * actual - 1.5)).by(site=site))


@SITUATIONS.right_in(0.95)
def ranks_at_random(rng):
    """It is where it ranks at random, though it flags nothing anywhere"""
    odds, actual = risks(rng, 6000, middle=-3.2, spread=1.3)
    site = np.arange(6000) % 3
    odds = np.where(site == 2, rng.permutation(odds), odds)
    return weak(od.evaluate(actual, logits=odds - 1).by(site=site)) == [2]


@SITUATIONS.right_in(0.95)
def scores_too_low(rng):
    """And where it ranks as well, but its scores are far too low"""
    odds, actual = risks(rng, 3000, middle=0, spread=2)
    site = np.arange(3000) % 3
    return weak(od.evaluate(actual, logits=odds - 2 * (site == 1)).by(site=site))[:1] == [1]


@SITUATIONS.right_in(0.95)
def rare_risks_too_low(rng):
    """Also for a rare outcome, of which it flags none at 0.5"""
    odds, actual = risks(rng, 12000, middle=-4, spread=1)
    site = np.arange(12000) % 2
    return weak(od.evaluate(actual, logits=odds - 1.6 * site).by(site=site)) == [1]


@SITUATIONS.right_in(0.95)
def too_low_everywhere(rng):
    """But no site is weak for probabilities that are too low at all of them"""
    odds, actual = np.hstack([risks(rng, 2000, middle, spread=1) for middle in (-2.5, -1)])
    return not weak(od.evaluate(actual, logits=1.5 * odds - 1).by(site=np.arange(2).repeat(2000)))


def among_classes(rng, priors, separations):
    site = np.arange(3000) % 2
    prior, apart = np.array(priors)[site], np.array(separations)[site, None]
    actual = (rng.random((3000, 1)) > prior.cumsum(axis=1)).sum(axis=1)
    logits = np.log(prior) + apart * rng.normal(apart * np.eye(3)[actual])
    return od.evaluate(actual, logits=logits).by(site=site)


@SITUATIONS.right_in(0.93)
def knows_the_priors(rng):
    """The best possible model of three classes is not weak where it knows a class to be rare"""
    return not weak(among_classes(rng, [[0.8, 0.15, 0.05], [0.34, 0.33, 0.33]], [1.2, 1.2]))


@SITUATIONS.right_in(0.95)
def tells_classes_apart_less(rng):
    """It is where it tells the classes apart less well"""
    return weak(among_classes(rng, [[0.34, 0.33, 0.33]] * 2, [1.5, 1.1])) == [1]


@SITUATIONS.right_in(0.95)
def lacks_the_easy_label(rng):
    """Multi-label scores are not weak where the easiest label never occurs"""
    site, apart = np.arange(2000) % 2, np.array([1, 1, 3.5])
    rates = np.array([[0.3, 0.3, 1e-9], [0.3, 0.3, 0.3]])[site]
    actual = rng.random((2000, 3)) < rates
    logits = apart * rng.normal(apart * actual) - apart**2 / 2 + np.log(rates / (1 - rates))
    return not weak(od.evaluate(actual, logits=logits, multilabel=True).by(site=site))
