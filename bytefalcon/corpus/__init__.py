"""From a user's files to records: readers, the ledger, splits and alignment. Nothing here imports torch."""
