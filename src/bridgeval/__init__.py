"""Off-policy evaluation from confounded logs, through proxies of the hidden state."""

import lazy_loader

__version__ = "0.1.0"

# Names load on first use, so that `bridgeval --help` never imports the numerical stack.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
