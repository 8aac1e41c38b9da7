"""Adapters for XGBoost and LightGBM.

Both parse their own model text in C++ that believes it. So a file holds only the numbers,
as arrays, and once they are checked we write the text that the library reads.
"""

from typing import Any

from confide.models.file.adapters import lightgbm_text, xgboost_json
from confide.models.file.adapters.base import Adapter, ensure_thread_counts, for_each


def _check_settings(model: Any) -> None:
    """Settings that the wrappers have no name for go straight to the library."""
    for settings in (getattr(model, "kwargs", None), getattr(model, "_other_params", None)):
        ensure_thread_counts(settings or {})


ADAPTERS = {
    "xgboost.Booster": Adapter(xgboost_json.pack, xgboost_json.build),
    "lightgbm.Booster": Adapter(lightgbm_text.pack, lightgbm_text.build),
    **for_each("xgboost", "XGBClassifier", Adapter(check=_check_settings)),
    **for_each("lightgbm", "LGBMClassifier", Adapter(check=_check_settings)),
}
