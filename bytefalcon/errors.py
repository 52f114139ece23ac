"""The one exception that users see."""


class UserError(Exception):
    """Something the user can put right. The message is one sentence that ends with the remedy."""
