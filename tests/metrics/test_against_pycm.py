"""Every numeric statistic of PyCM, and where ours knowingly differs."""

import math

import numpy as np
import pytest
from hypothesis import given
from metrics.examples import assert_close, label_pairs, matrix_of, quick, value
from pycm import ConfusionMatrix as Pycm
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from offdiag import InputError
from offdiag.metrics.registry import find_metric

SAME_CLASS_NAMES = """
    TP TN FP FN TPR TNR PPV NPV FNR FPR FDR FOR F1 F0.5 F2 BM MK PLR NLR DOR POP TOPR TON PRE G RACC
    RACCU J IS CEN MCEN sInd dInd Y LS AM BCD OP IBA GM Q AGM AGF OC OOC ICSI HD BB
"""
CLASS_NAMES = {name: name for name in SAME_CLASS_NAMES.split()} | {
    "ACC": "one_vs_rest_accuracy",
    "ERR": "one_vs_rest_error_rate",
    "MCC": "one_vs_rest_mcc",
    "AUC": "one_vs_rest_balanced_accuracy",
    "AUPR": "precision_recall_mean",
    "GI": "informedness",
    "P": "support",
    "N": "negatives",
    "TOP": "alerts",
    "PR": "prevalence",
}
SAME_OVERALL_NAMES = """
    Overall ACC, Overall RACC, Overall RACCU, Kappa, Gwet AC1, Bennett S, Kappa Standard Error,
    Kappa Unbiased, Scott PI, Kappa No Prevalence, Standard Error, Chi-Squared, Phi-Squared,
    Cramer V, Response Entropy, Reference Entropy, Joint Entropy, Conditional Entropy,
    Mutual Information, KL Divergence, Lambda A, Lambda B, Chi-Squared DF, NIR, P-Value,
    Overall CEN, Overall MCEN, Overall MCC, RR, CBA, RCI, Pearson C, ARI, Bangdiwala B,
    Krippendorff Alpha, TPR Micro, TPR Macro, TNR Micro, TNR Macro, FPR Micro, FPR Macro, FNR Micro,
    FNR Macro, PPV Micro, PPV Macro, NPV Micro, NPV Macro, F1 Micro, F1 Macro
"""
OVERALL_NAMES = {name.strip(): name for name in SAME_OVERALL_NAMES.split(",")} | {
    "Cross Entropy": "class_mix_cross_entropy",
    "Hamming Loss": "error_rate",
    "Zero-one Loss": "errors",
    "AUNU": "macro_one_vs_rest_balanced_accuracy",
    "AUNP": "weighted_one_vs_rest_balanced_accuracy",
    "CSI": "macro_success_index",
    "ACC Macro": "macro_one_vs_rest_accuracy",
}
DIFFER_IF_A_CLASS_IS_ON_ONE_SIDE = {"Chi-Squared DF", "Cross Entropy"}
CHECKED_APART = {"DP", "Overall J", "95% CI", "Kappa 95% CI"}


def pycm_of(actual, predicted):
    return Pycm(actual.tolist(), predicted.tolist())


def numbers(values):
    return np.array([np.nan if one == "None" else one for one in values], float)


def assert_agrees(found, expected, what):
    """Equal wherever PyCM has a number. It gives up on some values that are defined."""
    defined = ~np.isnan(expected)
    assert_close(np.reshape(found, -1)[defined], expected[defined], what)


def test_no_numeric_statistic_is_left_out():
    peer = Pycm(matrix=[[5, 1, 2], [1, 6, 1], [2, 1, 7]])
    first_values = {name: values[0] for name, values in peer.class_stat.items()}
    both = first_values | peer.overall_stat
    numeric = {name for name, number in both.items() if not isinstance(number, str)}
    assert numeric == {*CLASS_NAMES, *OVERALL_NAMES, *CHECKED_APART}


@quick(150)
@given(label_pairs(fewest_classes=2))
def test_statistics_agree(rows):
    peer = pycm_of(*rows)
    for theirs, ours in CLASS_NAMES.items():
        assert_agrees(value(ours, *rows), numbers(peer.class_stat[theirs].values()), theirs)
    every_class_on_both_sides = set(rows[0]) == set(rows[1])
    for theirs, ours in OVERALL_NAMES.items():
        if every_class_on_both_sides or theirs not in DIFFER_IF_A_CLASS_IS_ON_ONE_SIDE:
            assert_agrees(value(ours, *rows), numbers([peer.overall_stat[theirs]]), theirs)
    assert_close(value("macro_iou", *rows), peer.overall_stat["Overall J"][1])
    for interval, name in (("95% CI", "accuracy"), ("Kappa 95% CI", "kappa")):
        reach = 1.96 * value(f"{name}_standard_error", *rows)
        ends = value(name, *rows) + np.array([-reach, reach])
        assert_agrees(ends, numbers(peer.overall_stat[interval]), interval)


@quick(40)
@given(label_pairs(fewest_classes=2))
def test_discriminant_power_takes_the_natural_logarithm_where_pycm_takes_base_ten(rows):
    theirs = numbers(pycm_of(*rows).class_stat["DP"].values())
    assert_close(value("discriminant_power", *rows), theirs * math.log(10))


def test_a_class_never_predicted_leaves_cross_entropy_undefined_where_pycm_skips_it():
    rows = np.array([[0, 1], [0, 0]])
    assert pycm_of(*rows).overall_stat["Cross Entropy"] == 0
    assert np.isnan(value("class_mix_cross_entropy", *rows))


def test_discriminant_power_is_the_distance_between_two_logistic_distributions():
    apart = 1.5 * stats.logistic.std()
    found, flagged = stats.logistic.sf(0.3, loc=[apart, 0])
    weights = np.array([1 - flagged, flagged, 1 - found, found])
    assert_close(value("discriminant_power", [0, 0, 1, 1], [0, 1, 0, 1], weights), [1.5, 1.5])


@quick(60)
@given(label_pairs(fewest_classes=2))
def test_tests_and_association_agree_with_scipy_even_if_a_class_is_on_one_side(rows):
    table = stats.contingency.crosstab(*rows).count
    test = stats.chi2_contingency(table, correction=False)
    assert_close(value("chi_squared", *rows), test.statistic)
    assert value("chi_squared_df", *rows) == test.dof
    if test.dof:
        assert_close(value("cramer_v", *rows), stats.contingency.association(table))
        assert_agrees(adjusted_rand_score(*rows), np.reshape(value("ari", *rows), 1), "ARI")
    right, baseline = np.trace(matrix_of(*rows)), table.sum(axis=1).max() / table.sum()
    binomial = stats.binomtest(right, table.sum(), baseline, alternative="greater")
    assert_close(value("baseline_p_value", *rows), binomial.pvalue)


@pytest.mark.parametrize(
    ("name", "means"),
    [
        ("ACC", "accuracy"),
        ("AUC", "roc_auc"),
        ("Cross Entropy", "log_loss"),
        ("CSI", "iou"),
        ("MCC", "mcc"),
    ],
)
def test_misleading_names_keep_their_usual_meaning(name, means):
    assert find_metric(name).name == means


@pytest.mark.parametrize("name", ["ACC Macro", "AUPR", "GI", "PR"])
def test_ambiguous_names_are_not_taken_over(name):
    with pytest.raises(InputError, match="no metric"):
        find_metric(name)
