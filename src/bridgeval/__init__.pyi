from . import simulate as simulate
from .core.errors import BridgevalError as BridgevalError
from .core.errors import DataError as DataError
from .core.errors import FileError as FileError
from .core.errors import PolicyError as PolicyError
from .core.errors import SettingsError as SettingsError
from .diagnostics.examination import diagnose as diagnose
from .diagnostics.finding import Diagnostics as Diagnostics
from .episodes.episodes import Episodes as Episodes
from .episodes.partitioned import PartitionedEpisodes as PartitionedEpisodes
from .evaluation.api import compare as compare
from .evaluation.api import evaluate as evaluate
from .features.kernels import Gaussian as Gaussian
from .features.kernels import Linear as Linear
from .features.kernels import Matern as Matern
from .features.kernels import Polynomial as Polynomial
from .files.reading import read_table as read_table
from .policies.policy import Policy as Policy
from .report import plots as plots
from .report.page import write_report as write_report
from .results.comparison import Comparison as Comparison
from .results.estimate import Estimate as Estimate
from .results.result import Result as Result
from .results.result import load as load

__version__: str
