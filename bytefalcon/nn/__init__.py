"""The blocks that our networks are stacks of, and their shapes. Only `config` can be imported without torch."""
