"""One cycle: sync, pack, train, judge, promote."""
