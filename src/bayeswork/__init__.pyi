from .claims.checking import check as check
from .claims.examples import Example as Example
from .claims.examples import example as example
from .claims.examples import examples as examples
from .classifiers.naive_bayes import NaiveBayes as NaiveBayes
from .classifiers.network_classifier import NetworkClassifier as NetworkClassifier
from .explain import Working as Working
from .explain.pictures import Picture as Picture
from .io.tables.reader import read_table as read_table
from .learning.learner import learn as learn
from .model.errors import BayesworkError as BayesworkError
from .model.errors import FormatError as FormatError
from .model.errors import ImpossibleEvidenceError as ImpossibleEvidenceError
from .model.errors import ModelError as ModelError
from .model.errors import TooLargeError as TooLargeError
from .model.errors import UnknownNameError as UnknownNameError
from .model.nodes import Decision as Decision
from .model.nodes import Node as Node
from .model.nodes import Utility as Utility
from .model.smoothing import BDeu as BDeu
from .model.smoothing import MEstimate as MEstimate
from .model.table_kinds import NoisyOr as NoisyOr
from .model.table_kinds import Rules as Rules
from .networks.hypotheses import Search as Search
from .networks.hypotheses import bayes as bayes
from .networks.hypotheses import expected_utility as expected_utility
from .networks.loading import load as load
from .networks.static import Network as Network
from .text.authorship import Authorship as Authorship
from .text.combiners import graham as graham
from .text.combiners import word_probability as word_probability
from .text.segmenter import Segmenter as Segmenter
from .text.spam_filter import SpamFilter as SpamFilter
from .text.text_classifier import TextClassifier as TextClassifier
from .text.topics import TopicModel as TopicModel

__version__: str
__all__: list[str]
