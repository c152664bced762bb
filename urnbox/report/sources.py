"""The sources that methods paragraphs and rules' descriptions cite."""

from collections.abc import Iterable, Iterator

from urnbox.report.page import Block, bullets, paragraph

_SOURCES = {
    "Adams et al. 2018": "Adams, Napier, Roiser, Mathys and Gilleen (2018). Attractor-like dynamics in "
    "belief updating in schizophrenia. Journal of Neuroscience 38.",
    "Ashinoff et al. 2022": "Ashinoff, Buck, Woodford and Horga (2022). The effects of base rate neglect on "
    "sequential belief updating and real-world beliefs. PLOS Computational Biology 18.",
    "Baker et al. 2019": "Baker, Konova, Daw and Horga (2019). A distinct inferential mechanism for "
    "delusions in schizophrenia. Brain 142.",
    "Bell and McCaffrey 2002": "Bell and McCaffrey (2002). Bias reduction in standard errors for linear "
    "regression with multi-stage samples. Survey Methodology 28.",
    "Boos et al. 2016": "Boos, Seer, Lange and Kopp (2016). Probabilistic inference: task dependency and "
    "individual differences of probability weighting revealed by hierarchical Bayesian modeling. Frontiers "
    "in Psychology 7:755.",
    "Clark et al. 2006": "Clark, Robbins, Ersche and Sahakian (2006). Reflection impulsivity in current and "
    "former substance users. Biological Psychiatry 60.",
    "Firth 1993": "Firth (1993). Bias reduction of maximum likelihood estimates. Biometrika 80.",
    "Grether 1980": "Grether (1980). Bayes rule as a descriptive model: the representativeness heuristic. "
    "Quarterly Journal of Economics 95.",
    "Hauser et al. 2017": "Hauser, Moutoussis, Iannaccone, Brem, Walitza, Drechsler, Dayan and Dolan (2017). "
    "Increased decision thresholds enhance information gathering performance in juvenile "
    "obsessive-compulsive disorder (OCD). PLOS Computational Biology 13.",
    "Jardri et al. 2017": "Jardri, Duverne, Litvinova and Denève (2017). Experimental evidence for circular "
    "inference in schizophrenia. Nature Communications 8:14218.",
    "Lewandowski et al. 2009": "Lewandowski, Kurowicka and Joe (2009). Generating random correlation "
    "matrices based on vines and extended onion method. Journal of Multivariate Analysis 100.",
    "Möbius et al. 2022": "Möbius, Niederle, Niehaus and Rosenblat (2022). Managing self-confidence: theory "
    "and experimental evidence. Management Science 68.",
    "Moutoussis et al. 2011": "Moutoussis, Bentall, El-Deredy and Dayan (2011). Bayesian modelling of "
    "jumping-to-conclusions bias in delusional patients. Cognitive Neuropsychiatry 16.",
    "Pipper et al. 2012": "Pipper, Ritz and Bisgaard (2012). A versatile method for confirmatory evaluation "
    "of the effects of a covariate in multiple models. Journal of the Royal Statistical Society C 61.",
    "Rigoux et al. 2014": "Rigoux, Stephan, Friston and Daunizeau (2014). Bayesian model selection for group "
    "studies, revisited. NeuroImage 84.",
    "Skogvang 2021": "Skogvang (2021). Modelling decisions in the box task. Master's thesis, NTNU.",
    "Stephan et al. 2009": "Stephan, Penny, Daunizeau, Moran and Friston (2009). Bayesian model selection "
    "for group studies. NeuroImage 46.",
    "Vehtari et al. 2021": "Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, "
    "folding, and localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16.",
    "Vehtari et al. 2024": "Vehtari, Simpson, Gelman, Yao and Gabry (2024). Pareto smoothed importance "
    "sampling. Journal of Machine Learning Research 25.",
    "Yao et al. 2018": "Yao, Vehtari, Simpson and Gelman (2018). Using stacking to average Bayesian "
    "predictive distributions. Bayesian Analysis 13.",
    "Zhang and Maloney 2012": "Zhang and Maloney (2012). Ubiquitous log odds: a common representation of "
    "probability and frequency distortion in perception, action, and cognition. Frontiers in Neuroscience "
    "6:1.",
}


def cited(texts: Iterable[str]) -> list[str]:
    """Give the full references of what some texts cite, as "(Name 2016)" or as "Name (2016)"."""
    text = " ".join(texts).replace("(", "")
    return sorted(source for key, source in _SOURCES.items() if key in text)


def with_sources(paragraphs: Iterable[Iterable[str]], more: Iterable[Block] = ()) -> Iterator[Block]:
    """Give paragraphs without their repeated sentences, then ``more``, then the sources that they cite."""
    texts = [" ".join(dict.fromkeys(filter(None, sentences))) for sentences in paragraphs]
    yield from map(paragraph, filter(None, texts))
    yield from more
    yield bullets(cited(texts))
