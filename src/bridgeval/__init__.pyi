from . import simulate as simulate
from .data.episodes import Episodes as Episodes
from .diagnostics.examination import diagnose as diagnose
from .diagnostics.finding import Diagnostics as Diagnostics
from .errors import BridgevalError as BridgevalError
from .errors import DataError as DataError
from .errors import FileError as FileError
from .errors import PolicyError as PolicyError
from .errors import SettingsError as SettingsError
from .evaluation import compare as compare
from .evaluation import evaluate as evaluate
from .features.kernels import Gaussian as Gaussian
from .features.kernels import Linear as Linear
from .features.kernels import Matern as Matern
from .features.kernels import Polynomial as Polynomial
from .files.tables import read_table as read_table
from .partitioned.log import PartitionedEpisodes as PartitionedEpisodes
from .policies.policy import Policy as Policy
from .report import plots as plots
from .report.page import write_report as write_report
from .results.comparison import Comparison as Comparison
from .results.estimate import Estimate as Estimate
from .results.result import Result as Result
from .results.storage import load as load

__version__: str
