"""The Numba engine: binning, growing, the flat forest and its predictor."""
