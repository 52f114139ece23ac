"""The cycle, in which learners compete and the best may be promoted; and `train`, the manual path."""
