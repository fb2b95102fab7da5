"""Run folders, checkpoints, evaluation, videos, comparisons and plots."""
