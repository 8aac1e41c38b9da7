"""The estimators: confidence bagging and boosting, and what is built on them."""
