"""The worlds' ids in PettingZoo and Gymnasium. `import coadapt` runs this, so it stays light."""

from collections.abc import Iterable

import gymnasium
import pettingzoo

BUILT_IN = {
    "el_farol": ([0], "coadapt.baselines.el_farol"),
    "technology_uptake": ([0, 1], "coadapt.baselines.uptake"),
    "bar_nights": ([0], "coadapt.baselines.bar_nights"),
    "planner": ([0], "coadapt.baselines.planner"),
}
"""For each world, its versions and the module that calls `register_world` on first use."""


def announce(name: str, versions: Iterable[int]) -> None:
    """Put a world's ids in the other registries, which load it only when one is made."""
    makers = "coadapt.adapters.ids:make_"
    for version in versions:
        env_id, kwargs = f"coadapt/{name}-v{version}", {"world_id": [name, version]}
        if env_id not in gymnasium.registry:
            if hasattr(pettingzoo, "register"):  # from 1.28 on
                for form in ("parallel", "aec"):
                    pettingzoo.register(form, env_id, makers + form, kwargs=kwargs)
            # The environment does the work of Gymnasium's default wrappers itself. They would
            # also swallow assignments that are meant for it.
            gymnasium.register(
                env_id,
                makers + "gymnasium",
                vector_entry_point=makers + "gymnasium_vector",
                kwargs=kwargs,
                order_enforce=False,
                disable_env_checker=True,
            )


def announce_built_in_worlds() -> None:
    for name, (versions, _) in BUILT_IN.items():
        announce(name, versions)
