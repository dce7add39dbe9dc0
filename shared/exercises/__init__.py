"""Self-checking exercises: `check` judges an answer and `hint` helps with one."""

from shared.exercises.checking import check, hint

__all__ = ["check", "hint"]
