"""The methods. Code elsewhere asks a method what it does, and never for its name."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

MethodName: TypeAlias = Literal["proximal", "paper", "2sls", "fqe"]


@dataclass(frozen=True)
class Method:
    """All methods share the backward recursion and the forward pass. These are the ways they differ."""

    name: MethodName
    label: str
    """For tables and legends."""
    assumption: str
    options: tuple[str, ...]
    """The tuning options that it takes."""
    design: Literal["screened", "minimax"] = "screened"
    """How a step's features and penalties are chosen."""
    uses_proxies: bool = True
    is_linear: bool = False
    """Unpenalised and additive in the action, with the textbook standard error."""
    has_interval: bool = True
    tunes_on_policy: bool = False
    """If so, policies cannot share a fit."""

    @property
    def is_self_tuned(self) -> bool:
        """Whether it learns its features, is debiased, and has more than sampling error in its interval."""
        return self.has_interval and not self.is_linear


_SPACE = ("bridge_space", "landmarks", "penalty")
_INSTRUMENTS = ("instrument_space", "instrument_penalty")
_SELF_TUNING = ("weight_penalty", "screening")

PROXIMAL = Method(
    "proximal",
    "proximal",
    "This assumes valid proxies that see all hidden confounding, which data cannot confirm.",
    (*_SPACE, *_INSTRUMENTS, *_SELF_TUNING),
)
PAPER = Method(
    "paper",
    "paper (no interval)",
    PROXIMAL.assumption,
    (*_SPACE, *_INSTRUMENTS),
    design="minimax",
    has_interval=False,
    tunes_on_policy=True,
)
TWO_STAGE = Method(
    "2sls",
    "2sls (linear)",
    "This assumes valid proxies, linear rewards, and one constant effect for each action.",
    (),
    is_linear=True,
)
FQE = Method(
    "fqe",
    "fqe (ignores confounding)",
    "This ignores confounding: it holds only if the state records everything that drove the actions.",
    (*_SPACE, *_SELF_TUNING),
    uses_proxies=False,
)
METHODS: dict[str, Method] = {method.name: method for method in (PROXIMAL, PAPER, TWO_STAGE, FQE)}
