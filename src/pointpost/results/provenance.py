"""Where a result came from."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class VariableRole:
    """A variable of the model. `role` is parameter, latent, dropped, observed or a Potential's."""

    name: str
    role: str
    reason: str
    distribution: str


@dataclass(frozen=True)
class Provenance:
    """Enough to say what was run and to run it again. `options` holds JSON values only."""

    random_seed: int
    options: dict[str, Any]
    versions: dict[str, str]
    data_hash: str
    n_observations: int
    roles: tuple[VariableRole, ...]
