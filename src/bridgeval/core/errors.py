"""The errors that bad input raises. Each message names the cause and the remedy."""


class BridgevalError(Exception):
    """Base class of every error that bad input raises."""


class DataError(BridgevalError, ValueError):
    """The log cannot be used as given."""


class PolicyError(BridgevalError, ValueError):
    """The policy is malformed, or cannot be evaluated on this log."""


class SettingsError(BridgevalError, ValueError):
    """An option has a value that makes no sense."""


class FileError(BridgevalError):
    """A file cannot be read or written."""


class UnknownName(BridgevalError, KeyError):
    """A look-up by a name that does not exist. It is a KeyError too, as mappings require."""

    __str__ = BridgevalError.__str__
