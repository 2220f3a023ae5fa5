"""Who answers for each kind of model, on our side and on the library's. A kind's code is loaded only when needed."""

from typing import TYPE_CHECKING, NamedTuple

import bayeswork as bw
from bayeswork.explain.methods.worked_questions import Tutor
from bayeswork.networks.asking import tutor_of
from bayeswork.questions.answerer import Answerer

if TYPE_CHECKING:
    from bayeswork.claims.models import Subject


class Sides(NamedTuple):
    """Our answers are those of the tutor's `answerer`."""

    tutor: Tutor
    library: Answerer


def sides_of(source: "Subject") -> Sides:
    if source.is_network:
        return _for_network(source)
    if source.keys.keys() - {"weights", "names", "categorical"} == {"data"}:
        from bayeswork.claims.library.pgmpy_claims import CountOpinion
        from bayeswork.claims.row_counts import DataAnswerer

        return Sides(Tutor(DataAnswerer(source)), CountOpinion(source))
    return _for_classifier(source)


def _for_network(source: "Subject") -> Sides:
    network = source.built
    if isinstance(network, bw.Network):
        from bayeswork.claims.library.pgmpy_claims import PgmpyClaims
        from bayeswork.claims.network_answers import NetworkClaims, NetworkClaimsTutor

        return Sides(NetworkClaimsTutor(NetworkClaims(source)), PgmpyClaims(source))
    if isinstance(network, bw.GaussianNetwork):
        from bayeswork.claims.library.gaussian_opinion import GaussianOpinion

        return Sides(tutor_of(network), GaussianOpinion(network))
    from bayeswork.claims.library.temporal_opinion import TemporalOpinion

    return Sides(tutor_of(network), TemporalOpinion(network, source.document))


def _for_classifier(source: "Subject") -> Sides:
    from bayeswork.claims.classifier_answers import ClassifierAnswerer, ClassifierTutor
    from bayeswork.claims.library.scikit_learn_answers import AuthorOpinion, NaiveBayesOpinion, TextOpinion
    from bayeswork.claims.text_answers import AuthorAnswerer, AuthorTutor, TextAnswerer, TextTutor

    if source.kind == "classifier":
        return Sides(ClassifierTutor(ClassifierAnswerer(source)), NaiveBayesOpinion(source))
    if source.kind == "authorship":
        return Sides(AuthorTutor(AuthorAnswerer(source)), AuthorOpinion(source))
    return Sides(TextTutor(TextAnswerer(source)), TextOpinion(source))
