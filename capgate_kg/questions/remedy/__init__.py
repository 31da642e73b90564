"""The least change that would turn a refusal into allow."""

from capgate_kg.questions.remedy.search import remedy

__all__ = ["remedy"]
