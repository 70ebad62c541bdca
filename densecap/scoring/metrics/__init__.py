"""The caption metrics, compiled. Importing any module here imports numba."""
