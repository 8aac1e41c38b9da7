"""Adapters for XGBoost and LightGBM.

Both parse their own model text in C++ that believes it. So a file holds only the numbers,
as arrays, and once they are checked we write the text that the library reads.
"""

from typing import Any

from confide.models.file.adapters import lightgbm_text, xgboost_json
from confide.models.file.adapters.base import Adapter, build_from_attributes, ensure_thread_counts


def _check_settings(model: Any) -> None:
    """Settings that the wrappers have no name for go straight to the library."""
    for settings in (getattr(model, "kwargs", None), getattr(model, "_other_params", None)):
        ensure_thread_counts(settings or {})


def _build_xgboost(cls: Any, state: dict[str, Any]) -> Any:
    model = build_from_attributes(cls, state)
    if hasattr(model, "_Booster") and model.n_jobs is not None:
        model._Booster.set_param("nthread", int(model.n_jobs))  # no part of the booster's JSON
    return model


ADAPTERS = {
    "xgboost.Booster": Adapter(xgboost_json.pack, xgboost_json.build, owners=("xgboost.XGBClassifier",)),
    "lightgbm.Booster": Adapter(lightgbm_text.pack, lightgbm_text.build, owners=("lightgbm.LGBMClassifier",)),
    "xgboost.XGBClassifier": Adapter(build=_build_xgboost, check=_check_settings),
    "lightgbm.LGBMClassifier": Adapter(check=_check_settings),
}
