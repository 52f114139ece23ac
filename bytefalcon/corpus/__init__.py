"""The examples that a task has: the ledger, sync, who wrote what, and splits. Nothing here imports torch."""
